// The part of a top-down tree that --focus and --search choose.
#ifndef ANALYZE_MODEL_COSTS_FOCUS_H
#define ANALYZE_MODEL_COSTS_FOCUS_H

#include "analyze/model/costs/cost_tree.h"

struct focus {
    ARRAY(uint32_t) roots; // none is below another
    uint32_t *levels;      // by node: 1 for one of `roots`, 2 for its children...; 0 outside
};

// `path` is "a > b", or NULL for the whole tree. A path that starts at the root names that node
// alone; any other names each place where it occurs. It is an error if there is none.
bool focus_find(const struct cost_tree *tree, const char *path, struct focus *focus,
                struct error *error);
// The same in a tree of both spans and functions, when the path names only one kind.
bool focus_find_among(const struct cost_tree *tree, const char *path, enum tree_kind kind,
                      struct focus *focus, struct error *error);
// By path of the catalog: whether it is at or below `path`. NULL on error; the caller frees it.
// It takes a replay, which fills `other` too.
bool *focus_span_paths(struct analysis *analysis, struct model other, const char *path,
                       struct error *error);
// For the last name of a path that leads nowhere: a name like it, or else the shortest that holds
// it, as one does that has its namespaces.
struct suggestion focus_suggestion(const struct cost_tree *tree, const char *path);
void focus_release(struct focus *focus);
// The sum of the roots' totals.
struct costs focus_total(const struct cost_tree *tree, const struct focus *focus);

enum search_reach {
    WITH_ANCESTORS,   // the matches, and the nodes that lead to them
    WITH_DESCENDANTS, // the matches, and all below them
};

// By node: whether a search for `text` within the focus keeps it. The caller frees the array.
bool *search_nodes(const struct cost_tree *tree, const struct focus *focus, const char *text,
                   enum search_reach reach);

#endif
