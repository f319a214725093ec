#include "analyze/model/diff/median_changes.h"

#include "analyze/support/text.h"

#include <math.h>
#include <string.h>

static bool check_recording(const struct selection *selection, const struct snapshot *baseline,
                            struct error *error) {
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
    return (double)interval == baseline->sample_interval_bytes ||
           FAIL(error,
                "the baseline was recorded with SPANTRACE_SAMPLE at %.0f bytes and the trace at "
                "%.0f (0 is exact); record both alike",
                baseline->sample_interval_bytes, (double)interval);
}

// The program may gain and lose counters. So it may tasks, which bring latency. Any other metric
// on one side only shows that the two were recorded differently, which changes their times too.
static bool report_other_metric(const struct selection *selection, const char *key,
                                const char *owner, const char *other, struct error *error) {
    if (!starts_with(key, COUNTER_PREFIX) && metric_find(key) != METRIC_LATENCY)
        return FAIL(error,
                    "the baseline has other metrics: the %s has %s and the %s does not; record "
                    "both with the same SPANTRACE_METRICS, or choose shared ones with --metric",
                    owner, key, other);
    health_warn(&selection->analysis->health, HEALTH_NOTE,
                "%s is not compared: the %s has it and the %s does not", key, owner, other);
    return true;
}

static bool check_metrics(const struct run_pair *pair, struct error *error) {
    const struct selection *selection = pair->selection;
    const struct string_table *keys = &pair->old->metric_keys;
    bool are_alike = true;
    for (size_t i = 0; are_alike && i < selection->metrics.count; i++) {
        char *key = metric_key(selection->analysis->catalog, selection->metrics.items[i]);
        if (!run_pair_compares(pair, selection->metrics.items[i]))
            are_alike = report_other_metric(selection, key, "trace", "baseline", error);
        free(key);
    }
    for (uint32_t key = 0; are_alike && key < keys->strings.count; key++)
        if (pair->metrics_of_keys[key] == NO_ID && !selection->choice->metrics.count)
            are_alike =
                report_other_metric(selection, string_text(keys, key), "baseline", "trace", error);
    return are_alike;
}

static void add_change(struct comparison *comparison, uint32_t path, uint32_t metric) {
    struct summary old, new;
    if (!run_pair_old_summary(comparison->pair, path, metric, &old))
        return;
    struct median_change change = {metric, false, false, old.median, NAN, old.mean, NAN};
    if (run_pair_new_summary(comparison->pair, path, metric, &new)) {
        change.new_median = new.median;
        change.new_mean = new.mean;
        change.stands_out = run_pair_stands_out(comparison->pair, metric, &old, &new);
        change.mean_stands_out = mean_stands_out(metric, &old, &new);
    }
    ARRAY_PUSH(&comparison->changes, change);
    comparison->standing_out_count += change.stands_out;
    comparison->mean_only_count += change.mean_stands_out && !change.stands_out;
    comparison->is_different[path] |= change.stands_out || change.mean_stands_out;
}

bool comparison_build(struct comparison *comparison, const struct run_pair *pair,
                      struct error *error) {
    *comparison = (struct comparison){
        .pair = pair,
        .first_changes = xcalloc(pair->path_count + 1, sizeof(size_t)),
        .is_different = xcalloc(pair->path_count, sizeof(bool)),
    };
    if (!check_recording(pair->selection, pair->old, error) || !check_metrics(pair, error))
        return false;
    if (!pair->old->is_complete)
        health_warn(&pair->selection->analysis->health, HEALTH_INCOMPLETE,
                    "the baseline was saved from an incomplete trace");
    struct metric_list metrics = {0};
    for (uint32_t path = 1; path < pair->path_count; path++) {
        if (run_pair_covers(pair, path) && run_pair_is_new(pair, path)) {
            comparison->is_different[path] = true;
            comparison->new_count++;
        } else if (run_pair_covers(pair, path)) {
            run_pair_list_metrics(pair, path, &metrics);
            for (size_t i = 0; i < metrics.ids.count; i++)
                add_change(comparison, path, metrics.ids.items[i]);
        }
        comparison->first_changes[path + 1] = comparison->changes.count;
    }
    free(metrics.ids.items);
    return true;
}

void comparison_release(struct comparison *comparison) {
    free(comparison->changes.items);
    free(comparison->first_changes);
    free(comparison->is_different);
}
