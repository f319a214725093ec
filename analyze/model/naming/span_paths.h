// Spells out the path from a tree's root, whose id is 0, to one of its nodes. The caller frees each
// result.
#ifndef ANALYZE_MODEL_NAMING_SPAN_PATHS_H
#define ANALYZE_MODEL_NAMING_SPAN_PATHS_H

#include "analyze/replay/catalog.h"

#define ALL_NAMES SIZE_MAX

// Gives a node's name, and moves to its parent.
typedef const char *path_step(const void *tree, uint32_t *node);
// For the span paths of a catalog.
const char *catalog_step(const void *catalog, uint32_t *path);

// Outermost first, ended by NULL. Past `most` names, the outer ones become one "…".
const char **path_names(const void *tree, path_step *step, uint32_t node, size_t most);
// "request > parse"; "" for the root.
char *path_text(const void *tree, path_step *step, uint32_t node, size_t most);

static inline char *span_path_text(const struct catalog *catalog, uint32_t path) {
    return path_text(catalog, catalog_step, path, ALL_NAMES);
}

#endif
