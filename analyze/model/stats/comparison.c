#include "analyze/model/stats/comparison.h"

#include <math.h>
#include <string.h>

struct comparer {
    struct comparison *comparison;
    const struct selection *selection;
    struct noise_settings noise;
    uint32_t *metrics_of_keys;       // by the baseline's key: the metric to compare, or NO_ID
    ARRAY(uint32_t) keys_of_metrics; // the reverse, plus one
    uint32_t *key_users;             // by key: the last path whose saved node had it
};

static bool check_recording(const struct selection *selection, const struct snapshot *baseline,
                            struct noise_settings *noise, struct error *error) {
    const struct analysis *analysis = selection->analysis;
    const char *pool = analysis->options.pool ? analysis->options.pool : "heap";
    char *saved_pool = saved_name(pool);
    bool is_same_pool = strcmp(saved_pool, baseline->pool ? baseline->pool : "heap") == 0;
    free(saved_pool);
    if (!is_same_pool)
        return FAIL(error, "the baseline is of the pool '%s', not of '%s'; give the same --pool",
                    baseline->pool ? baseline->pool : "heap", pool);
    uint64_t interval =
        analysis->result->pool == HEAP_POOL ? analysis->trace->sample_interval_bytes : 0;
    noise->is_heap_sampled = interval != 0;
    return (double)interval == baseline->sample_interval_bytes ||
           FAIL(error,
                "the baseline was recorded with SPANTRACE_SAMPLE at %.0f bytes and the trace at "
                "%.0f (0 is exact); record both alike",
                baseline->sample_interval_bytes, (double)interval);
}

// The program may gain and lose counters. Any other metric on one side only shows that the two were
// recorded differently, which changes their times too.
static bool report_other_metric(const struct selection *selection, const char *key,
                                const char *owner, const char *other, struct error *error) {
    if (strncmp(key, COUNTER_PREFIX, strlen(COUNTER_PREFIX)) != 0)
        return FAIL(error,
                    "the baseline has other metrics: the %s has %s and the %s does not; record "
                    "both with the same SPANTRACE_METRICS, or choose shared ones with --metric",
                    owner, key, other);
    health_warn(&selection->analysis->health, HEALTH_NOTE,
                "%s is not compared: the %s has it and the %s does not", key, owner, other);
    return true;
}

static bool match_metrics(struct comparer *comparer, struct error *error) {
    const struct selection *selection = comparer->selection;
    const struct string_table *keys = &comparer->comparison->baseline->metric_keys;
    bool are_alike = true;
    for (size_t key = 0; key < keys->strings.count; key++)
        comparer->metrics_of_keys[key] = NO_ID;
    for (size_t i = 0; are_alike && i < selection->metrics.count; i++) {
        uint32_t metric = selection->metrics.items[i];
        char *text = metric_key(selection->analysis->catalog, metric);
        uint32_t key = string_find(keys, text);
        if (key == NO_ID) {
            are_alike = report_other_metric(selection, text, "trace", "baseline", error);
        } else {
            comparer->metrics_of_keys[key] = metric;
            *ARRAY_AT(&comparer->keys_of_metrics, metric) = key + 1;
        }
        free(text);
    }
    for (uint32_t key = 0; are_alike && key < keys->strings.count; key++)
        if (comparer->metrics_of_keys[key] == NO_ID && !selection->choice->metrics.count)
            are_alike =
                report_other_metric(selection, string_text(keys, key), "baseline", "trace", error);
    return are_alike;
}

// A node that never used a counter has a 0 for each instance.
static struct summary zeros(double samples) {
    return (struct summary){.samples = samples};
}

static void add_change(struct comparer *comparer, uint32_t path, uint32_t metric,
                       const struct summary *old) {
    const struct span_stats *stats = comparer->selection->stats;
    const struct distribution *values = span_stats_find(stats, path, metric);
    const struct distribution *times = span_stats_find(stats, path, METRIC_TIME);
    struct median_change change = {path, metric, old->median, NAN, false};
    if (values || (times && metric >= FIRST_COUNTER)) {
        struct summary new = values ? summarize(values, metric) : zeros((double)times->count);
        change.new_median = new.median;
        change.stands_out = change_stands_out(metric, old, &new, &comparer->noise);
    }
    ARRAY_PUSH(&comparer->comparison->changes, change);
    comparer->comparison->standing_out_count += change.stands_out;
    comparer->comparison->is_different[path] |= change.stands_out;
}

static int compare_by_metric(const void *first, const void *second) {
    const struct median_change *a = first, *b = second;
    return (a->metric > b->metric) - (a->metric < b->metric);
}

