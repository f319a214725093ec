#include "preload/launch/outlook.h"

#include "collector/file/trace_path.h"
#include "collector/system/descriptor.h"
#include "collector/system/host_memory.h"
#include "collector/system/text.h"
#include "preload/launch/environment.h"
#include "preload/linking/next.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

// The kernel's limits.
enum { MAX_VARIABLE_BYTES = 128 << 10, MAX_INTERPRETER_LEVELS = 5 };

extern HIDDEN const Elf64_Ehdr __ehdr_start;

struct tracing_variables {
    const char *preload, *session, *output;
};

static void take_value(const char *assignment, const char *name, const char **value) {
    size_t length = strlen(name);
    if (!*value && strncmp(assignment, name, length) == 0 && assignment[length] == '=' &&
        assignment[length + 1])
        *value = assignment + length + 1;
}

static struct tracing_variables find_variables(char *const *list) {
    struct tracing_variables found = {0};
    struct checked_pages list_pages = {0}, text_pages = {0};
    for (; host_is_readable(&list_pages, list, sizeof *list) && *list; list++) {
        long length = host_text_length(&text_pages, *list, MAX_VARIABLE_BYTES);
        if (length < 0 || length == MAX_VARIABLE_BYTES)
            break;
        take_value(*list, "LD_PRELOAD", &found.preload);
        take_value(*list, SESSION_VARIABLE, &found.session);
        take_value(*list, "SPANTRACE_OUTPUT", &found.output);
    }
    return found;
}

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// Copies the next item of a list, and moves past it. False at the list's end.
static bool take_item(const char **list, const char *separators, struct text *item) {
    if (!*list)
        return false;
    size_t length = strcspn(*list, separators);
    *item = text_in(item->bytes, item->capacity);
    text_add_bytes(item, *list, length);
    *list = (*list)[length] ? *list + length + 1 : NULL;
    return true;
}

static enum exec_obstacle preload_obstacle(const char *preload) {
    char bytes[PATH_MAX];
    for (struct text path = text_in(bytes, sizeof bytes); take_item(&preload, " :", &path);) {
        if (strcmp(base_name(bytes), base_name(own_module()->l_name)) != 0)
            continue;
        bool is_readable = bytes[0] != '/' || KERNEL(faccessat, AT_FDCWD, bytes, R_OK) == 0;
        return is_readable ? OBSTACLE_NONE : OBSTACLE_LIBRARY_UNREADABLE;
    }
    return OBSTACLE_NO_PRELOAD;
}

static enum exec_obstacle elf_obstacle(int fd, const Elf64_Ehdr *header, const char *path) {
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != __ehdr_start.e_machine)
        return OBSTACLE_OTHER_MACHINE;
    Elf64_Phdr segment;
    for (size_t i = 0; i < header->e_phnum; i++)
        if (KERNEL(pread64, fd, &segment, sizeof segment, header->e_phoff + i * sizeof segment) !=
                sizeof segment ||
            segment.p_type == PT_INTERP)
            return OBSTACLE_NONE;
    // The loader has no loader either.
    return strncmp(base_name(path), "ld-", strlen("ld-")) == 0 ? OBSTACLE_NONE : OBSTACLE_STATIC;
}

// The loader ignores our variables in a program that starts with more rights than its user has.
static bool raises_privileges(int fd, const struct stat *status) {
    long user = KERNEL(getuid);
    long group = KERNEL(getgid);
    return (status->st_mode & S_ISUID ? status->st_uid : KERNEL(geteuid)) != user ||
           (status->st_mode & S_ISGID ? status->st_gid : KERNEL(getegid)) != group ||
           (user != 0 && KERNEL(fgetxattr, fd, "security.capability", NULL, 0) > 0);
}

// For a script, `interpreter` gets the program that will run in its place.
static enum exec_obstacle file_obstacle(int directory, const char *path, struct text *interpreter) {
    struct stat status = {0};
    KERNEL(newfstatat, directory, path, &status, AT_EMPTY_PATH);
    struct descriptor_use use = {.fd = S_ISREG(status.st_mode) ? directory : -ENOENT};
    if (use.fd != -ENOENT)
        use = *path ? descriptor_open_at(directory, path, O_RDONLY)
                    : descriptor_take(KERNEL(fcntl, directory, F_DUPFD_CLOEXEC, 0));
    union {
        Elf64_Ehdr elf;
        char line[256];
    } start = {.line = ""};
    KERNEL(pread64, use.fd, &start, sizeof start - 1, 0);
    enum exec_obstacle obstacle = OBSTACLE_NONE;
    bool is_script = strncmp(start.line, "#!", strlen("#!")) == 0;
    if (!is_script && raises_privileges(use.fd, &status))
        obstacle = OBSTACLE_SETUID;
    else if (memcmp(start.elf.e_ident, ELFMAG, SELFMAG) == 0)
        obstacle = elf_obstacle(use.fd, &start.elf, path);
    descriptor_done(use);
    const char *words = is_script ? start.line + strspn(start.line, "#! \t") : "";
    take_item(&words, " \t\n", interpreter);
    return obstacle;
}

static void search_path(const char *name, struct text *path) {
    const char *directories = environment_find("PATH");
    directories = directories ? directories : "/bin:/usr/bin";
    while (take_item(&directories, ":", path)) {
        text_add(path, path->length ? "/" : "");
        text_add(path, name);
        if (KERNEL(faccessat, AT_FDCWD, path->bytes, X_OK) == 0)
            return;
    }
}

enum exec_obstacle launch_obstacle(const struct launched_program *program) {
    long length = host_text_length(&(struct checked_pages){0}, program->path, PATH_MAX);
    if (length < 0 || length == PATH_MAX)
        return OBSTACLE_NONE; // the call will fail
    char bytes[PATH_MAX];
    struct text path = text_in(bytes, sizeof bytes);
    if (program->is_searched && !strchr(program->path, '/'))
        search_path(program->path, &path);
    else
        text_add(&path, program->path);
    enum exec_obstacle obstacle = file_obstacle(program->directory, bytes, &path);
    for (int level = 0; !obstacle && path.length && level < MAX_INTERPRETER_LEVELS; level++)
        obstacle = file_obstacle(AT_FDCWD, bytes, &path);

    struct tracing_variables variables = find_variables(program->variables);
    if (!obstacle)
        obstacle = preload_obstacle(variables.preload);
    if (!obstacle && !trace_path_is_named_by(variables.session, variables.output))
        obstacle = OBSTACLE_OTHER_TRACE;
    return obstacle;
}
