#include "analyze/model/diff/run_pair.h"

#include <math.h>
#include <string.h>

static const enum metric timed_metrics[] = {METRIC_TIME, METRIC_CPU_TIME, METRIC_CYCLES};

// NULL for a tree of functions.
static uint32_t *nodes_by_path(const struct cost_tree *tree, size_t path_count) {
    if (!tree || tree->kind != BY_SPAN)
        return NULL;
    uint32_t *nodes = memset(xcalloc(path_count, sizeof *nodes), 0xff, path_count * sizeof *nodes);
    for (uint32_t node = 0; node < tree->nodes.count; node++)
        if (tree->nodes.items[node].path < path_count)
            nodes[tree->nodes.items[node].path] = node;
    return nodes;
}

bool run_pair_covers(const struct run_pair *pair, uint32_t path) {
    return pair->selection ? pair->selection->levels[path] != 0
                           : pair->tree_nodes && pair->tree_nodes[path] != NO_ID;
}

bool run_pair_is_new(const struct run_pair *pair, uint32_t path) {
    uint32_t node = pair->old ? pair->old_nodes[path] : NO_ID;
    return pair->old && (node == NO_ID || !pair->old->nodes.items[node].is_listed);
}

// `paths` gives, for each old node, the covered path that it is, or ROOT_PATH.
static void find_gone(struct run_pair *pair, const uint32_t *paths) {
    const struct selection *selection = pair->selection;
    bool has_focus = selection && selection->choice->focus;
    uint32_t *levels = xcalloc(pair->old->nodes.count, sizeof *levels);
    for (uint32_t id = 1; id < pair->old->nodes.count; id++) {
        const struct saved_node *node = &pair->old->nodes.items[id];
        if (paths[id] != ROOT_PATH) {
            levels[id] = selection ? selection->levels[paths[id]] : 1;
        } else if (levels[node->parent] || (node->parent == SNAPSHOT_ROOT && !has_focus)) {
            levels[id] = levels[node->parent] + 1;
            if (node->is_listed && (!selection || levels[id] <= selection->choice->depth))
                ARRAY_PUSH(&pair->gone, id);
        }
    }
    free(levels);
}

static void match_spans(struct run_pair *pair) {
    const struct catalog *catalog = pair->analysis->catalog;
    uint32_t *paths = xcalloc(pair->old->nodes.count, sizeof *paths);
    pair->old_nodes = xcalloc(pair->path_count, sizeof *pair->old_nodes);
    for (uint32_t path = 1; path < pair->path_count; path++) {
        const struct span_path *node = &catalog->paths.items[path];
        char *name = saved_name(catalog_name(catalog, node->name));
        uint32_t id = snapshot_child(pair->old, pair->old_nodes[node->parent], name);
        free(name);
        pair->old_nodes[path] = id;
        if (id != NO_ID && run_pair_covers(pair, path))
            paths[id] = path;
    }
    find_gone(pair, paths);
    free(paths);
}

static void match_metric(struct run_pair *pair, uint32_t metric) {
    if (run_pair_compares(pair, metric) ||
        (pair->selection && !selection_wants(pair->selection, metric)))
        return;
    char *text = metric_key(pair->analysis->catalog, metric);
    uint32_t key = pair->old ? string_find(&pair->old->metric_keys, text) : 0;
    free(text);
    if (key == NO_ID)
        return;
    *ARRAY_AT(&pair->keys, metric) = key + 1;
    pair->metrics_of_keys[key] = metric;
}

static void match_metrics(struct run_pair *pair) {
    size_t size = (1 + (pair->old ? pair->old->metric_keys.strings.count : 0)) * sizeof(uint32_t);
    pair->metrics_of_keys = memset(xcalloc(size, 1), 0xff, size);
    for (uint32_t metric = 0; metric < METRIC_COUNT; metric++)
        if (metric_has_distribution(metric))
            match_metric(pair, metric);
    for (uint32_t path = 1; path < pair->path_count; path++) {
        const struct node_stats *node = span_stats_node(pair->stats, path);
        for (size_t i = 0; i < node->series_count; i++)
            if (node->series[i].distribution.count)
                match_metric(pair, node->series[i].metric);
    }
}

// A span's time holds that of the spans inside it, so only the innermost are asked.
static struct machine estimate_machine(const struct run_pair *pair, uint32_t metric) {
    ARRAY(struct witness) witnesses = {0};
    bool *holds_witness = xcalloc(pair->path_count, sizeof *holds_witness);
    for (uint32_t path = (uint32_t)pair->path_count; path-- > 1;) {
        struct witness span;
        if (!holds_witness[path] && run_pair_old_summary(pair, path, metric, &span.old) &&
            run_pair_new_summary(pair, path, metric, &span.new) && can_witness(metric, &span)) {
            ARRAY_PUSH(&witnesses, span);
            holds_witness[path] = true;
        }
        holds_witness[pair->analysis->catalog->paths.items[path].parent] |= holds_witness[path];
    }
    struct machine machine =
        machine_estimate(metric, witnesses.items, witnesses.count, pair->drift);
    free(witnesses.items);
    free(holds_witness);
    return machine;
}