static void compare_node(struct comparer *comparer, uint32_t path, const struct saved_node *saved) {
    const struct snapshot *baseline = comparer->comparison->baseline;
    double old_samples = 0;
    for (uint32_t i = 0; i < saved->metric_count; i++) {
        const struct saved_metric *old = &baseline->metrics.items[saved->first_metric + i];
        comparer->key_users[old->key] = path;
        old_samples = fmax(old_samples, old->summary.samples);
        if (comparer->metrics_of_keys[old->key] != NO_ID)
            add_change(comparer, path, comparer->metrics_of_keys[old->key], &old->summary);
    }
    const struct node_stats *node = span_stats_node(comparer->selection->stats, path);
    struct summary unused = zeros(old_samples);
    for (uint32_t i = node->fixed_count; old_samples > 0 && i < node->series_count; i++) {
        uint32_t metric = node->series[i].metric;
        uint32_t key_plus_one = *ARRAY_AT(&comparer->keys_of_metrics, metric);
        if (key_plus_one && comparer->key_users[key_plus_one - 1] != path)
            add_change(comparer, path, metric, &unused);
    }
    struct comparison *comparison = comparer->comparison;
    size_t first = comparison->first_changes[path];
    if (comparison->changes.count > first)
        qsort(comparison->changes.items + first, comparison->changes.count - first,
              sizeof *comparison->changes.items, compare_by_metric);
}

// `paths` gives, for each node of the baseline, the chosen path that it is, or ROOT_PATH.
static void find_vanished(struct comparer *comparer, const uint32_t *paths) {
    const struct selection *selection = comparer->selection;
    const struct snapshot *baseline = comparer->comparison->baseline;
    uint32_t *levels = xcalloc(baseline->nodes.count, sizeof *levels);
    for (uint32_t id = 1; id < baseline->nodes.count; id++) {
        const struct saved_node *node = &baseline->nodes.items[id];
        if (paths[id] != ROOT_PATH) {
            levels[id] = selection->levels[paths[id]];
        } else if (levels[node->parent] ||
                   (node->parent == SNAPSHOT_ROOT && !selection->choice->focus)) {
            levels[id] = levels[node->parent] + 1;
            if (node->is_listed && levels[id] <= selection->choice->depth)
                ARRAY_PUSH(&comparer->comparison->vanished, id);
        }
    }
    free(levels);
}

static void compare_nodes(struct comparer *comparer) {
    struct comparison *comparison = comparer->comparison;
    const struct selection *selection = comparer->selection;
    const struct catalog *catalog = selection->analysis->catalog;
    const struct snapshot *baseline = comparison->baseline;
    uint32_t *saved_ids = xcalloc(selection->path_count, sizeof *saved_ids);
    uint32_t *paths = xcalloc(baseline->nodes.count, sizeof *paths);
    for (uint32_t path = 1; path < selection->path_count; path++) {
        const struct span_path *node = &catalog->paths.items[path];
        char *name = saved_name(catalog_name(catalog, node->name));
        uint32_t id = saved_ids[path] = snapshot_child(baseline, saved_ids[node->parent], name);
        free(name);
        if (selection->levels[path] && id != NO_ID && baseline->nodes.items[id].is_listed) {
            compare_node(comparer, path, &baseline->nodes.items[id]);
        } else if (selection->levels[path]) {
            comparison->is_new[path] = comparison->is_different[path] = true;
            comparison->new_count++;
        }
        if (selection->levels[path] && id != NO_ID)
            paths[id] = path;
        comparison->first_changes[path + 1] = comparison->changes.count;
    }
    find_vanished(comparer, paths);
    free(saved_ids);
    free(paths);
}

bool comparison_build(struct comparison *comparison, const struct selection *selection,
                      const struct snapshot *baseline, double drift, struct error *error) {
    size_t key_count = baseline->metric_keys.strings.count;
    *comparison = (struct comparison){
        .baseline = baseline,
        .first_changes = xcalloc(selection->path_count + 1, sizeof(size_t)),
        .is_new = xcalloc(selection->path_count, sizeof(bool)),
        .is_different = xcalloc(selection->path_count, sizeof(bool)),
    };
    struct comparer comparer = {.comparison = comparison,
                                .selection = selection,
                                .noise.drift = drift,
                                .metrics_of_keys = xcalloc(key_count + 1, sizeof(uint32_t)),
                                .key_users = xcalloc(key_count + 1, sizeof(uint32_t))};
    bool are_alike = check_recording(selection, baseline, &comparer.noise, error) &&
                     match_metrics(&comparer, error);
    if (are_alike)
        compare_nodes(&comparer);
    if (!baseline->is_complete)
        health_warn(&selection->analysis->health, HEALTH_INCOMPLETE,
                    "the baseline was saved from an incomplete trace");
    free(comparer.metrics_of_keys);
    free(comparer.keys_of_metrics.items);
    free(comparer.key_users);
    return are_alike;
}

void comparison_release(struct comparison *comparison) {
    free(comparison->changes.items);
    free(comparison->first_changes);
    free(comparison->is_new);
    free(comparison->is_different);
    free(comparison->vanished.items);
}

double change_share(const struct median_change *change) {
    double difference = change->new_median - change->old_median;
    if (difference == 0 || isnan(difference))
        return difference;
    return change->old_median != 0 ? difference / fabs(change->old_median) : difference * INFINITY;
}
