// Prints the rows of a top-down or bottom-up tree.
#ifndef ANALYZE_PRESENT_OUTLINE_H
#define ANALYZE_PRESENT_OUTLINE_H

#include "analyze/model/costs/outline.h"
#include "analyze/present/costs.h"
#include "analyze/present/span_path.h"

// In JSON every node carries its whole path, so the size is the square of the depth. No output has
// more names than this in its paths.
#define MAX_PATH_NAMES UINT64_C(200000000)

// In a brief tree of functions, left-out siblings get a row if they hold a twentieth of the whole.
enum { NOTABLE_SUM_DIVISOR = 20 };

bool refuse_long_paths(struct error *error);

// The columns of a top-down tree.
const struct cost_column *graph_columns(enum tree_kind kind);

struct outline_style {
    const struct cost_column *columns;
    struct sort_key sort;
    struct costs whole; // what shares are of
    bool is_bottom_up;
};

void print_outline(const struct catalog *catalog, const struct cost_tree *tree,
                   const struct outline *outline, const struct outline_style *style);

// The first two cells of a row, its name and its line. A row of left-out siblings stays dimmed.
void add_outline_name_cells(struct table *table, const struct cost_tree *tree,
                            const struct outline_row *row, const char *root_name);

#endif
