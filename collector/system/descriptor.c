#include "collector/system/descriptor.h"

#include "collector/system/descriptor_numbers.h"
#include "collector/system/host_memory.h"

#include <sched.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// Under a limit that we cannot get above, ours are high, but below the point where the kernel's
// table would double again. With no more than that, the host may well need them all.
enum { DESCRIPTOR_CEILING = 1024, DESCRIPTOR_HEADROOM = 16 };
enum { SPARE_STACK_BYTES = 16 << 10 };

static _Atomic bool host_has_threads;
static _Atomic bool paths_may_fail;

// The call that the C library's fstat makes, which seccomp filters therefore expect.
static long read_status(int fd, struct stat *status) {
    *status = (struct stat){0};
    return KERNEL(newfstatat, fd, "", status, AT_EMPTY_PATH);
}

struct file_identity file_identity_of(int fd) {
    struct stat status;
    read_status(fd, &status);
    return (struct file_identity){status.st_dev, status.st_ino};
}

long file_check(struct file_identity file, int fd, struct stat *status) {
    long result = file.inode ? read_status(fd, status) : -EBADF;
    if (result < 0)
        return result;
    return status->st_dev == file.device && status->st_ino == file.inode ? 0 : -ESTALE;
}

struct descriptor_use descriptor_take(long fd) {
    number_pin((int)fd);
    return (struct descriptor_use){(int)fd, .closes = true};
}

struct descriptor_use descriptor_open_at(int directory, const char *path, int flags) {
    numbers_begin_opening();
    struct descriptor_use use = descriptor_take(
        KERNEL(openat, directory, path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600));
    numbers_end_opening();
    return use;
}

struct descriptor_use descriptor_open(const char *path, int flags) {
    return descriptor_open_at(AT_FDCWD, path, flags | O_NOFOLLOW);
}

void descriptor_done(struct descriptor_use use) {
    if (use.fd >= 0 && use.closes)
        kernel_close(use.fd);
    number_unpin(use.fd);
}

bool read_small_file(const char *path, char *text, size_t capacity) {
    struct descriptor_use use = descriptor_open(path, O_RDONLY);
    size_t size = 0;
    // A long file of /proc comes a page at a time.
    for (long got = use.fd < 0 ? 0 : SMALLEST_PAGE_BYTES; got > SMALLEST_PAGE_BYTES / 2;) {
        got = KERNEL(read, use.fd, text + size, capacity - 1 - size);
        size += got > 0 ? (size_t)got : 0;
    }
    descriptor_done(use);
    text[size] = '\0';
    return size > 0;
}

