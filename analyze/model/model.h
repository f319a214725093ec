// The shape of every model: it listens to a replay, and is finished when the replay has ended. A
// command names the models that it needs, and one pass over the trace fills them all:
//
//   struct cost_table table = {0};
//   struct leaks *leaks = leaks_create(analysis, blame, NULL);
//   if (BUILD_MODELS(analysis, error, cost_table_model(&table), LEAK_MODELS(leaks)))
//       print(&table, leaks);
//
// A model keeps its state behind its context, and prints nothing. Its owner releases it, whether
// or not it was finished.
#ifndef ANALYZE_MODEL_MODEL_H
#define ANALYZE_MODEL_MODEL_H

#include "analyze/replay/listener.h"
#include "analyze/replay/shards.h"

struct analysis;
typedef struct model_list model_list;

// How a shard of the trace (replay/shards.h) fits into the whole.
struct shard_place {
    struct catalog_mapping ids;
    const uint8_t *roles;
    bool has_peak; // of the heap, among the shards so far
};

struct model {
    struct listener listener;
    void (*finish)(void *context); // gets the listener's context, as do the next; may be NULL

    // If all models of a pass have these two, a trace of many processes is replayed in parallel.
    // The first adds empty models for a shard, and returns their state. The second takes that in,
    // in place of finishing it, and releases it. Different models are merged at the same time.
    void *(*split)(void *context, struct analysis *shard, model_list *models);
    void (*merge)(void *context, void *shard, const struct shard_place *place);
    bool is_split_by_owner;
};

struct model_list {
    struct model *items;
    size_t count, capacity;
};

// The same model, of the processes with one pid alone; 0 is all. So one pass can fill a model of
// the whole trace and one of each process.
static inline struct model of_pid(struct model model, uint32_t pid) {
    model.listener.pid = pid;
    return model;
}

// For a model that another one of the pass splits and merges.
static inline struct model split_with_owner(struct model model) {
    model.is_split_by_owner = true;
    return model;
}

// In place of a model that is not needed this time.
#define NO_MODEL ((struct model){.finish = NULL})

static inline bool is_model(struct model model) {
    return model.listener.context != NULL;
}

#endif
