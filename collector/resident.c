#include "collector/resident.h"

#include "collector/system/descriptor.h"
#include "collector/system/pages.h"
#include "collector/system/text.h"

#include <sys/auxv.h>

// The interval is this share of the process's age, so that short and long runs both get a curve.
enum { AGE_SHARE = 128, MIN_INTERVAL_TICKS = 2 << 20, MAX_INTERVAL_TICKS = 256 << 20 };

static struct descriptor statm;
static _Atomic uint64_t due_ticks;
static uint64_t first_ticks;
static _Atomic bool sampling;
static bool unavailable;

static int open_statm(void) {
    struct stat status;
    int fd = descriptor_check(&statm, &status);
    if (fd >= 0)
        return fd;
    // After vfork, the descriptor and "self" would both be the child's.
    if (KERNEL(getpid) != process.pid)
        return -ESRCH;
    unavailable = descriptor_adopt(&statm, open_carefully("/proc/self/statm", O_RDONLY)) < 0;
    return unavailable ? -ENOENT : statm.fd;
}

static bool read_pages(uint64_t *resident, uint64_t *file_backed) {
    char line[128] = "";
    int fd = open_statm();
    if (fd < 0 || KERNEL(pread64, fd, line, sizeof line - 1, 0) <= 0)
        return false;
    const char *cursor = line + strcspn(line, " ");
    return *cursor++ && text_take_number(&cursor, 10, resident) && *cursor++ &&
           text_take_number(&cursor, 10, file_backed) && *resident > 0;
}

void resident_record(struct stream *stream) {
    if (unavailable)
        return;
    uint64_t resident = 0;
    uint64_t file_backed = 0;
    uint64_t mask = signals_block();
    if (!atomic_exchange(&sampling, true)) {
        uint64_t now_ticks = read_quick_ticks();
        first_ticks = first_ticks ? first_ticks : now_ticks;
        uint64_t interval = MIN_INTERVAL_TICKS + (now_ticks - first_ticks) / AGE_SHARE;
        due_ticks = now_ticks + (interval < MAX_INTERVAL_TICKS ? interval : MAX_INTERVAL_TICKS);
        bool known = read_pages(&resident, &file_backed);
        sampling = false;
        uint64_t page_bytes = getauxval(AT_PAGESZ);
        // It tells a program that computes without allocating from one that waits.
        uint64_t cpu_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        if (known)
            STREAM_RECORD(stream, RECORD_RESIDENT, resident * page_bytes, file_backed * page_bytes,
                          pages_touched_bytes(), cpu_ns);
    }
    signals_restore(mask);
}

void resident_record_if_due(struct stream *stream) {
    if (stream->writer.ticks >= due_ticks && process.exit_phase == NOT_EXITING)
        resident_record(stream);
}

void resident_after_fork(void) {
    descriptor_close(&statm);
    due_ticks = first_ticks = 0;
    sampling = false;
}
