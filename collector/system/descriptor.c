#include "collector/system/descriptor.h"

#include <sys/resource.h>

// High, but below the point where the kernel's table of descriptors would double again.
enum { DESCRIPTOR_CEILING = 1024, DESCRIPTOR_HEADROOM = 16 };

int open_carefully(const char *path, int flags) {
    return (int)KERNEL(openat, AT_FDCWD, path,
                       flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0600);
}

static int move_high(int fd) {
    struct rlimit limit = {.rlim_cur = DESCRIPTOR_CEILING};
    KERNEL(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    long ceiling = limit.rlim_cur < DESCRIPTOR_CEILING ? (long)limit.rlim_cur : DESCRIPTOR_CEILING;
    long moved = KERNEL(fcntl, fd, F_DUPFD_CLOEXEC, ceiling - DESCRIPTOR_HEADROOM);
    if (moved < 0)
        moved = KERNEL(fcntl, fd, F_DUPFD_CLOEXEC, ceiling / 2);
    KERNEL(close, fd);
    return (int)moved;
}

// The call that the C library's fstat makes, which seccomp filters therefore expect.
static long read_status(int fd, struct stat *status) {
    *status = (struct stat){0};
    return KERNEL(newfstatat, fd, "", status, AT_EMPTY_PATH);
}

long descriptor_remember(struct descriptor *descriptor, int fd) {
    struct stat status;
    long result = read_status(fd, &status);
    descriptor->fd = fd;
    descriptor->device = status.st_dev;
    descriptor->inode = status.st_ino;
    return result;
}

long descriptor_adopt(struct descriptor *descriptor, int fd) {
    fd = fd < 0 ? fd : move_high(fd);
    long result = fd < 0 ? fd : descriptor_remember(descriptor, fd);
    if (result < 0 && fd >= 0)
        KERNEL(close, fd);
    return result;
}

static int same_file(const struct descriptor *descriptor, int fd, struct stat *status) {
    long result = descriptor->inode ? read_status(fd, status) : -EBADF;
    if (result < 0)
        return (int)result;
    bool same = status->st_dev == descriptor->device && status->st_ino == descriptor->inode;
    return same ? fd : -ESTALE;
}

int descriptor_check(const struct descriptor *descriptor, struct stat *status) {
    return same_file(descriptor, descriptor->fd, status);
}

int descriptor_open_again(const struct descriptor *descriptor, const char *path, int flags) {
    int fd = open_carefully(path, flags);
    if (fd < 0)
        return fd;
    struct stat status;
    int result = same_file(descriptor, fd, &status);
    if (result < 0)
        KERNEL(close, fd);
    return result;
}

int descriptor_get(struct descriptor *descriptor, const char *path, int flags,
                   struct stat *status) {
    int taken = descriptor->fd;
    if (same_file(descriptor, taken, status) >= 0)
        return taken;
    int fd = descriptor_open_again(descriptor, path, flags);
    if (fd < 0 || (fd = move_high(fd)) < 0)
        return fd;
    // Another thread may have been quicker. If it was given our old number, that is ours again.
    int expected = taken;
    if (!atomic_compare_exchange_strong(&descriptor->fd, &expected, fd) && expected != fd)
        KERNEL(close, fd);
    return descriptor_check(descriptor, status);
}

void descriptor_close(struct descriptor *descriptor) {
    struct stat status;
    if (descriptor_check(descriptor, &status) >= 0)
        KERNEL(close, descriptor->fd);
    descriptor->inode = 0;
}
