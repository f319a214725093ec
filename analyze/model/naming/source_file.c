#include "analyze/model/naming/source_file.h"

#include "analyze/support/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_SOURCE_BYTES = 16 << 20, TAB_COLUMNS = 4 };

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool has_name_of_source(const char *path) {
    static const char endings[] =
        " c h i cc cp hh cpp hpp cxx hxx c++ h++ inc inl ipp tcc def cu cuh"
        " m mm s y l rs go zig d nim swift f f90 f95 for adb ads pas ml hs"
        " py pyx js mjs cjs ts java kt scala ";
    const char *dot = strrchr(basename(path), '.');
    char *word = xasprintf(" %s ", dot ? dot + 1 : "");
    bool is_known = dot && !strchr(dot, ' ') && strcasestr(endings, word);
    free(word);
    return is_known;
}

// GCC records no checksum of a source file. What was compiled is older than its binary, and than
// the run.
static bool is_newer_than_code(const struct stat *source, const struct analysis *analysis,
                               uint32_t stack) {
    const char *module =
        analysis_module_path(analysis, analysis->catalog->stacks.items[stack].frame);
    time_t built_s = (time_t)(analysis->trace->header.start_unix_ns / NS_PER_SECOND);
    struct stat binary;
    if (stat(module, &binary) == 0 && binary.st_mtime < built_s)
        built_s = binary.st_mtime;
    return source->st_mtime > built_s;
}

static void split_lines(struct source_file *file) {
    char *rest = after_prefix(file->text, BYTE_ORDER_MARK) ?: file->text;
    for (char *line; (line = strsep(&rest, "\n")) && (rest || *line);) {
        size_t length = strlen(line);
        if (length && line[length - 1] == '\r')
            line[length - 1] = '\0';
        ARRAY_PUSH(&file->lines, line);
    }
}

static bool read_text(struct source_file *file, int fd, const struct analysis *analysis,
                      uint32_t stack, struct error *error) {
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return errno == ENOENT ? FAIL(error, "it is not on this machine")
                               : FAIL(error, "it cannot be read: %s", strerror(errno));
    if (!S_ISREG(status.st_mode) || status.st_size > MAX_SOURCE_BYTES)
        return FAIL(error, "it is not a regular file of at most %d MiB", MAX_SOURCE_BYTES >> 20);
    if (is_newer_than_code(&status, analysis, stack))
        return FAIL(error, "it has changed since the program was built");
    size_t size_bytes = (size_t)status.st_size;
    file->text = xcalloc(size_bytes + 1, 1);
    if (!read_exactly(fd, file->text, size_bytes, 0))
        return FAIL(error, "it cannot be read");
    return strlen(file->text) == size_bytes || FAIL(error, "it is not text in UTF-8 or the like");
}

bool source_file_read(struct source_file *file, const struct analysis *analysis, const char *path,
                      uint32_t stack, uint32_t least_lines, struct error *error) {
    *file = (struct source_file){0};
    char *target = realpath(path, NULL); // a link may lead to any file
    bool is_source = has_name_of_source(target ?: path);
    int fd = is_source ? open(target ?: path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    bool is_read = is_source ? read_text(file, fd, analysis, stack, error)
                             : FAIL(error, "its name is not that of source code");
    free(target);
    if (fd >= 0)
        close(fd);
    if (is_read)
        split_lines(file);
    return is_read && (file->lines.count >= least_lines ||
                       FAIL(error, "it is shorter than the one that was compiled"));
}

void source_file_release(struct source_file *file) {
    free(file->text);
    free(file->lines.items);
}

char *expand_tabs(const char *line) {
    char *spaced = xcalloc(strlen(line) + 1, TAB_COLUMNS), *out = spaced;
    for (; *line; line++)
        do
            *out++ = (char)(*line == '\t' ? ' ' : *line);
        while (*line == '\t' && (out - spaced) % TAB_COLUMNS);
    return spaced;
}