// A descriptor above the limit works, takes none from the host, and cannot be replaced by it.
// Just above a low limit are numbers that the host has used before, or will when it raises that.
static long copy_above_limit(int fd, struct rlimit limit) {
    rlim_t room = MAX(limit.rlim_max, DESCRIPTOR_HEADROOM) - DESCRIPTOR_HEADROOM;
    rlim_t first = MAX(limit.rlim_cur, MIN(room, DESCRIPTOR_CEILING));
    struct rlimit raised = {first + DESCRIPTOR_HEADROOM, limit.rlim_max};
    raised.rlim_max = MAX(raised.rlim_max, raised.rlim_cur);
    if (host_has_threads || limit.rlim_cur > TRACKED_NUMBERS - DESCRIPTOR_HEADROOM ||
        KERNEL(prlimit64, 0, RLIMIT_NOFILE, &raised, NULL) < 0)
        return -EMFILE;
    long copy = KERNEL(fcntl, fd, F_DUPFD_CLOEXEC, first);
    KERNEL_SURELY(prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
    return copy;
}

// Where it is least in the host's way, or an error if it is better left closed.
static long copy_away(const struct descriptor *descriptor, int fd) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    KERNEL(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    long copy = copy_above_limit(fd, limit);
    if (copy >= 0 || (limit.rlim_cur <= DESCRIPTOR_CEILING && descriptor->path && !paths_may_fail))
        return copy;
    long ceiling = limit.rlim_cur < DESCRIPTOR_CEILING ? (long)limit.rlim_cur : DESCRIPTOR_CEILING;
    if (ceiling > 2 * DESCRIPTOR_HEADROOM)
        copy = KERNEL(fcntl, fd, F_DUPFD_CLOEXEC, ceiling - DESCRIPTOR_HEADROOM);
    return copy >= 0 ? copy : KERNEL(fcntl, fd, F_DUPFD_CLOEXEC, ceiling / 2 + 1);
}

long descriptor_keep_copy(struct descriptor *descriptor, int fd, int lost_fd) {
    if (!numbers_are_this_process())
        return -ESRCH;
    numbers_begin_opening();
    long copy = copy_away(descriptor, fd);
    // Another thread may have been quicker. If it was given our old number, that is ours again.
    if (copy >= 0 &&
        (atomic_compare_exchange_strong(&descriptor->fd, &lost_fd, (int)copy) || lost_fd == copy))
        number_set_owner((int)copy, descriptor);
    else if (copy >= 0)
        kernel_close((int)copy);
    numbers_end_opening();
    return copy < 0 ? copy : 0;
}

long descriptor_keep(struct descriptor *descriptor, struct descriptor_use use, const char *path,
                     int flags) {
    if (use.fd < 0)
        return use.fd;
    *descriptor = (struct descriptor){0, file_identity_of(use.fd), path, flags, 0};
    if (!descriptor->file.inode)
        return -EBADF;
    long result = descriptor_keep_copy(descriptor, use.fd, 0);
    return path ? 0 : result;
}

static struct descriptor_use use_if_open(struct descriptor *descriptor, int fd,
                                         struct stat *status) {
    if (!fd)
        return (struct descriptor_use){.fd = -EBADF};
    // The pin comes first: the host moves the descriptor, and then waits for pins.
    number_pin(fd);
    long result = descriptor->fd == fd ? 0 : -EAGAIN;
    if (result == 0 && status)
        result = file_check(descriptor->file, fd, status);
    if (result < 0)
        number_unpin(fd);
    return (struct descriptor_use){.fd = result < 0 ? (int)result : fd};
}

static struct descriptor_use open_checked(const struct descriptor *descriptor, int flags,
                                          struct stat *status) {
    struct descriptor_use use = descriptor_open(descriptor->path, flags);
    long result = use.fd < 0 ? use.fd : file_check(descriptor->file, use.fd, status);
    if (result == 0)
        return use;
    descriptor_done(use);
    return (struct descriptor_use){.fd = (int)result};
}

struct descriptor_use descriptor_open_again(const struct descriptor *descriptor, int flags) {
    struct stat status;
    return open_checked(descriptor, flags, &status);
}

struct descriptor_use descriptor_use(struct descriptor *descriptor, struct stat *status) {
    descriptor->ignored_closes = 0;
    int fd = 0;
    struct descriptor_use use;
    do {
        fd = descriptor->fd;
        use = use_if_open(descriptor, fd, status);
    } while (use.fd < 0 && descriptor->fd != fd);
    if (use.fd >= 0 || !descriptor->path)
        return use;
    use = open_checked(descriptor, descriptor->flags, status);
    if (use.fd >= 0)
        descriptor_keep_copy(descriptor, use.fd, fd);
    return use;
}

void descriptor_close(struct descriptor *descriptor) {
    struct stat status;
    struct descriptor_use use = use_if_open(descriptor, descriptor->fd, &status);
    descriptor->fd = 0;
    descriptor->path = NULL;
    use.closes = true;
    descriptor_done(use);
}

void descriptors_distrust_paths(void) {
    paths_may_fail = true;
}

void descriptor_hold_open(struct descriptor *descriptor) {
    struct stat status;
    descriptors_distrust_paths();
    descriptor_done(descriptor_use(descriptor, &status));
}

bool descriptor_lend(struct descriptor *descriptor, bool lent) {
    struct stat status;
    struct descriptor_use use = use_if_open(descriptor, descriptor->fd, &status);
    bool done = use.fd >= 0 && KERNEL(fcntl, use.fd, F_SETFD, lent ? 0 : FD_CLOEXEC) == 0;
    descriptor_done(use);
    return done;
}

struct descriptor_use descriptor_find_lent(bool (*is_it)(int fd, uint64_t clue), uint64_t clue) {
    for (int fd = STDERR_FILENO + 1; fd < TRACKED_NUMBERS; fd++) {
        // The host's own files are seldom opened like this.
        long flags = KERNEL(fcntl, fd, F_GETFL);
        if (flags >= 0 && (flags & O_ACCMODE) == O_RDWR && flags & O_NOFOLLOW && is_it(fd, clue)) {
            paths_may_fail = true;
            return descriptor_take(fd);
        }
    }
    return (struct descriptor_use){.fd = -EBADF};
}

void descriptors_note_threads(bool has_threads) {
    host_has_threads = has_threads;
}

struct spare_work {
    void (*work)(void *context);
    void *context;
};

static int work_in_child(void *context) {
    const struct spare_work *spare = context;
    KERNEL(close, 0); // the child's copy of it
    spare->work(spare->context);
    return 0;
}

void run_with_spare_descriptor(void (*work)(void *context), void *context) {
    _Alignas(16) char stack[SPARE_STACK_BYTES];
    int saved_errno = errno;
    // With no signal for its end, the host's calls of wait do not see it.
    int child = clone(work_in_child, stack + sizeof stack, CLONE_VM | CLONE_VFORK,
                      &(struct spare_work){work, context});
    errno = saved_errno;
    if (child > 0)
        KERNEL_SURELY(wait4, child, NULL, __WCLONE);
}
