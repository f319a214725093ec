#include "analyze/model/stats/node_order.h"

#include "analyze/model/costs/pruner.h"

#include <math.h>
#include <string.h>

struct ranking {
    const double *weights; // by path; no node's is less than its children's
    const bool *urgent;    // likewise
};

static int compare_names(const void *first, const void *second, void *context) {
    const struct catalog *catalog = context;
    return strcmp(catalog_name(catalog, catalog->paths.items[*(const uint32_t *)first].name),
                  catalog_name(catalog, catalog->paths.items[*(const uint32_t *)second].name));
}

// A parent's id is lower than its children's, so it always ranks before them.
static int compare_weights(const void *first, const void *second, void *context) {
    const struct ranking *ranking = context;
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    if (ranking->urgent[a] != ranking->urgent[b])
        return ranking->urgent[a] ? -1 : 1;
    if (ranking->weights[a] != ranking->weights[b])
        return ranking->weights[a] > ranking->weights[b] ? -1 : 1;
    return compare_numbers(a, b);
}

static uint32_t parent_inside(const struct selection *selection, uint32_t path) {
    return selection->levels[path] > 1 ? selection->analysis->catalog->paths.items[path].parent
                                       : ROOT_PATH;
}

static struct node_order order_nodes(const struct selection *selection, uint64_t top,
                                     int (*compare)(const void *, const void *, void *),
                                     void *context) {
    struct node_order order = {.first_child = xcalloc(selection->path_count, sizeof(uint32_t)),
                               .next_sibling = xcalloc(selection->path_count, sizeof(uint32_t))};
    uint32_t *ranked = xcalloc(selection->path_count, sizeof *ranked);
    size_t count = 0;
    for (uint32_t path = 1; path < selection->path_count; path++)
        if (selection->levels[path])
            ranked[count++] = path;
    qsort_r(ranked, count, sizeof *ranked, compare, context);
    uint32_t *weights = xcalloc(selection->path_count, sizeof *weights);
    for (size_t i = count; i-- > 0;) {
        weights[ranked[i]] = count - i;
        uint32_t *first = &order.first_child[parent_inside(selection, ranked[i])];
        order.next_sibling[ranked[i]] = *first;
        *first = ranked[i];
    }
    struct pruner pruner = {NO_LIMIT, .most_levels = NO_LIMIT};
    pruner_start_at(&pruner, ROOT_PATH);
    for (uint64_t id, kept = 0; (id = pruner_heaviest(&pruner)) && kept <= top; kept++) {
        for (uint32_t child = order.first_child[pruner.branches.items[id].node]; child;
             child = order.next_sibling[child])
            ARRAY_PUSH(&pruner.children, (struct ranked){.weight = weights[child], .id = child});
        pruner_keep(&pruner);
    }
    for (uint32_t id = pruner_walk(&pruner, 0); (id = pruner_walk(&pruner, id));)
        ARRAY_PUSH(&order.paths, pruner.branches.items[id].node);
    pruner_release(&pruner);
    free(ranked);
    free(weights);
    return order;
}

struct node_order order_by_name(const struct selection *selection) {
    return order_nodes(selection, UINT64_MAX, compare_names, selection->analysis->catalog);
}

struct node_order order_by_weight(const struct selection *selection, uint64_t top,
                                  const bool *urgent) {
    uint32_t metric = selection->choice->options.worst_metric;
    double *weights = xcalloc(selection->path_count, sizeof *weights);
    bool *leads_to_urgent = xcalloc(selection->path_count, sizeof *leads_to_urgent);
    for (uint32_t path = (uint32_t)selection->path_count; path-- > 1;) {
        const struct distribution *values =
            span_stats_find(selection->stats, path, metric == METRIC_IPC ? METRIC_CYCLES : metric);
        uint32_t parent = parent_inside(selection, path);
        weights[path] = fmax(weights[path], values ? fabs(values->sum) : 0);
        weights[parent] = fmax(weights[parent], weights[path]);
        leads_to_urgent[path] |= urgent && urgent[path];
        leads_to_urgent[parent] |= leads_to_urgent[path];
    }
    struct ranking ranking = {weights, leads_to_urgent};
    struct node_order order = order_nodes(selection, top, compare_weights, &ranking);
    free(weights);
    free(leads_to_urgent);
    return order;
}

void node_order_release(struct node_order *order) {
    free(order->paths.items);
    free(order->first_child);
    free(order->next_sibling);
}
