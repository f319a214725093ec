// The calls that close and replace descriptors. A daemon's sweep passes over ours, since it may not
// be able to open the trace again.
#include "collector/system/descriptor_numbers.h"
#include "preload/guards.h"
#include "preload/linking/next.h"

#include <limits.h>
#include <unistd.h>

// Older headers lack them, and then their hooks are withdrawn.
// NOLINTBEGIN(readability-redundant-declaration)
EXPORT int close_range(unsigned first, unsigned last, int flags);
EXPORT void closefrom(int first);
// NOLINTEND(readability-redundant-declaration)

EXPORT int close(int fd) {
    return guarded_close(fd, NEXT(close));
}

int close_range(unsigned first, unsigned last, int flags) {
    return guarded_close_range(first, last, flags, NEXT(close_range));
}

// Like closefrom itself, this must work on kernels without close_range.
static int close_between_ours(unsigned first, unsigned last, int flags) {
    if (last == UINT_MAX)
        NEXT(closefrom)((int)first);
    else if (KERNEL(close_range, first, last, flags) < 0)
        for (unsigned fd = first; fd <= last; fd++)
            KERNEL(close, fd);
    return 0;
}

void closefrom(int first) {
    guarded_close_range(first > 0 ? (unsigned)first : 0, UINT_MAX, 0, close_between_ours);
}

EXPORT int dup2(int fd, int new_fd) {
    guard_begin_replacing(new_fd);
    int result = NEXT(dup2)(fd, new_fd);
    guard_end_replacing();
    return result;
}

EXPORT int dup3(int fd, int new_fd, int flags) {
    guard_begin_replacing(new_fd);
    int result = NEXT(dup3)(fd, new_fd, flags);
    guard_end_replacing();
    return result;
}
