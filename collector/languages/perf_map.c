#include "collector/languages/perf_map.h"

#include "collector/file/chunk_packer.h"
#include "collector/file/restatement.h"
#include "collector/languages/known_code.h"
#include "collector/state/process_state.h"
#include "collector/system/aside.h"
#include "collector/system/text.h"

#include <fcntl.h>

enum { PIECE_BYTES = 32 << 10, TAIL_BYTES = 64, CHECK_BITS = 24, POSITION_BITS = 64 - CHECK_BITS };
// About a third of a millisecond, so that looking costs under 1% of a thread.
enum { LOOK_TICKS = 1 << 20 };

#define MAX_MAP_BYTES (UINT64_C(1) << MAP_OFFSET_BITS)

// The position that was copied up to, and below it a check of the bytes just before. Threads may
// copy the same lines at once; a reader drops the repeats.
static _Atomic uint64_t progress;
static _Atomic uint64_t copied_mtime_ns;
static _Atomic uint32_t refusal;
static struct clock_source file_clock;
static uint64_t start_ns;
static _Atomic uint64_t fork_ns;

// The clock that the kernel stamps files with.
static uint64_t file_time_ns(void) {
    return read_clock_ns(&file_clock, CLOCK_REALTIME_COARSE);
}

void perf_map_start(int (*get_time)(clockid_t clock, struct timespec *now)) {
    file_clock.get_time = get_time;
    start_ns = process.was_loaded_late ? 0 : file_time_ns();
}

static uint64_t offset_of(uint64_t position) {
    return position % MAX_MAP_BYTES;
}

static void refuse(enum map_refusal reason) {
    if (atomic_exchange(&refusal, reason) != reason)
        state_notice(NOTICE_PERF_MAP_REFUSED, reason);
}

// A hard link could make us copy a secret into a trace that is then passed on.
static enum map_refusal find_fault(const struct stat *status) {
    if (!S_ISREG(status->st_mode) || status->st_nlink > 1)
        return MAP_NOT_A_PLAIN_FILE;
    if (status->st_uid != 0 && status->st_uid != KERNEL(geteuid))
        return MAP_OF_ANOTHER_USER;
    if (status->st_mode & S_IWOTH)
        return MAP_WRITABLE_BY_ALL;
    return (uint64_t)status->st_size >= MAX_MAP_BYTES ? MAP_TOO_LARGE : 0;
}

