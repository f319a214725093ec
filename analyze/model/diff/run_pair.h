// A run beside an earlier one, with their spans and metrics matched and the machine's part in the
// difference estimated. `check` has no earlier one.
#ifndef ANALYZE_MODEL_DIFF_RUN_PAIR_H
#define ANALYZE_MODEL_DIFF_RUN_PAIR_H

#include "analyze/model/diff/machine.h"
#include "analyze/model/stats/selection.h"
#include "analyze/model/stats/snapshot.h"

struct metric_list {
    ARRAY(uint32_t) ids;
};

// Set the first group, which is borrowed, and leave the rest zero.
struct run_pair {
    const struct analysis *analysis;
    const struct span_stats *stats;
    const struct cost_tree *tree; // of spans or of functions; `stats` has it only to find paths
    const struct selection *selection; // in `stats`, where totals are sums over instances
    const struct snapshot *old;        // or NULL
    const struct cost_tree *old_tree;  // in `diff`; `old` was then taken from its trace
    double drift;                      // by how much the machine's speed may differ, as a share
    bool ignores_noise;

    size_t path_count;
    uint32_t *old_nodes;        // by path: its node in `old`, or NO_ID
    ARRAY(uint32_t) gone;       // nodes of `old`
    uint32_t *tree_nodes;       // by path, or NO_ID
    uint32_t *old_tree_nodes;   // by node of `old`
    ARRAY(uint32_t) keys;       // by metric: 0 if it is not compared, else 1 plus its key in `old`
    uint32_t *metrics_of_keys;  // the reverse, or NO_ID
    struct machine machines[3]; // for time, CPU time and cycles
};

void run_pair_match(struct run_pair *pair);
void run_pair_release(struct run_pair *pair);

static inline bool run_pair_is_by_stack(const struct run_pair *pair) {
    return !pair->selection && pair->tree->kind == BY_STACK;
}

// Whether the new run has the path, and the user chose it.
bool run_pair_covers(const struct run_pair *pair, uint32_t path);
bool run_pair_is_new(const struct run_pair *pair, uint32_t path);
// Whether both runs have a distribution of the metric, in any span.
bool run_pair_compares(const struct run_pair *pair, uint32_t metric);
// Replaces the list with those that the span has in either run, in order.
void run_pair_list_metrics(const struct run_pair *pair, uint32_t path, struct metric_list *list);

// Each is false if that run has none. A span that never used a counter has a 0 for each instance.
bool run_pair_old_summary(const struct run_pair *pair, uint32_t path, uint32_t metric,
                          struct summary *summary);
bool run_pair_new_summary(const struct run_pair *pair, uint32_t path, uint32_t metric,
                          struct summary *summary);
// The old run's number of instances.
double run_pair_old_samples(const struct run_pair *pair, uint32_t path);

// NULL if the metric does not follow the machine's speed, or there is no old run.
const struct machine *run_pair_machine(const struct run_pair *pair, uint32_t metric);
// 0 if the metric is exact.
uint64_t run_pair_sample_interval(const struct run_pair *pair, uint32_t metric);
// Whether the change in the median stands out from the noise.
bool run_pair_stands_out(const struct run_pair *pair, uint32_t metric, const struct summary *old,
                         const struct summary *new);

#endif
