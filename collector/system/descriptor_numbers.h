// Which descriptor numbers are the recorder's, so that the host's close and dup2 cannot slip its
// own file under one of our writes. Makes system calls. Each side waits only while the other is in
// the middle of a call that concerns it, and never for long.
#ifndef COLLECTOR_SYSTEM_DESCRIPTOR_NUMBERS_H
#define COLLECTOR_SYSTEM_DESCRIPTOR_NUMBERS_H

#include "collector/system/descriptor.h"

// Higher numbers are checked before each use, but not guarded.
enum { TRACKED_NUMBERS = 4096 + 16 };

// At the start, and in a forked child.
void numbers_start(long pid);
// False after vfork, where the memory is this process's but the descriptors are not.
bool numbers_are_this_process(void);

// The recorder's side. A number that it gets between the first two calls is pinned or given an
// owner there.
void numbers_begin_opening(void);
void numbers_end_opening(void);
void number_pin(int fd);
void number_unpin(int fd);
void number_set_owner(int fd, struct descriptor *owner);
// Gives the descriptor a copy of `fd` in place of the number that it is losing.
long descriptor_keep_copy(struct descriptor *descriptor, int fd, int lost_fd);

// The host's side: these two stand around its real call, and the others between them.
void numbers_begin_host_call(void);
void numbers_end_host_call(void);
// Whether the number is ours, and the host's close is to leave it open.
bool number_survives_close(int fd);
// The lowest such number in a range that the host closes, or -1.
int numbers_first_survivor(unsigned first, unsigned last);
// Moves our file, if it is there, so that the host can put its own at this number.
void number_vacate(int fd);

#endif
