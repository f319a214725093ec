#include "analyze/model/diff/observation.h"

#include "analyze/model/costs/focus.h"
#include "analyze/model/diff/tree_diff.h"
#include "analyze/support/estimate.h"

// One run's side of an observation, summed over some places.
struct sum {
    amount value;
    amount runs;
    double variance; // of a sampled trace's estimate
    double error;    // of a quantile
    bool is_saturated;
};

// A sum of places in both runs.
struct tally {
    const struct run_pair *pair;
    struct observation observation;
    struct sum old, new;
    size_t place_count;
    size_t old_place_count;
    amount adjusted;       // these four are parts of `new.value`: less the machine's share,
    amount without_stalls; // less the stalls alone,
    amount least;          // less all that noise may have added,
    amount most;           // and with all that it may hide
    amount floor;
};

static bool is_from_trees(const struct run_pair *pair, const struct quantity *quantity) {
    return !pair->selection && statistic_is_sum(quantity->statistic) &&
           (quantity->metric < METRIC_COUNT || quantity->metric == RUN_COUNT);
}

// A function's count is that of its allocations.
static uint32_t cost_of(bool is_by_stack, uint32_t metric) {
    return metric != RUN_COUNT ? metric : is_by_stack ? METRIC_ALLOCATIONS : METRIC_SPANS;
}

static uint64_t sample_interval(const struct tally *tally, enum diff_side side) {
    const struct run_pair *pair = tally->pair;
    uint32_t metric = cost_of(run_pair_is_by_stack(pair), tally->observation.quantity.metric);
    if (side == OLD_SIDE && metric == METRIC_CPU && pair->old_tree)
        return cpu_sample_ns(&pair->old_tree->labels->analysis->result->cpu);
    if (side == NEW_SIDE || !pair->old || !metric_is_of_heap(metric))
        return side == NEW_SIDE ? run_pair_sample_interval(pair, metric) : 0;
    return (uint64_t)fmin(pair->old->sample_interval_bytes, 0x1p63);
}

static amount add_node(struct sum *sum, const struct cost_tree *tree, uint32_t node,
                       const struct quantity *quantity) {
    const struct costs *costs = quantity->is_self ? node_self(tree, node) : node_total(tree, node);
    uint32_t metric = cost_of(tree->kind == BY_STACK, quantity->metric);
    uint64_t count = tree->nodes.items[node].count;
    uint64_t value = quantity->metric == RUN_COUNT ? count : costs->value[metric];
    sum->value += value;
    sum->runs += count;
    sum->variance += costs->variance[metric];
    sum->is_saturated |= value == SATURATED;
    return value;
}

static amount add_summary(struct sum *sum, const struct summary *summary,
                          const struct quantity *quantity, uint64_t interval_bytes) {
    const double values[STATISTIC_COUNT] = {summary->mean, summary->mean, summary->median,
                                            summary->p90,  summary->p99,  summary->min,
                                            summary->max};
    amount value = quantity->metric == RUN_COUNT ? 1 : values[quantity->statistic];
    double variance = widest_variance(fabs((double)value), interval_bytes);
    if (statistic_is_sum(quantity->statistic)) {
        value *= summary->samples;
        value = quantity->metric == METRIC_IPC ? value : roundl(value);
        // The instances' own variance holds the sampler's.
        variance = summary->samples * fmin(variance, summary->samples < STEADY_SAMPLES
                                                         ? NAN
                                                         : summary->stddev * summary->stddev);
    } else if (quantity->statistic != MINIMUM && quantity->statistic != MAXIMUM) {
        sum->error = summary->quantile_error * fabs((double)value);
    }
    sum->value += value;
    sum->runs += summary->samples;
    sum->variance += variance;
    sum->is_saturated |= quantity->metric != RUN_COUNT && summary->max >= 0x1p63;
    return value;
}

static enum doubt doubt_of(const struct machine *machine, const struct slowdown *slowdown,
                           double samples) {
    if (machine_is_beyond_drift(machine))
        return DOUBT_BEYOND_DRIFT;
    if (samples < STEADY_SAMPLES)
        return DOUBT_FEW_INSTANCES;
    if (!machine_is_known(machine) && machine->drift > 0)
        return DOUBT_NO_WITNESSES;
    if (slowdown->is_old_value_stalled || slowdown->most > 1.1 * machine->highest)
        return DOUBT_STALLS;
    if (machine->highest > 1.05 * machine->common)
        return DOUBT_UNEVEN_MACHINE;
    return machine->speed < 0.95 ? DOUBT_FASTER_MACHINE : DOUBT_SPREAD;
}

