// Records tasks. The recorder keeps nothing about one: the analyzer pairs the events up by the
// task's number, and finds what does not fit. Keeps errno; takes no lock.
#ifndef COLLECTOR_TASK_EVENTS_H
#define COLLECTOR_TASK_EVENTS_H

#include <stdint.h>

// TASK_ROOT if nothing is being recorded. The other calls then ignore it.
uint64_t record_task_open(const char *name, uint64_t parent);
// For a caller that has nowhere to keep a number. The task is `key | KEYED_TASK`, which no other
// open task of the process may be.
uint64_t record_task_open_as(uint64_t key, const char *name, uint64_t parent);
void record_task_enter(uint64_t task);
void record_task_leave(uint64_t task);
void record_task_close(uint64_t task);
void record_task_label(uint64_t task, const char *text);

#endif
