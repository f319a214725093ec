// The title and the user that a process has taken on, by which a server's workers are told apart.
// Makes system calls; takes no lock and does not allocate.
#ifndef COLLECTOR_READINGS_TITLE_H
#define COLLECTOR_READINGS_TITLE_H

#include <stdbool.h>

// `place` is the first argument, which a title overwrites. `original` is a copy that lasts.
void title_start(const char *place, const char *original);
// Writes them into the trace if they have changed; unless it is urgent, at most once a second. Call
// it aside.
void title_note(bool is_urgent);
// The trace no longer has them, since this is a forked child or a ring has moved on.
void title_forget(void);

#endif