// Splits a place's new value between the program and the machine.
static void add_slowdown(struct tally *tally, uint32_t path, amount value) {
    const struct run_pair *pair = tally->pair;
    const struct quantity *quantity = &tally->observation.quantity;
    const struct machine *machine = run_pair_machine(pair, quantity->metric);
    uint32_t metric = quantity->metric == METRIC_CORRECTED_TIME ? METRIC_TIME : quantity->metric;
    struct slowdown slowdown = {.speed = 1, .stalls = 1, .most = 1};
    struct summary old, new;
    if (!machine || pair->ignores_noise) {
        // It stays as it was measured.
    } else if (path == ROOT_PATH) {
        // The whole trace has no other spans to excuse it, so the machine only casts doubt.
        slowdown.most = fmax(machine->highest * machine->stalls, 1);
        slowdown.floor = machine_is_known(machine) ? 0 : machine->drift * (double)tally->old.value;
        tally->observation.doubt =
            machine_is_known(machine) ? DOUBT_SLOWER_MACHINE : DOUBT_NO_WITNESSES;
    } else if (run_pair_old_summary(pair, path, metric, &old) &&
               run_pair_new_summary(pair, path, metric, &new)) {
        slowdown = machine_slowdown(machine, quantity, &old, &new);
        tally->observation.doubt = doubt_of(machine, &slowdown, fmin(old.samples, new.samples));
    }
    amount adjusted = value / (slowdown.speed * slowdown.stalls);
    tally->adjusted += adjusted;
    tally->without_stalls += value / slowdown.stalls;
    tally->least += fminl(value / slowdown.most, adjusted) / (1 + slowdown.error);
    tally->most += slowdown.is_old_value_stalled ? INFINITY : adjusted * (1 + slowdown.error);
    tally->floor += quantity->statistic == MEAN ? slowdown.floor * run_pair_old_samples(pair, path)
                                                : slowdown.floor;
}

// False if there is nothing to compare.
static bool add_instances(struct tally *tally, uint32_t path) {
    const struct run_pair *pair = tally->pair;
    struct observation *observation = &tally->observation;
    const struct quantity *quantity = &observation->quantity;
    uint32_t metric = quantity->metric;
    struct summary old, new;
    bool is_count = metric == RUN_COUNT;
    bool has_old = run_pair_old_summary(pair, path, is_count ? METRIC_TIME : metric, &old) ||
                   (is_count && old.samples > 0);
    bool has_new = run_pair_new_summary(pair, path, is_count ? METRIC_TIME : metric, &new);
    bool needs_old =
        pair->old && !(run_pair_is_new(pair, path) && statistic_is_sum(quantity->statistic));
    if ((!is_count && !run_pair_compares(pair, metric)) || (needs_old ? !has_old : !has_new))
        return false;
    if (!has_new)
        observation->obstacle = "it was not measured this time";
    if (has_old &&
        isnan(add_summary(&tally->old, &old, quantity, sample_interval(tally, OLD_SIDE))))
        observation->obstacle = "the snapshot lacks that figure; save it again";
    add_slowdown(tally, path,
                 add_summary(&tally->new, &new, quantity, sample_interval(tally, NEW_SIDE)));
    tally->old_place_count += has_old;
    if (has_old && has_new && !is_count)
        observation->stands_out = quantity->statistic == MEDIAN
                                      ? run_pair_stands_out(pair, metric, &old, &new)
                                      : mean_stands_out(metric, &old, &new);
    return true;
}

static void add_place(struct tally *tally, uint32_t path) {
    tally->observation.path = tally->place_count++ ? ROOT_PATH : path;
}

static void add_new_node(struct tally *tally, uint32_t node) {
    const struct cost_tree *tree = tally->pair->tree;
    uint32_t path = tree->kind == BY_SPAN ? tree->nodes.items[node].path : ROOT_PATH;
    add_slowdown(tally, path, add_node(&tally->new, tree, node, &tally->observation.quantity));
    add_place(tally, path);
}

static void add_old_node(struct tally *tally, uint32_t node) {
    add_node(&tally->old, tally->pair->old_tree, node, &tally->observation.quantity);
    tally->old_place_count++;
}

