// A system call without the C library, whose wrappers set errno, are cancellation points and can be
// replaced by the host. Failure is a negative error number.
#ifndef SCANNER_KERNEL_CALL_H
#define SCANNER_KERNEL_CALL_H

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

long kernel_call(long number, long a, long b, long c, long d, long e, long f);

#define KERNEL_(number, a, b, c, d, e, f, ...)                                                     \
    kernel_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
// KERNEL(close, fd)
#define KERNEL(name, ...) KERNEL_(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

#endif
