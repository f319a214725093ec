// Records spans and what hangs on them. Keeps errno; takes no lock.
#ifndef COLLECTOR_SPAN_EVENTS_H
#define COLLECTOR_SPAN_EVENTS_H

#include "collector/recorder.h"

void record_span_begin(const char *name);
void record_span_end(void);
// The same, for a caller that holds the recorder.
void write_span_begin(struct recorder *recorder, const struct name *name);
void write_span_end(struct recorder *recorder);

void record_label(const char *text);
void record_mark(const char *name);
void record_count(const char *name, int64_t delta);

uint64_t record_handle(void);
void record_enter(uint64_t handle);
void record_exit(void);

void record_pause(void);
void record_resume(void);

#endif