static amount divisor_of(const struct tally *tally, const struct sum *sum) {
    return tally->observation.quantity.statistic != MEAN ? 1 : sum->runs > 0 ? sum->runs : INFINITY;
}

static void set_sampling_margins(const struct tally *tally, enum diff_side side, amount *below,
                                 amount *above) {
    const struct sum *sum = side == OLD_SIDE ? &tally->old : &tally->new;
    uint64_t interval_bytes = sample_interval(tally, side);
    uint32_t metric = tally->observation.quantity.metric;
    double variance = metric == METRIC_NET_BYTES || metric == METRIC_CPU
                          ? widest_variance((double)sum->value, interval_bytes)
                          : sum->variance;
    if (!interval_bytes)
        return;
    *below = fminl(margin_below(variance), sum->value) / divisor_of(tally, sum);
    *above = margin_above(variance, interval_bytes) / divisor_of(tally, sum);
}

static void set_margins(struct tally *tally) {
    const struct run_pair *pair = tally->pair;
    struct observation *seen = &tally->observation;
    amount divisor = divisor_of(tally, &tally->new), growth = seen->value - seen->old_value;
    if (sample_interval(tally, OLD_SIDE) || sample_interval(tally, NEW_SIDE)) {
        set_sampling_margins(tally, OLD_SIDE, &seen->old_margin_below, &seen->old_margin_above);
        set_sampling_margins(tally, NEW_SIDE, &seen->margin_below, &seen->margin_above);
        seen->doubt = seen->quantity.metric == METRIC_CPU ? DOUBT_CPU_SAMPLES : DOUBT_SAMPLED;
    } else if (!pair->old) {
        seen->margin_below = seen->margin_above = tally->new.error;
        seen->doubt = DOUBT_QUANTILE;
    } else if (seen->doubt) {
        bool is_chance = (tally->without_stalls - tally->floor) / divisor <= seen->old_value;
        amount least = tally->least / divisor;
        seen->margin_below = seen->adjusted - (is_chance ? fminl(least, seen->old_value) : least);
        seen->margin_above = tally->most / divisor - seen->adjusted;
    } else if (seen->quantity.statistic == MEDIAN && !seen->stands_out && !pair->ignores_noise) {
        *(growth > 0 ? &seen->margin_below : &seen->margin_above) =
            (growth > 0) != metric_is_better_high(seen->quantity.metric) ? fabsl(growth) : 0;
        seen->doubt = DOUBT_SPREAD;
    }
    if (is_from_trees(pair, &seen->quantity))
        seen->stands_out = growth > hypotl(seen->margin_below, seen->old_margin_above) ||
                           -growth > hypotl(seen->margin_above, seen->old_margin_below);
}

static void give(struct tally *tally, observer *on_observation, void *context) {
    const struct run_pair *pair = tally->pair;
    struct observation *seen = &tally->observation;
    seen->old_value = tally->old.value / divisor_of(tally, &tally->old);
    seen->value = tally->new.value / divisor_of(tally, &tally->new);
    seen->adjusted = tally->adjusted / divisor_of(tally, &tally->new);
    seen->is_new = pair->old && !tally->old_place_count;
    seen->is_gone = !tally->place_count;
    seen->is_saturated = tally->new.is_saturated;
    set_margins(tally);
    if (tally->old.is_saturated)
        seen->obstacle = "the sum passes 2^64";
    if (seen->quantity.statistic == MEAN && tally->new.runs == 0 && !seen->obstacle)
        seen->obstacle = "the span was never begun";
    if (is_from_trees(pair, &seen->quantity) && seen->quantity.metric != RUN_COUNT &&
        metric_info(seen->quantity.metric)->needs_spans && !pair->tree->table->has_spans)
        seen->obstacle = "the trace has no spans";
    if (seen->quantity.metric == METRIC_CPU &&
        (!sample_interval(tally, NEW_SIDE) || (pair->old && !sample_interval(tally, OLD_SIDE))))
        seen->obstacle = "it needs CPU samples; record with --cpu 1000";
    on_observation(context, seen);
}

