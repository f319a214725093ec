#include "analyze/model/stats/selection.h"

#include "analyze/model/costs/focus.h"

#include <errno.h>
#include <string.h>

bool selection_wants(const struct selection *selection, uint32_t metric) {
    const struct stats_choice *choice = selection->choice;
    for (size_t i = 0; i < choice->metrics.count; i++)
        if (choice->metrics.items[i] == metric)
            return true;
    return choice->metrics.count == 0;
}

static const char *refusal_reason(uint64_t number) {
    switch (number) {
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
        return "the processor or virtual machine has no such counter";
    case EACCES:
    case EPERM:
        return "not permitted; see kernel.perf_event_paranoid and any seccomp filter";
    case EINVAL:
        return "it could not be counted together with the others; ask for fewer";
    default:
        return strerror((int)number);
    }
}

const char *selection_refusal(const struct selection *selection, uint32_t metric) {
    const uint64_t *refusals = span_stats_measuring(selection->stats)->refusals;
    uint64_t number = 0;
    if (metric == METRIC_IPC)
        number = refusals[SPAN_METRIC_CYCLES] ?: refusals[SPAN_METRIC_INSTRUCTIONS];
    else if (metric >= FIRST_MEASURED && metric < METRIC_IPC)
        number = refusals[metric - FIRST_MEASURED];
    return number ? refusal_reason(number) : NULL;
}

bool selection_find(const struct selection *selection, const char *text, bool *is_named) {
    struct focus focus;
    struct error ignored;
    bool exists = focus_find(selection->tree, text, &focus, &ignored);
    for (size_t i = 0; i < focus.roots.count; i++)
        is_named[selection->tree->nodes.items[focus.roots.items[i]].path] = true;
    focus_release(&focus);
    return exists;
}

static bool choose_nodes(struct selection *selection, struct error *error) {
    const struct span_path *paths = selection->analysis->catalog->paths.items;
    const char *focus = selection->choice->focus;
    size_t count = selection->path_count = selection->analysis->catalog->paths.count;
    uint32_t *levels = selection->levels = xcalloc(count, sizeof *levels);
    bool *is_root = xcalloc(count, sizeof *is_root);
    bool *is_used = xcalloc(count, sizeof *is_used);
    bool exists = !focus || selection_find(selection, focus, is_root);
    for (uint32_t path = (uint32_t)count; path-- > 1;)
        if (is_used[path] || span_stats_node(selection->stats, path)->sample_count)
            is_used[path] = is_used[paths[path].parent] = true;
    for (uint32_t path = 1; path < count; path++) {
        uint32_t above = levels[paths[path].parent];
        bool is_inside = above || (focus ? is_root[path] : paths[path].parent == ROOT_PATH);
        levels[path] = is_inside && is_used[path] ? above + 1 : 0;
    }
    for (uint32_t path = 1; path < count; path++) {
        levels[path] = levels[path] <= selection->choice->depth ? levels[path] : 0;
        selection->node_count += levels[path] != 0;
    }
    free(is_root);
    free(is_used);
    return exists || FAIL(error, "--focus: no span has the path '%s'%s", focus,
                          focus_suggestion(selection->tree, focus).text);
}

static int compare_metrics(const void *first, const void *second, void *catalog) {
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    if (a < FIRST_COUNTER || b < FIRST_COUNTER)
        return compare_numbers(a, b);
    return strcmp(catalog_name(catalog, a - FIRST_COUNTER),
                  catalog_name(catalog, b - FIRST_COUNTER));
}

// By metric, over the whole trace.
static uint64_t *count_samples(const struct selection *selection, size_t metric_count) {
    uint64_t *counts = xcalloc(metric_count, sizeof *counts);
    for (uint32_t path = 1; path < selection->path_count; path++) {
        const struct node_stats *node = span_stats_node(selection->stats, path);
        for (size_t i = 0; i < node->series_count; i++)
            counts[node->series[i].metric] += node->series[i].distribution.count;
    }
    return counts;
}

