// The path of a span, or of a node of any tree, as a view shows it.
#ifndef ANALYZE_PRESENT_SPAN_PATH_H
#define ANALYZE_PRESENT_SPAN_PATH_H

#include "analyze/model/naming/span_paths.h"
#include "analyze/present/output/json.h"

// "request > parse", or "[no span]". Only the innermost names of a very deep path are kept. The
// caller frees it.
static inline char *format_path(const void *tree, path_step *step, uint32_t node) {
    enum { MAX_SHOWN_NAMES = 16 };
    return node == ROOT_PATH ? xstrdup("[no span]") : path_text(tree, step, node, MAX_SHOWN_NAMES);
}

// An array of all its names, outermost first.
static inline void json_path(struct json *json, const char *key, const void *tree, path_step *step,
                             uint32_t node) {
    const char **names = path_names(tree, step, node, ALL_NAMES);
    json_begin_array(json, key);
    for (const char **name = names; *name; name++)
        json_string(json, NULL, *name);
    json_end_array(json);
    free(names);
}

static inline char *format_span_path(const struct catalog *catalog, uint32_t path) {
    return format_path(catalog, catalog_step, path);
}

static inline void json_span_path(struct json *json, const char *key, const struct catalog *catalog,
                                  uint32_t path) {
    json_path(json, key, catalog, catalog_step, path);
}

#endif