void run_pair_match(struct run_pair *pair) {
    pair->path_count = pair->analysis->catalog->paths.count;
    pair->tree_nodes = nodes_by_path(pair->tree, pair->path_count);
    match_metrics(pair);
    if (!pair->old)
        return;
    pair->old_tree_nodes = nodes_by_path(pair->old_tree, pair->old->nodes.count);
    match_spans(pair);
    for (size_t i = 0; i < COUNT_OF(timed_metrics); i++)
        pair->machines[i] = estimate_machine(pair, timed_metrics[i]);
}

void run_pair_release(struct run_pair *pair) {
    free(pair->old_nodes);
    free(pair->gone.items);
    free(pair->tree_nodes);
    free(pair->old_tree_nodes);
    free(pair->keys.items);
    free(pair->metrics_of_keys);
}

bool run_pair_compares(const struct run_pair *pair, uint32_t metric) {
    return metric < pair->keys.count && pair->keys.items[metric];
}

static int compare_ids(const void *first, const void *second) {
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    return compare_numbers(a, b);
}

void run_pair_list_metrics(const struct run_pair *pair, uint32_t path, struct metric_list *list) {
    list->ids.count = 0;
    const struct node_stats *node = span_stats_node(pair->stats, path);
    for (size_t i = 0; i < node->series_count; i++)
        if (node->series[i].distribution.count && run_pair_compares(pair, node->series[i].metric))
            ARRAY_PUSH(&list->ids, node->series[i].metric);
    if (pair->old && !run_pair_is_new(pair, path)) {
        const struct saved_node *saved = &pair->old->nodes.items[pair->old_nodes[path]];
        for (uint32_t i = 0; i < saved->metric_count; i++) {
            uint32_t metric =
                pair->metrics_of_keys[pair->old->metrics.items[saved->first_metric + i].key];
            if (metric != NO_ID && !span_stats_find(pair->stats, path, metric))
                ARRAY_PUSH(&list->ids, metric);
        }
    }
    ARRAY_SORT(&list->ids, compare_ids);
}

double run_pair_old_samples(const struct run_pair *pair, uint32_t path) {
    return !pair->old || run_pair_is_new(pair, path)
               ? 0
               : pair->old->nodes.items[pair->old_nodes[path]].samples;
}

bool run_pair_old_summary(const struct run_pair *pair, uint32_t path, uint32_t metric,
                          struct summary *summary) {
    *summary = (struct summary){.samples = run_pair_old_samples(pair, path)};
    if (summary->samples == 0 || !run_pair_compares(pair, metric))
        return false;
    const struct summary *saved =
        snapshot_summary(pair->old, pair->old_nodes[path], pair->keys.items[metric] - 1);
    if (saved)
        *summary = *saved;
    return saved || metric >= FIRST_COUNTER;
}

bool run_pair_new_summary(const struct run_pair *pair, uint32_t path, uint32_t metric,
                          struct summary *summary) {
    const struct distribution *values = span_stats_find(pair->stats, path, metric);
    const struct distribution *times = span_stats_find(pair->stats, path, METRIC_TIME);
    *summary = values ? summarize(values, metric)
                      : (struct summary){.samples = times ? (double)times->count : 0};
    return values || (times && metric >= FIRST_COUNTER);
}

const struct machine *run_pair_machine(const struct run_pair *pair, uint32_t metric) {
    for (size_t i = 0; pair->old && i < COUNT_OF(timed_metrics); i++)
        if (timed_metrics[i] == (metric == METRIC_CORRECTED_TIME ? METRIC_TIME : metric))
            return &pair->machines[i];
    return NULL;
}

uint64_t run_pair_sample_interval(const struct run_pair *pair, uint32_t metric) {
    if (metric == METRIC_CPU)
        return cpu_sample_ns(&pair->analysis->result->cpu);
    return metric_is_of_heap(metric) ? pair->analysis->result->totals.sample_interval_bytes : 0;
}

bool run_pair_stands_out(const struct run_pair *pair, uint32_t metric, const struct summary *old,
                         const struct summary *new) {
    const struct machine *machine = run_pair_machine(pair, metric);
    struct noise_settings noise =
        machine ? machine_noise(machine, new) : (struct noise_settings){.drift = pair->drift};
    noise.is_heap_sampled = run_pair_sample_interval(pair, metric) != 0;
    return change_stands_out(metric, old, new, &noise);
}
