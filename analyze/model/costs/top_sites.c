#include "analyze/model/costs/top_sites.h"

#include "analyze/model/naming/labels.h"

static int compare_by_peak(const void *left, const void *right) {
    const uint64_t *a = ((const struct top_site *)left)->costs.value;
    const uint64_t *b = ((const struct top_site *)right)->costs.value;
    return compare_numbers(b[METRIC_PEAK_BYTES], a[METRIC_PEAK_BYTES])
               ?: compare_numbers(b[METRIC_ALLOCATED_BYTES], a[METRIC_ALLOCATED_BYTES]);
}

struct top_sites sum_by_line(struct analysis *analysis, struct blame *blame,
                             const struct cost_table *table, uint32_t *indexes_by_stack) {
    struct top_sites all = {0};
    struct id_map indexes = {0};
    struct labels *labels = labels_create(analysis, NULL, true);
    for (size_t i = 0; i < table->sites.count; i++) {
        struct site_costs part = table_site(table, i);
        struct blamed_frame blamed = blame_stack(blame, part.stack);
        uint32_t label = label_of_site(labels, &blamed);
        uint32_t index = id_map_intern(&indexes, label, all.sites.count);
        struct top_site *site = ARRAY_AT(&all.sites, index);
        if (indexes_by_stack)
            indexes_by_stack[part.stack] = index;
        site->source = blamed.source;
        site->stack = blamed.stack;
        site->is_own = blamed.is_own;
        struct costs costs = costs_of_site(&part);
        costs_add(&site->costs, &costs);
    }
    labels_destroy(labels);
    id_map_release(&indexes);
    return all;
}

struct top_sites find_top_sites(struct analysis *analysis, struct blame *blame,
                                const struct cost_table *table, size_t limit) {
    static const enum metric turns[] = {METRIC_PEAK_BYTES, METRIC_ALLOCATIONS, METRIC_LIVE_BYTES,
                                        METRIC_ALLOCATED_BYTES};
    struct top_sites top = sum_by_line(analysis, blame, table, NULL);
    struct top_site *sites = top.sites.items;
    size_t taken = 0; // the sites before it are chosen
    top.line_count = top.sites.count;
    for (size_t turn = 0; taken < top.line_count && taken < limit && turn < limit * COUNT_OF(turns);
         turn++) {
        enum metric metric = turns[turn % COUNT_OF(turns)];
        size_t best = taken;
        for (size_t i = taken; i < top.line_count; i++)
            if (sites[i].costs.value[metric] > sites[best].costs.value[metric])
                best = i;
        if (!sites[best].costs.value[metric])
            continue;
        struct top_site chosen = sites[best];
        sites[best] = sites[taken];
        sites[taken++] = chosen;
    }
    top.sites.count = taken;
    ARRAY_SORT(&top.sites, compare_by_peak);
    return top;
}