static void observe_span(const struct run_pair *pair, const struct quantity *quantity,
                         uint32_t path, observer *on_observation, void *context) {
    struct tally tally = {.pair = pair, .observation.quantity = *quantity};
    if (is_from_trees(pair, quantity)) {
        // A span that only holds carried work has no instances to have a mean over.
        if (quantity->statistic == MEAN && !pair->tree->nodes.items[pair->tree_nodes[path]].count)
            return;
        add_new_node(&tally, pair->tree_nodes[path]);
        if (pair->old && !run_pair_is_new(pair, path))
            add_old_node(&tally, pair->old_tree_nodes[pair->old_nodes[path]]);
    } else if (add_instances(&tally, path)) {
        add_place(&tally, path);
    }
    if (tally.place_count)
        give(&tally, on_observation, context);
}

bool observe_path(const struct run_pair *pair, const struct quantity *quantity, const char *path,
                  observer *on_observation, void *context) {
    struct tally tally = {.pair = pair, .observation.quantity = *quantity};
    struct focus focus, old_focus = {0};
    struct error unused;
    bool exists = focus_find(pair->tree, path, &focus, &unused);
    if (pair->old_tree && is_from_trees(pair, quantity))
        focus_find(pair->old_tree, path, &old_focus, &unused);
    for (size_t i = 0; i < old_focus.roots.count; i++)
        add_old_node(&tally, old_focus.roots.items[i]);
    for (size_t i = 0; i < focus.roots.count; i++) {
        uint32_t place = pair->tree->nodes.items[focus.roots.items[i]].path;
        if (is_from_trees(pair, quantity))
            add_new_node(&tally, focus.roots.items[i]);
        else if (!run_pair_covers(pair, place))
            continue;
        else if (!statistic_is_sum(quantity->statistic))
            observe_span(pair, quantity, place, on_observation, context);
        else if (add_instances(&tally, place))
            add_place(&tally, place);
    }
    if (tally.place_count)
        give(&tally, on_observation, context);
    focus_release(&focus);
    focus_release(&old_focus);
    return exists;
}

static struct sum sum_of_function(const struct tally *tally, const struct diff_node *node,
                                  enum diff_side side) {
    const struct quantity *quantity = &tally->observation.quantity;
    const struct diff_costs *costs = &node->sides[side];
    uint64_t value = quantity->metric == RUN_COUNT
                         ? costs->count
                         : (quantity->is_self ? costs->self : costs->total)[quantity->metric];
    return (struct sum){.value = value,
                        .variance = widest_variance((double)value, sample_interval(tally, side)),
                        .is_saturated = value == SATURATED};
}

static void observe_functions(const struct run_pair *pair, const struct quantity *quantity,
                              observer *on_observation, void *context) {
    struct tree_diff functions;
    tree_diff_build_flat(&functions, pair->old_tree ?: pair->tree, pair->tree);
    for (size_t id = ROOT_NODE + 1; id < functions.nodes.count; id++) {
        const struct diff_node *node = &functions.nodes.items[id];
        struct tally tally = {.pair = pair,
                              .observation = {*quantity, .function = (char *)node->name},
                              .place_count = node->sides[NEW_SIDE].is_present,
                              .old_place_count = node->sides[OLD_SIDE].is_present};
        if (pair->old_tree)
            tally.old = sum_of_function(&tally, node, OLD_SIDE);
        tally.new = sum_of_function(&tally, node, NEW_SIDE);
        tally.adjusted = tally.new.value;
        give(&tally, on_observation, context);
    }
    tree_diff_release(&functions);
}

void observe_each(const struct run_pair *pair, const struct quantity *quantity,
                  observer *on_observation, void *context) {
    if (run_pair_is_by_stack(pair)) {
        observe_functions(pair, quantity, on_observation, context);
        return;
    }
    struct metric_list metrics = {0};
    ARRAY_PUSH(&metrics.ids, quantity->metric);
    for (uint32_t path = 1; path < pair->path_count; path++) {
        if (!run_pair_covers(pair, path))
            continue;
        if (quantity->metric == EVERY_METRIC)
            run_pair_list_metrics(pair, path, &metrics);
        for (size_t i = 0; i < metrics.ids.count; i++)
            observe_span(
                pair,
                &(struct quantity){metrics.ids.items[i], quantity->statistic, quantity->is_self},
                path, on_observation, context);
    }
    free(metrics.ids.items);
}

double observation_worsening(const struct observation *observation) {
    amount growth = observation->adjusted - observation->old_value;
    growth = metric_is_better_high(observation->quantity.metric) ? -growth : growth;
    return growth == 0 || isnan(growth)
               ? 0
               : (double)(observation->old_value != 0 ? growth / fabsl(observation->old_value)
                                                      : growth * INFINITY);
}