static uint64_t mtime_ns(const struct stat *status) {
    return (uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status->st_mtim.tv_nsec;
}

static bool has_changed(const struct stat *status) {
    return (uint64_t)status->st_size != offset_of(progress >> CHECK_BITS) ||
           mtime_ns(status) != copied_mtime_ns;
}

static bool is_acceptable(const struct stat *status) {
    // An earlier process with our pid has left it.
    if (mtime_ns(status) < start_ns)
        return false;
    enum map_refusal fault = find_fault(status);
    if (fault)
        refuse(fault);
    return !fault;
}

// Of the file as it now is, if it was copied up to `position`.
static uint64_t progress_at(int fd, uint64_t position) {
    char tail[TAIL_BYTES];
    uint64_t size_bytes = offset_of(position) < TAIL_BYTES ? offset_of(position) : TAIL_BYTES;
    long got =
        size_bytes ? KERNEL(pread64, fd, tail, size_bytes, offset_of(position) - size_bytes) : 0;
    uint32_t check = got > 0 ? check_more(CHECK_SEED, tail, (size_t)got) : 0;
    return position << CHECK_BITS | check >> (32 - CHECK_BITS);
}

// Whatever is not a map's line becomes empty lines, which keeps the positions of the others.
static void sift_lines(char *text, size_t size_bytes, bool replaces) {
    for (char *at = text, *end; (end = memchr(at, '\n', size_bytes - (size_t)(at - text)));
         at = end + 1) {
        struct map_line line;
        if (!map_parse_line(at, end, &line))
            memset(at, '\n', (size_t)(end - at));
        else if (replaces)
            known_code_replace((struct address_range){line.start, line.size_bytes});
    }
}

// Returns the bytes that it has dealt with: whole lines, or a piece of one that is too long.
static size_t copy_piece(int fd, uint64_t position, bool is_news) {
    char text[PIECE_BYTES];
    long got = KERNEL(pread64, fd, text, sizeof text, offset_of(position));
    const char *last = got > 0 ? memrchr(text, '\n', (size_t)got) : NULL;
    size_t size_bytes = last ? (size_t)(last + 1 - text) : got == sizeof text ? sizeof text : 0;
    if (offset_of(position) + size_bytes >= MAX_MAP_BYTES)
        return 0;
    if (!last)
        return size_bytes;
    // The JVM's map lists all code each time, not what is new.
    sift_lines(text, size_bytes, is_news && !runtimes.jvm);
    int error = pack_and_append(&(struct entry){ENTRY_PERF_MAP, ENTRY_NUMBERS(position)},
                                &(struct iovec){text, size_bytes}, 1);
    if (error)
        refuse(error == EFBIG ? MAP_TOO_LARGE : MAP_UNREADABLE);
    return error ? 0 : size_bytes;
}

static void copy_news(int fd, const struct stat *status) {
    uint64_t known = progress;
    uint64_t position = known >> CHECK_BITS;
    if (progress_at(fd, position) != known)
        position += MAX_MAP_BYTES - offset_of(position); // it was written anew
    if (position >> POSITION_BITS) {
        refuse(MAP_TOO_LARGE);
        return;
    }
    for (size_t step = 1; step && offset_of(position) < (uint64_t)status->st_size; position += step)
        step = copy_piece(fd, position, true);
    uint64_t reached = progress_at(fd, position);
    while (known < reached && !atomic_compare_exchange_weak(&progress, &known, reached)) {
    }
    copied_mtime_ns = mtime_ns(status);
}

// A larger map would crowd the events out of the ring.
static void copy_again(int fd, const struct stat *status) {
    (void)status;
    uint64_t known = progress, end = known >> CHECK_BITS;
    if (offset_of(end) > trace_file_ring()->segment_bytes)
        return trace_file_notice(NOTICE_PERF_MAP_REFUSED, MAP_TOO_LARGE_FOR_RING);
    uint64_t position = progress_at(fd, end) == known ? end - offset_of(end) : end;
    for (size_t step = 1; step && position < end; position += step)
        step = copy_piece(fd, position, false);
}

static void read_map(void (*copy)(int fd, const struct stat *status)) {
    char path[32];
    struct text text = text_in(path, sizeof path);
    text_add(&text, "/tmp/perf-");
    text_add_number(&text, process.pid, 10);
    text_add(&text, ".map");
    struct stat status = {0};
    if (!process.recording || refusal == MAP_TOO_LARGE ||
        KERNEL(newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        (copy == copy_news && !has_changed(&status)) || !is_acceptable(&status))
        return;
    struct descriptor_use use = descriptor_open(path, O_RDONLY);
    // Again, since the name may have been given to another file meanwhile.
    if (use.fd < 0 || KERNEL(newfstatat, use.fd, "", &status, AT_EMPTY_PATH) < 0)
        refuse(MAP_UNREADABLE);
    else if (is_acceptable(&status))
        copy(use.fd, &status);
    descriptor_done(use);
}

uint64_t perf_map_catch_up(void) {
    read_map(copy_news);
    return progress >> CHECK_BITS;
}

void perf_map_restate(void) {
    read_map(copy_again);
}

static void catch_up(void *unused) {
    (void)unused;
    perf_map_catch_up();
}

void perf_map_look_if_due(uint64_t ticks) {
    static _Atomic uint64_t look_ticks;
    uint64_t last = look_ticks;
    if (!runtimes.jvm && (int64_t)(ticks - last) >= LOOK_TICKS &&
        atomic_compare_exchange_strong(&look_ticks, &last, ticks))
        run_aside(catch_up, NULL);
}

// The child inherits the code, and its names are looked up in the parent's map.
void perf_map_before_fork(void) {
    if (runtimes.has_generated_code && gate.epoch)
        run_aside(catch_up, NULL);
    if (file_clock.get_time)
        fork_ns = file_time_ns();
}

void perf_map_after_fork(void) {
    progress = 0;
    refusal = 0;
    start_ns = fork_ns > start_ns ? fork_ns : start_ns;
}
