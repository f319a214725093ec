// Span paths as text and as JSON.
#ifndef ANALYZE_PRESENT_SPAN_PATH_H
#define ANALYZE_PRESENT_SPAN_PATH_H

#include "analyze/present/output/json.h"
#include "analyze/replay/catalog.h"

// "request > parse", or "[no span]". Only the innermost names of a very deep path are kept. The
// caller frees it.
char *format_span_path(const struct catalog *catalog, uint32_t path);
// An array of all its names, outermost first.
void json_span_path(struct json *json, const char *key, const struct catalog *catalog,
                    uint32_t path);

// The same for a node of any tree whose root is 0. `step` gives a node's name, and moves to its
// parent.
typedef const char *path_step(const void *tree, uint32_t *node);
char *format_path(const void *tree, path_step *step, uint32_t node);
void json_path(struct json *json, const char *key, const void *tree, path_step *step,
               uint32_t node);

#endif
