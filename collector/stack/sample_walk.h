// The call stack of a thread that a signal has interrupted, without the recorder's own frames.
// Takes no lock. Call it aside.
#ifndef COLLECTOR_STACK_SAMPLE_WALK_H
#define COLLECTOR_STACK_SAMPLE_WALK_H

#include "collector/stack/capture.h"

void sample_walk_start(void);
uint32_t capture_interrupted(struct stack_capture *capture, struct stream *stream,
                             const struct walk_registers *registers);

// The same in two steps, of which the first needs no recorder.
void walk_interrupted(const struct walk_registers *registers, struct own_stack *own,
                      struct module_table *modules, struct call_addresses *calls);
uint32_t intern_calls(struct stack_capture *capture, struct stream *stream,
                      const struct call_addresses *calls);

#endif
