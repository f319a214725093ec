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

struct model {
    struct listener listener;
    void (*finish)(void *context); // gets the listener's context; may be NULL
};

typedef ARRAY(struct model) model_list;

// The same model, of the processes with one pid alone; 0 is all. So one pass can fill a model of
// the whole trace and one of each process.
static inline struct model of_pid(struct model model, uint32_t pid) {
    model.listener.pid = pid;
    return model;
}

// In place of a model that is not needed this time.
#define NO_MODEL ((struct model){.finish = NULL})

static inline bool is_model(struct model model) {
    return model.listener.context != NULL;
}

#endif
