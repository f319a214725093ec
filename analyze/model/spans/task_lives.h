// Tasks on a time axis, each from its open to its close, with the times in which it waited. Memory
// is bounded: past the limit only the longest stay, and short waits count as running.
#ifndef ANALYZE_MODEL_SPANS_TASK_LIVES_H
#define ANALYZE_MODEL_SPANS_TASK_LIVES_H

#include "analyze/model/spans/span_events.h"

// No thread was in the task.
struct task_wait {
    uint64_t start_ns;
    uint64_t end_ns;
};

typedef ARRAY(struct task_wait) task_waits;

struct task_life {
    struct span_event event; // a merged one lasts from its first task's open to its last's close
    uint64_t time_ns;        // its total
    task_waits waits;        // in order of time; none if it is merged
};

// Set the first three fields; the rest starts as zero.
struct task_lives {
    size_t limit;      // of single tasks
    size_t most_waits; // of all those together
    bool merges_rest;  // the others become one for each path and thread; else they are only counted

    ARRAY(struct task_life) lives; // once finished, in order of start
    uint64_t task_count;
    uint64_t shortest_wait_ns; // not 0 if shorter ones were left out

    ARRAY(struct open_task) open; // the rest is private; by slot
    ARRAY(struct task_life) merged;
    struct id_map merged_indexes, counter_indexes;
    size_t wait_count;
};

struct model task_lives_model(struct task_lives *tasks);
void task_lives_release(struct task_lives *tasks);

#endif
