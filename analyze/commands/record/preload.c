#include "analyze/commands/record/preload.h"

#include "analyze/support/memory.h"
#include "analyze/support/recorder_path.h"
#include "analyze/support/text.h"
#include "analyze/symbols/elf_file.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

// LD_PRELOAD is split at the first two and expands the third, and has no way to quote them.
#define PRELOAD_SPECIALS " :$"

static bool is_ours_alone(const char *directory) {
    struct stat status;
    return lstat(directory, &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

// The link is reused and never removed, because a daemon can exec long after we have gone.
static char *link_with_plain_path(const char *library, struct error *error) {
    const char *temporary = getenv("TMPDIR");
    if (!temporary || *temporary != '/' || strpbrk(temporary, PRELOAD_SPECIALS))
        temporary = "/tmp";
    char *directory = xasprintf("%s/spantrace-%u-%016" PRIx64, temporary, geteuid(),
                                (uint64_t)XXH3_64bits(library, strlen(library)));
    char *link = xasprintf("%s/" LIBRARY, directory);
    bool is_made = mkdir(directory, 0755) == 0 || errno == EEXIST;
    if (is_made && !is_ours_alone(directory)) {
        errno = EPERM;
        is_made = false;
    }
    if (!is_made || (symlink(library, link) != 0 && errno != EEXIST)) {
        error_set(error, "LD_PRELOAD cannot hold the path %s, and %s cannot link to it: %s",
                  library, link, strerror(errno));
        free(link);
        link = NULL;
    }
    free(directory);
    return link;
}

bool preload_recorder(struct error *error) {
    char *library = find_recorder(error);
    if (!library)
        return false;
    if (strpbrk(library, PRELOAD_SPECIALS)) {
        char *link = link_with_plain_path(library, error);
        free(library);
        library = link;
    }
    if (!library)
        return false;

    // Two copies of the recorder would each see every call, so any other is left out.
    const char *existing = getenv("LD_PRELOAD");
    char *others = xstrdup(existing ? existing : "");
    for (char *rest = others, *other; (other = strsep(&rest, " :"));) {
        if (!*other || strcmp(basename(other), LIBRARY) == 0)
            continue;
        char *longer = xasprintf("%s:%s", library, other);
        free(library);
        library = longer;
    }
    bool is_set = setenv("LD_PRELOAD", library, 1) == 0;
    free(others);
    free(library);
    return is_set || FAIL(error, "cannot set LD_PRELOAD: %s", strerror(errno));
}

static bool is_static(const char *path) {
    struct elf_file *file = elf_file_open(path);
    bool has_loader = !file || starts_with(basename(path), "ld-linux");
    GElf_Phdr segment;
    for (int i = 0; !has_loader && gelf_getphdr(file->elf, i, &segment); i++)
        has_loader = segment.p_type == PT_INTERP;
    elf_file_close(file);
    return !has_loader;
}

const char *preload_obstacle(const char *program_path) {
    struct stat status;
    if (stat(program_path, &status) != 0)
        return NULL;
    if (status.st_mode & S_ISUID && status.st_uid != getuid())
        return "is setuid";
    if (status.st_mode & S_ISGID && status.st_gid != getgid())
        return "is setgid";
    return is_static(program_path) ? "is linked statically" : NULL;
}