static void warn_of_measuring(const struct selection *selection, const uint64_t *counts) {
    const struct measuring *measuring = span_stats_measuring(selection->stats);
    struct health *health = &selection->analysis->health;
    for (uint32_t metric = FIRST_MEASURED; metric < METRIC_IPC; metric++) {
        const char *word = metric_info(metric)->alias,
                   *refusal = selection_refusal(selection, metric);
        bool is_asked = measuring->asked >> (metric - FIRST_MEASURED) & 1;
        if (refusal)
            health_warn(health, HEALTH_NOTE, "the machine refused to count %s%s: %s", word,
                        counts[metric] ? " on some threads" : "", refusal);
        else if (is_asked && !counts[metric] && counts[METRIC_TIME])
            health_warn(health, HEALTH_NOTE, "no instance was measured for %s from start to end",
                        word);
    }
    if (measuring->missed_turns)
        health_warn(health, HEALTH_NOTE,
                    "the perf events shared the processor's counters and ran for part of the time: "
                    "they are scaled estimates, and an instance in which they never ran has none");
    if (selection->analysis->trace->sample_interval_bytes &&
        selection->analysis->result->pool == HEAP_POOL)
        health_warn(health, HEALTH_NOTE,
                    "the heap was sampled: the means of its metrics are estimates, but their "
                    "spread and quantiles are the sampler's as much as the program's");
}

// One that was asked for and not counted has its warning already.
static bool check_metric(const struct selection *selection, const uint64_t *counts, uint32_t metric,
                         struct error *error) {
    uint32_t asked = span_stats_measuring(selection->stats)->asked;
    uint32_t needed = metric == METRIC_IPC
                          ? 1U << SPAN_METRIC_CYCLES | 1U << SPAN_METRIC_INSTRUCTIONS
                          : 1U << (metric - FIRST_MEASURED) % 32;
    if (counts[metric] || metric < FIRST_MEASURED ||
        (metric < FIRST_COUNTER && (asked & needed) == needed))
        return true;
    if (metric < FIRST_COUNTER)
        return FAIL(error, "%s was not recorded; record with SPANTRACE_METRICS=%s",
                    metric_info(metric)->alias,
                    metric == METRIC_IPC ? "cycles,instructions" : metric_info(metric)->alias);
    const char *name = catalog_name(selection->analysis->catalog, metric - FIRST_COUNTER);
    uint32_t meant = metric_find(name);
    if (meant != NO_ID && metric_has_distribution(meant))
        return FAIL(error, "no span has the counter '%s'; did you mean '%s'?", name,
                    metric_infos[meant].alias);
    return FAIL(error,
                "'%s' is not time, latency, allocations, bytes, persistent, a metric of "
                "SPANTRACE_METRICS or a counter of a span in the trace%s",
                name, metric_suggestion(name, FIRST_COUNTER).text);
}

static bool choose_metrics(struct selection *selection, struct error *error) {
    const struct stats_choice *choice = selection->choice;
    struct catalog *catalog = selection->analysis->catalog;
    size_t metric_count = FIRST_COUNTER + catalog->names.strings.count;
    uint64_t *counts = count_samples(selection, metric_count);
    for (uint32_t metric = 0; metric < metric_count; metric++)
        if ((counts[metric] || (metric < FIRST_MEASURED && metric_has_distribution(metric) &&
                                (metric != METRIC_LATENCY || choice->options.keeps_latency))) &&
            selection_wants(selection, metric))
            ARRAY_PUSH(&selection->metrics, metric);
    if (selection->metrics.count)
        qsort_r(selection->metrics.items, selection->metrics.count, sizeof(uint32_t),
                compare_metrics, catalog);
    warn_of_measuring(selection, counts);
    span_stats_warn_of_carrying(selection->stats, &selection->analysis->health);
    bool exist = check_metric(selection, counts, choice->options.worst_metric, error);
    for (size_t i = 0; exist && i < choice->metrics.count; i++)
        exist = check_metric(selection, counts, choice->metrics.items[i], error);
    free(counts);
    return exist;
}

bool selection_build(struct selection *selection, struct analysis *analysis,
                     const struct stats_choice *choice, struct error *error) {
    *selection = (struct selection){.analysis = analysis,
                                    .choice = choice,
                                    .stats = span_stats_create(&choice->options),
                                    .table.ignores_stacks = true};
    bool needs_tree = choice->focus || choice->looks_up_paths;
    if (!BUILD_MODELS(analysis, error, span_stats_model(selection->stats),
                      needs_tree ? cost_table_model(&selection->table) : NO_MODEL))
        return false;
    analysis_limit_warnings(analysis, true, false);
    if (needs_tree)
        selection->tree =
            cost_tree_build(analysis, &selection->table, &(struct tree_settings){.kind = BY_SPAN});
    return choose_nodes(selection, error) && choose_metrics(selection, error);
}

void selection_release(struct selection *selection) {
    span_stats_destroy(selection->stats);
    cost_tree_destroy(selection->tree);
    cost_table_release(&selection->table);
    free(selection->metrics.items);
    free(selection->levels);
}
