#include "analyze/model/limits/ruling.h"

#include "analyze/model/costs/focus.h"

#include <math.h>

// Neither a percentage nor a figure of a snapshot is exact in binary.
static const amount rounding = 1e-12L;

static struct assessment judge(const struct limit *limit, const struct observation *seen) {
    amount sign = metric_is_better_high(seen->quantity.metric) ? -1 : 1;
    amount factor = 1 + limit->percent / 100;
    amount growth = fabsl(seen->old_value) * limit->percent / 100 + limit->bound;
    // The errors of two traces are independent.
    struct assessment assessment = {
        .seen = *seen,
        .allowed = limit->is_growth ? seen->old_value + sign * growth : limit->bound,
        .least = seen->adjusted - hypotl(seen->margin_below, factor * seen->old_margin_above),
        .most = seen->adjusted + hypotl(seen->margin_above, factor * seen->old_margin_below),
    };
    bool is_whole =
        seen->old_value == floorl(seen->old_value) && seen->adjusted == floorl(seen->adjusted);
    amount slack = is_whole ? fminl(rounding * fabsl(seen->old_value), 0.5L)
                            : rounding * fabsl(assessment.allowed);
    amount best = sign > 0 ? assessment.least : assessment.most,
           worst = sign > 0 ? assessment.most : assessment.least;
    if (!seen->obstacle && sign * (best - assessment.allowed) > slack)
        assessment.outcome = LIMIT_EXCEEDED;
    else if (seen->obstacle || seen->is_saturated || sign * (worst - assessment.allowed) > slack)
        assessment.outcome = LIMIT_UNCHECKED;
    if (assessment.outcome == LIMIT_UNCHECKED && seen->is_saturated)
        assessment.seen.obstacle = "the sum passes 2^64";
    return assessment;
}

// A span that has none of the metric in either run says least about a limit.
static amount badness(const struct assessment *assessment) {
    const struct observation *seen = &assessment->seen;
    if (seen->adjusted == 0 && seen->old_value == 0)
        return -INFINITY;
    if (assessment->outcome != LIMIT_HELD)
        return observation_worsening(seen);
    amount room = fabsl(assessment->allowed - seen->adjusted);
    return room > 0 ? -room / fabsl(assessment->allowed) : 0;
}

static int compare_assessments(const void *first, const void *second) {
    const struct assessment *a = first, *b = second;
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

static void add_assessment(void *context, const struct observation *seen) {
    struct ruling *ruling = context;
    if (seen->is_gone)
        return;
    struct assessment assessment = judge(&ruling->limit, seen);
    ruling->counts[assessment.outcome]++;
    if (ruling->assessments.count && ruling->outcome == LIMIT_HELD) {
        if (compare_assessments(&assessment, &ruling->assessments.items[0]) >= 0)
            return;
        free(ruling->assessments.items[--ruling->assessments.count].seen.function);
    } else if (ruling->assessments.count && assessment.outcome == LIMIT_HELD) {
        return;
    }
    assessment.seen.function = seen->function ? xstrdup(seen->function) : NULL;
    ARRAY_PUSH(&ruling->assessments, assessment);
    ruling->outcome = assessment.outcome > ruling->outcome ? assessment.outcome : ruling->outcome;
}

static void note_mean(void *context, const struct observation *seen) {
    struct ruling *ruling = context;
    if (judge(&ruling->limit, seen).outcome == LIMIT_EXCEEDED &&
        (!ruling->has_mean_over ||
         observation_worsening(seen) > observation_worsening(&ruling->mean_over))) {
        ruling->has_mean_over = true;
        ruling->mean_over = *seen;
    }
}

static bool observe(struct ruling *ruling, const struct run_pair *pair,
                    const struct quantity *quantity, observer *on_observation) {
    if (ruling->limit.scope != EACH_PATH)
        return observe_path(pair, quantity, ruling->limit.path, on_observation, ruling);
    observe_each(pair, quantity, on_observation, ruling);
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

void ruling_make(struct ruling *ruling, const struct run_pair *pair, bool allows_incomplete) {
    struct limit *limit = &ruling->limit;
    if (limit->counter)
        limit->quantity.metric =
            FIRST_COUNTER + string_intern(&pair->analysis->catalog->names, limit->counter);
    bool has_path = observe(ruling, pair, &limit->quantity, add_assessment);
    if (!ruling->assessments.count) {
        struct suggestion suggestion = {""};
        if (!has_path)
            suggestion = focus_suggestion(pair->tree, limit->path);
        else if (limit->counter && !run_pair_compares(pair, limit->quantity.metric))
            suggestion = metric_suggestion(limit->counter, FIRST_COUNTER);
        ruling->obstacle =
            xasprintf("%s%s", why_nothing_is_covered(pair, limit, has_path), suggestion.text);
    } else if (ruling->outcome != LIMIT_HELD) {
        qsort(ruling->assessments.items, ruling->assessments.count, sizeof(struct assessment),
              compare_assessments);
    } else if (!allows_incomplete && why_incomplete(pair)) {
        ruling->obstacle = xstrdup(why_incomplete(pair));
    }
    if (ruling->obstacle)
        ruling->outcome = LIMIT_UNCHECKED;
    if (ruling->outcome == LIMIT_HELD && limit->is_median_implied)
        observe(ruling, pair,
                &(struct quantity){.metric = limit->quantity.metric, .statistic = MEAN}, note_mean);
}

void ruling_release(struct ruling *ruling) {
    for (size_t i = 0; i < ruling->assessments.count; i++)
        free(ruling->assessments.items[i].seen.function);
    free(ruling->assessments.items);
    free(ruling->obstacle);
    limit_release(&ruling->limit);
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
