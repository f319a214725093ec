#include "analyze/model/limits/verdict.h"

#include "analyze/model/costs/focus.h"

#include <math.h>

// Neither a percentage nor a figure of a snapshot is exact in binary.
static const amount rounding = 1e-12L;

static struct finding judge(const struct limit *limit, const struct observation *seen) {
    amount sign = metric_is_better_high(seen->quantity.metric) ? -1 : 1;
    amount factor = 1 + limit->percent / 100;
    amount growth = fabsl(seen->old_value) * limit->percent / 100 + limit->bound;
    // The errors of two traces are independent.
    struct finding finding = {
        .seen = *seen,
        .allowed = limit->is_growth ? seen->old_value + sign * growth : limit->bound,
        .least = seen->adjusted - hypotl(seen->margin_below, factor * seen->old_margin_above),
        .most = seen->adjusted + hypotl(seen->margin_above, factor * seen->old_margin_below),
    };
    bool is_whole =
        seen->old_value == floorl(seen->old_value) && seen->adjusted == floorl(seen->adjusted);
    amount slack = is_whole ? fminl(rounding * fabsl(seen->old_value), 0.5L)
                            : rounding * fabsl(finding.allowed);
    amount best = sign > 0 ? finding.least : finding.most,
           worst = sign > 0 ? finding.most : finding.least;
    if (!seen->obstacle && sign * (best - finding.allowed) > slack)
        finding.outcome = LIMIT_EXCEEDED;
    else if (seen->obstacle || seen->is_saturated || sign * (worst - finding.allowed) > slack)
        finding.outcome = LIMIT_UNCHECKED;
    if (finding.outcome == LIMIT_UNCHECKED && seen->is_saturated)
        finding.seen.obstacle = "the sum passes 2^64";
    return finding;
}

// A span that has none of the metric in either run says least about a limit.
static amount badness(const struct finding *finding) {
    const struct observation *seen = &finding->seen;
    if (seen->adjusted == 0 && seen->old_value == 0)
        return -INFINITY;
    if (finding->outcome != LIMIT_HELD)
        return observation_worsening(seen);
    amount room = fabsl(finding->allowed - seen->adjusted);
    return room > 0 ? -room / fabsl(finding->allowed) : 0;
}

static int compare_findings(const void *first, const void *second) {
    const struct finding *a = first, *b = second;
    if (a->outcome != b->outcome)
        return a->outcome > b->outcome ? -1 : 1;
    if (badness(a) != badness(b))
        return badness(a) > badness(b) ? -1 : 1;
    if (a->seen.quantity.metric != b->seen.quantity.metric)
        return a->seen.quantity.metric < b->seen.quantity.metric ? -1 : 1;
    if (a->seen.value != b->seen.value)
        return a->seen.value > b->seen.value ? -1 : 1;
    // Of a span and one inside it, the inner one is the cause.
    return compare_numbers(b->seen.path, a->seen.path);
}

static void add_finding(void *context, const struct observation *seen) {
    struct verdict *verdict = context;
    if (seen->is_gone)
        return;
    struct finding finding = judge(&verdict->limit, seen);
    verdict->counts[finding.outcome]++;
    if (verdict->findings.count && verdict->outcome == LIMIT_HELD) {
        if (compare_findings(&finding, &verdict->findings.items[0]) >= 0)
            return;
        free(verdict->findings.items[--verdict->findings.count].seen.function);
    } else if (verdict->findings.count && finding.outcome == LIMIT_HELD) {
        return;
    }
    finding.seen.function = seen->function ? xstrdup(seen->function) : NULL;
    ARRAY_PUSH(&verdict->findings, finding);
    verdict->outcome = finding.outcome > verdict->outcome ? finding.outcome : verdict->outcome;
}

static void note_mean(void *context, const struct observation *seen) {
    struct verdict *verdict = context;
    if (judge(&verdict->limit, seen).outcome == LIMIT_EXCEEDED &&
        (!verdict->has_mean_over ||
         observation_worsening(seen) > observation_worsening(&verdict->mean_over))) {
        verdict->has_mean_over = true;
        verdict->mean_over = *seen;
    }
}

