#include "analyze/model/diff/diff_rows.h"

#include "analyze/support/pattern.h"

#include <string.h>

uint64_t diff_value(const struct diff_costs *costs, const struct sort_key *key) {
    return key->by_count ? costs->count : (key->by_self ? costs->self : costs->total)[key->metric];
}

int64_t diff_change(const struct diff_node *node, const struct sort_key *key) {
    uint64_t old = diff_value(&node->sides[OLD_SIDE], key),
             new = diff_value(&node->sides[NEW_SIDE], key);
    return new > old ? saturating_signed(new - old) : -saturating_signed(old - new);
}

static uint64_t distance(const struct diff_node *node, const struct sort_key *key) {
    uint64_t old = diff_value(&node->sides[OLD_SIDE], key),
             new = diff_value(&node->sides[NEW_SIDE], key);
    return new > old ? new - old : old - new;
}

// Times differ in any two runs, so they are a change only to one who sorts by them.
static bool has_changed(const struct diff_node *node, const struct sort_key *sort) {
    const struct diff_costs *old = &node->sides[OLD_SIDE], *new = &node->sides[NEW_SIDE];
    if (distance(node, sort))
        return true;
    if (node->kind == LABEL_SPAN &&
        (old->is_present != new->is_present || old->count != new->count))
        return true;
    static const enum metric shown[] = {METRIC_ALLOCATED_BYTES, METRIC_ALLOCATIONS,
                                        METRIC_PEAK_BYTES, METRIC_LIVE_BYTES};
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        if (distance(node, &(struct sort_key){shown[i], sort->by_self, false}))
            return true;
    return false;
}

static int compare_rows(const void *left, const void *right, void *context) {
    const struct diff_rows *rows = context;
    uint32_t left_id = *(const uint32_t *)left, right_id = *(const uint32_t *)right;
    const struct diff_node *a = &rows->diff.nodes.items[left_id];
    const struct diff_node *b = &rows->diff.nodes.items[right_id];
    return compare_numbers(distance(b, &rows->sort), distance(a, &rows->sort))
               ?: compare_numbers(left_id, right_id);
}

void diff_rows_choose(struct diff_rows *rows, const char *search, bool keeps_all) {
    for (uint32_t id = ROOT_NODE + 1; id < rows->diff.nodes.count; id++) {
        const struct diff_node *node = &rows->diff.nodes.items[id];
        if ((keeps_all || has_changed(node, &rows->sort)) &&
            (!search || pattern_matches_as(MATCH_AS_SEARCH, search, node->name)))
            ARRAY_PUSH(&rows->nodes, id);
    }
    if (rows->nodes.count)
        qsort_r(rows->nodes.items, rows->nodes.count, sizeof(uint32_t), compare_rows, rows);
}

void diff_rows_release(struct diff_rows *rows) {
    tree_diff_release(&rows->diff);
    free(rows->nodes.items);
}
