// Recognizes the functions that only pass an allocation on, such as xmalloc: by their names or,
// where they have none, by what they do in the trace.
#ifndef ANALYZE_MODEL_NAMING_WRAPPERS_H
#define ANALYZE_MODEL_NAMING_WRAPPERS_H

#include "analyze/model/analysis.h"

// `short_name` is that of a `struct function`.
bool is_allocator_wrapper(const char *short_name);

struct wrappers;

struct wrappers *wrappers_create(struct analysis *analysis);
void wrappers_destroy(struct wrappers *wrappers);

// How many of the stack's innermost frames are wrappers, or unnamed code that works for one. Ask
// after a replay: the first unnamed function makes it study all of the catalog's stacks, once.
uint32_t wrapper_depth(struct wrappers *wrappers, uint32_t stack);
// The most that this can turn out to be. It may be asked during a replay.
uint32_t greatest_wrapper_depth(struct wrappers *wrappers, uint32_t stack);

#endif
