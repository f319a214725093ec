// The nodes of a tree_diff that have changed, the greatest change first.
#ifndef ANALYZE_MODEL_DIFF_DIFF_ROWS_H
#define ANALYZE_MODEL_DIFF_DIFF_ROWS_H

#include "analyze/model/costs/sort_key.h"
#include "analyze/model/diff/tree_diff.h"

struct diff_rows {
    struct tree_diff diff;
    struct sort_key sort;
    ARRAY(uint32_t) nodes;
};

// Set `diff` and `sort` first. `search` may be NULL; `keeps_all` takes unchanged nodes too.
void diff_rows_choose(struct diff_rows *rows, const char *search, bool keeps_all);
void diff_rows_release(struct diff_rows *rows);

uint64_t diff_value(const struct diff_costs *costs, const struct sort_key *key);
int64_t diff_change(const struct diff_node *node, const struct sort_key *key);

#endif
