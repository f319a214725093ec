#include "analyze/model/leaks/suppressions.h"

#include "analyze/model/naming/span_paths.h"
#include "analyze/support/text.h"
#include "analyze/symbols/function_pattern.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

static char *trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

static bool add_line(struct suppressions *suppressions, char *text, const char *name, uint32_t line,
                     struct error *error) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (starts_with(text, byte_order_mark))
        text += strlen(byte_order_mark);
    text = trim(text);
    if (!*text || *text == '#')
        return true;
    bool is_span = starts_with(text, "span:");
    if (!is_span && !starts_with(text, "leak:"))
        return FAIL(error, "%s:%u: expected leak:PATTERN or span:PATTERN, not '%.60s'", name, line,
                    text);
    const char *pattern = trim(strchr(text, ':') + 1);
    if (!pattern[strspn(pattern, "^$")])
        return FAIL(error, "%s:%u: the pattern is empty; to hide everything, write %.5s*", name,
                    line, text);
    char *kept = xasprintf("%.5s%s", text, pattern);
    ARRAY_PUSH(&suppressions->lines, (struct suppression){.text = kept,
                                                          .pattern = strchr(kept, ':') + 1,
                                                          .is_span = is_span,
                                                          .file = name,
                                                          .line = line});
    return true;
}

static bool add_lines(struct suppressions *suppressions, char *text, size_t size, const char *name,
                      struct error *error) {
    const char *end = text + size;
    for (uint32_t line = 1; text < end; line++) {
        char *stop = text + strcspn(text, "\r\n");
        if (!*stop && stop < end)
            return FAIL(error, "%s:%u: a NUL byte; save the file as UTF-8 text", name, line);
        char *next = stop + 1 + (stop[0] == '\r' && stop[1] == '\n');
        *stop = '\0';
        if (!add_line(suppressions, text, name, line, error))
            return false;
        text = next;
    }
    return true;
}

bool suppressions_read(struct suppressions *suppressions, FILE *in, const char *name,
                       struct error *error) {
    char *text = xcalloc(MAX_SUPPRESSIONS_BYTES + 2, 1);
    size_t size = fread(text, 1, MAX_SUPPRESSIONS_BYTES + 1, in);
    bool is_read = false;
    if (ferror(in))
        error_set(error, "cannot read %s: %s", name, strerror(errno));
    else if (size > MAX_SUPPRESSIONS_BYTES)
        error_set(error, "%s is larger than the 1 MiB allowed for suppressions", name);
    else
        is_read = add_lines(suppressions, text, size, name, error);
    free(text);
    return is_read;
}

bool suppressions_load(struct suppressions *suppressions, const char *path, struct error *error) {
    FILE *in = fopen(path, "re");
    if (!in)
        return FAIL(error, "cannot read %s: %s", path, strerror(errno));
    bool is_read = suppressions_read(suppressions, in, path, error);
    fclose(in);
    return is_read;
}

void suppressions_release(struct suppressions *suppressions) {
    for (size_t i = 0; i < suppressions->lines.count; i++)
        free(suppressions->lines.items[i].text);
    free(suppressions->lines.items);
    free(suppressions->by_frame.items);
    free(suppressions->by_path.items);
}

static uint32_t first_match(const struct suppressions *suppressions, bool is_span, const char *text,
                            uint32_t so_far) {
    for (uint32_t i = 0; i < suppressions->lines.count && i < so_far; i++) {
        const struct suppression *line = &suppressions->lines.items[i];
        if (line->is_span == is_span && pattern_matches(line->pattern, text))
            return i;
    }
    return so_far;
}

static uint32_t match_function(const struct suppressions *suppressions,
                               const struct function *function, uint32_t so_far) {
    for (uint32_t i = 0; i < suppressions->lines.count && i < so_far; i++) {
        const struct suppression *line = &suppressions->lines.items[i];
        if (!line->is_span && pattern_matches_function(line->pattern, function))
            return i;
    }
    return so_far;
}

static uint32_t match_frame(const struct suppressions *suppressions, struct analysis *analysis,
                            uint32_t frame) {
    uint32_t first = first_match(suppressions, false, analysis_module_path(analysis, frame), NO_ID);
    struct source_frames sources = analysis_frames(analysis, frame);
    for (size_t i = 0; i < sources.count; i++) {
        first = match_function(suppressions, sources.items[i].function, first);
        first = first_match(suppressions, false, sources.items[i].file, first);
    }
    return first;
}

// A path is hidden with the one around it, whose id is lower.
static uint32_t match_path(struct suppressions *suppressions, const struct catalog *catalog,
                           uint32_t wanted) {
    enum { MAX_JOINED_DEPTH = 256 };
    if (!suppressions->by_path.count)
        ARRAY_PUSH(&suppressions->by_path, NO_ID);
    for (uint32_t id = (uint32_t)suppressions->by_path.count; id <= wanted; id++) {
        const struct span_path *path = &catalog->paths.items[id];
        char *whole = path->depth <= MAX_JOINED_DEPTH ? span_path_text(catalog, id) : NULL;
        uint32_t first = suppressions->by_path.items[path->parent];
        first = first_match(suppressions, true, catalog_name(catalog, path->name), first);
        first = first_match(suppressions, true, whole, first);
        ARRAY_PUSH(&suppressions->by_path, first);
        free(whole);
    }
    return suppressions->by_path.items[wanted];
}

uint32_t suppressions_match(struct suppressions *suppressions, struct analysis *analysis,
                            uint32_t stack, uint32_t path) {
    const struct catalog *catalog = analysis->catalog;
    uint32_t first = match_path(suppressions, catalog, path);
    for (; stack > UNKNOWN_STACK; stack = catalog->stacks.items[stack].parent) {
        uint32_t frame = catalog->stacks.items[stack].frame;
        uint32_t *known = ARRAY_AT(&suppressions->by_frame, frame);
        if (!*known)
            *known = match_frame(suppressions, analysis, frame) + 2;
        first = MIN(first, *known - 2);
    }
    return first;
}
