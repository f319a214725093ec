// What the recorder must do around a call of the host that could pull a stack page or a descriptor
// from under it. Both the C library's functions and its `syscall` come through here.
#ifndef PRELOAD_GUARDS_H
#define PRELOAD_GUARDS_H

#include "collector/system/compiler.h"

// Whether the range lies inside a file that the recorder cannot do without. Some programs unmap
// what they find in /proc/self/maps; they are refused, as for sealed memory.
bool guard_refuses_unmapping(const void *start, size_t size);

// Before the real call.
void guard_unmapping(const void *start, size_t size);
void guard_mapping(const void *start, size_t size, int flags);
void guard_protection(const void *start, size_t size, int protection);
void guard_advice(const void *start, size_t size, int advice);

// These make the real call, and leave our descriptors open.
int guarded_close(int fd, int (*real_close)(int fd));
int guarded_close_range(unsigned first, unsigned last, int flags,
                        int (*real_close_range)(unsigned first, unsigned last, int flags));

// Around a call that puts a file at this number.
void guard_begin_replacing(int fd);
void guard_end_replacing(void);

#endif