static bool observe(struct verdict *verdict, const struct run_pair *pair,
                    const struct quantity *quantity, observer *on_observation) {
    if (verdict->limit.scope != EACH_PATH)
        return observe_path(pair, quantity, verdict->limit.path, on_observation, verdict);
    observe_each(pair, quantity, on_observation, verdict);
    return true;
}

static const char *why_nothing_is_covered(const struct run_pair *pair, const struct limit *limit,
                                          bool has_path) {
    bool is_by_stack = run_pair_is_by_stack(pair);
    uint32_t metric = limit->quantity.metric;
    if (is_by_stack)
        return limit->scope == EACH_PATH ? "no function allocates"
                                         : "no function that allocates has this path";
    if (!has_path)
        return pair->selection ? "no span of the trace has that path"
                               : "no span has this path; functions need --by stack";
    if (pair->path_count <= 1)
        return "the trace has no spans";
    if (limit->counter && !run_pair_compares(pair, metric))
        return pair->old ? "it is neither a metric nor a counter that both runs have"
                         : "no span has this counter";
    if (metric >= FIRST_MEASURED && metric < FIRST_COUNTER && !run_pair_compares(pair, metric))
        return pair->old ? "the metric is not in both runs; see SPANTRACE_METRICS"
                         : "the metric was not recorded; see SPANTRACE_METRICS";
    return pair->old ? "the two runs share no value that it covers" : "no instance was measured";
}

static const char *why_incomplete(const struct run_pair *pair) {
    if (pair->old && !pair->old->is_complete)
        return "the old trace is incomplete; see --allow-incomplete";
    return pair->analysis->health.incomplete ? "the trace is incomplete; see --allow-incomplete"
                                             : NULL;
}

void verdict_reach(struct verdict *verdict, const struct run_pair *pair, bool allows_incomplete) {
    struct limit *limit = &verdict->limit;
    if (limit->counter)
        limit->quantity.metric =
            FIRST_COUNTER + string_intern(&pair->analysis->catalog->names, limit->counter);
    bool has_path = observe(verdict, pair, &limit->quantity, add_finding);
    if (!verdict->findings.count) {
        struct suggestion suggestion = {""};
        if (!has_path)
            suggestion = focus_suggestion(pair->tree, limit->path);
        else if (limit->counter && !run_pair_compares(pair, limit->quantity.metric))
            suggestion = metric_suggestion(limit->counter, FIRST_COUNTER);
        verdict->obstacle =
            xasprintf("%s%s", why_nothing_is_covered(pair, limit, has_path), suggestion.text);
    } else if (verdict->outcome != LIMIT_HELD) {
        qsort(verdict->findings.items, verdict->findings.count, sizeof(struct finding),
              compare_findings);
    } else if (!allows_incomplete && why_incomplete(pair)) {
        verdict->obstacle = xstrdup(why_incomplete(pair));
    }
    if (verdict->obstacle)
        verdict->outcome = LIMIT_UNCHECKED;
    if (verdict->outcome == LIMIT_HELD && limit->is_median_implied)
        observe(verdict, pair,
                &(struct quantity){.metric = limit->quantity.metric, .statistic = MEAN}, note_mean);
}

void verdict_release(struct verdict *verdict) {
    for (size_t i = 0; i < verdict->findings.count; i++)
        free(verdict->findings.items[i].seen.function);
    free(verdict->findings.items);
    free(verdict->obstacle);
    limit_release(&verdict->limit);
}

bool limit_is_of_time(const struct limit *limit) {
    uint32_t metric = limit->quantity.metric;
    return metric == METRIC_TIME || metric == METRIC_CORRECTED_TIME || metric == EVERY_METRIC;
}

bool limit_needs_instances(const struct limit *limit) {
    uint32_t metric = limit->quantity.metric;
    return !statistic_is_sum(limit->quantity.statistic) ||
           (metric >= METRIC_COUNT && metric != RUN_COUNT) ||
           (limit_is_of_time(limit) && limit->is_growth);
}
