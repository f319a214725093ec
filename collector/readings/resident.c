#include "collector/readings/resident.h"

#include "collector/readings/title.h"
#include "collector/system/aside.h"
#include "collector/system/descriptor.h"
#include "collector/system/pages.h"
#include "collector/system/spare_memory.h"
#include "collector/system/text.h"

#include <sys/auxv.h>

#define STATM_PATH "/proc/self/statm"

// The interval is this share of the process's age, so that short and long runs both get a curve.
enum { AGE_SHARE = 128, MIN_INTERVAL_TICKS = 2 << 20, MAX_INTERVAL_TICKS = 256 << 20 };

static struct descriptor statm;
static _Atomic uint64_t due_ticks;
static uint64_t first_ticks;
static _Atomic bool sampling;
static bool unavailable;

static struct descriptor_use use_statm(void) {
    struct stat status;
    struct descriptor_use use = descriptor_use(&statm, &status);
    // After vfork, the descriptor and "self" would both be the child's.
    if (use.fd >= 0 || kernel_pid() != process.pid)
        return use;
    use = descriptor_open(STATM_PATH, O_RDONLY);
    unavailable = use.fd < 0 && use.fd != -EMFILE;
    descriptor_keep(&statm, use, STATM_PATH, O_RDONLY);
    return use;
}

bool resident_read(struct process_size *size) {
    char line[128] = "";
    struct descriptor_use use = use_statm();
    if (use.fd >= 0)
        KERNEL(pread64, use.fd, line, sizeof line - 1, 0);
    descriptor_done(use);
    const char *cursor = line;
    uint64_t *fields[] = {&size->mapped_bytes, &size->resident_bytes, &size->file_backed_bytes};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        if (!text_take_number(&cursor, 10, fields[i]) || !*cursor++)
            return false;
        *fields[i] *= getauxval(AT_PAGESZ);
    }
    return size->resident_bytes > 0;
}

void resident_record(struct stream *stream) {
    if (unavailable || atomic_exchange(&sampling, true))
        return;
    uint64_t now_ticks = read_quick_ticks();
    first_ticks = first_ticks ? first_ticks : now_ticks;
    uint64_t interval = MIN_INTERVAL_TICKS + (now_ticks - first_ticks) / AGE_SHARE;
    due_ticks = now_ticks + (interval < MAX_INTERVAL_TICKS ? interval : MAX_INTERVAL_TICKS);
    struct process_size size;
    bool known = resident_read(&size);
    sampling = false;
    if (!known)
        return;
    uint64_t others_bytes = size.file_backed_bytes + pages_touched_bytes();
    spare_memory_note_resident(
        size.resident_bytes > others_bytes ? size.resident_bytes - others_bytes : 0);
    // CPU time tells a program that computes without allocating from one that waits.
    STREAM_RECORD(stream, RECORD_RESIDENT, size.resident_bytes, size.file_backed_bytes,
                  pages_touched_bytes(), read_clock_ns(&process.clock, CLOCK_PROCESS_CPUTIME_ID));
}

static void record_aside(void *stream) {
    resident_record(stream);
    title_note(false);
}

void resident_record_if_due(struct stream *stream) {
    if (stream->writer.ticks >= due_ticks && !unavailable && process.exit_phase == NOT_EXITING)
        run_aside(record_aside, stream);
}

void resident_after_fork(void) {
    descriptor_close(&statm);
    due_ticks = first_ticks = 0;
    sampling = false;
}
