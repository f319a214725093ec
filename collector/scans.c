#include "collector/scans.h"

#include "collector/file/chunk_packer.h"
#include "collector/readings/resident.h"
#include "collector/recorder.h"
#include "collector/scanning/caller.h"
#include "collector/scanning/runner.h"
#include "collector/system/aside.h"
#include "collector/system/range_list.h"

#include <sys/prctl.h>

// The limits of SPANTRACE_SCAN=auto. docs/reference/scans.md states them.
enum {
    MAX_AUTO_BYTES = 1 << 30,
    // A pointer costs about as much of the trace as an event, and less time. So a build, whose
    // processes are descendants, keeps the order of its size.
    FIRSTS_FREE_POINTERS = 1000000,
    DESCENDANTS_FREE_POINTERS = 1000,
    POINTERS_PER_EVENT = 2,
    // The scan before the destructors decides no verdict, and should cost under 1% of the run.
    EARLY_FREE_BYTES = 8 << 20,
    EARLY_BYTES_PER_SECOND = 4 << 20,
};

enum {
    WAIT_US = 1000,
    // The C library's frames above a thread's destructors, which are dead as well.
    THREAD_START_FRAMES_BYTES = 512,
};

static struct range_list allocator_ranges LARGE;
static _Atomic uintptr_t ended_threads[ENDED_THREAD_SLOTS] LARGE;
static _Atomic bool is_scanning, has_scanned_early, has_own_filter;
static _Atomic unsigned long programs_ptracer;
static uint64_t start_ns;

void scans_start(void) {
    is_scanning = has_scanned_early = false;
    programs_ptracer = 0;
    start_ns = read_machine_ns(&process.clock);
    struct scan_facts *facts = &scan_facts;
    facts->own_address = (uintptr_t)facts;
    facts->process_key = process.key;
    facts->trace_id = trace_file_id();
    facts->trace_path = (uintptr_t)trace_file_path();
    facts->max_trace_bytes = process.settings.max_size_bytes;
    facts->recording_flag = (uintptr_t)&process.recording;
    facts->epoch = (uintptr_t)&gate.epoch;
    facts->library_start = process.own_code.start;
    facts->library_end = process.own_code.start + process.own_code.size;
    facts->tracer_ranges = (uintptr_t)pages_list();
    facts->allocator_ranges = (uintptr_t)&allocator_ranges;
    facts->realloc_mark_offset =
        (uintptr_t)&this_thread.realloc_depth - (uintptr_t)__builtin_thread_pointer();
    facts->ended_threads = (uintptr_t)ended_threads;
    facts->has_cpu_samples = process.settings.cpu_hz != 0;
}

void scans_note_thread_end(const void *frame) {
    uintptr_t pointer = (uintptr_t)__builtin_thread_pointer();
    uintptr_t data_start = (uintptr_t)frame + THREAD_START_FRAMES_BYTES;
    if (data_start >= pointer || kernel_tid() == process.pid)
        return;
    scan_facts.thread_data_bytes = pointer - data_start; // the same for every thread
    ended_threads[hash_pair(pointer, 0) % ENDED_THREAD_SLOTS] = pointer;
}

void scans_note_allocator_mapping(struct address_range range) {
    range_list_add(&allocator_ranges, range);
}

void scans_note_unmapping(struct address_range range) {
    range_list_remove(&allocator_ranges, range);
}

bool program_has_own_filter(void) {
    return has_own_filter;
}

void scans_note_filter(void) {
    has_own_filter = true;
}

void scans_note_ptracer(unsigned long ptracer) {
    programs_ptracer = ptracer;
}

struct self_scan {
    enum scan_occasion occasion;
    const void *exit_function;
    struct walk_registers registers;
};

static uint64_t written_bytes(void) {
    struct process_size size = {0};
    resident_read(&size);
    return size.resident_bytes - size.file_backed_bytes;
}

// Sets the request's limits. Returns SCAN_WHOLE if it is to be made.
static enum scan_outcome apply_limits(struct scan_request *request, uint64_t *size_bytes) {
    request->max_bytes = request->max_pointers = UINT64_MAX;
    if (request->occasion == SCAN_BY_CALL || process.settings.scan == SCAN_ALL)
        return SCAN_WHOLE;
    if (process.settings.scan == SCAN_OFF)
        return SCAN_TURNED_OFF;
    if (has_own_filter)
        return SCAN_IN_SANDBOX;
    request->max_bytes = MAX_AUTO_BYTES;
    *size_bytes = written_bytes();
    uint64_t pointers = POINTERS_PER_EVENT * chunk_packer_event_count();
    if (request->occasion == SCAN_BEFORE_DESTRUCTORS) {
        uint64_t run_s = (read_machine_ns(&process.clock) - start_ns) / NS_PER_SECOND;
        if (*size_bytes > EARLY_FREE_BYTES + run_s * EARLY_BYTES_PER_SECOND)
            return SCAN_TOO_LARGE;
        pointers /= 4;
    }
    pointers +=
        trace_file_first_pid() == process.pid ? FIRSTS_FREE_POINTERS : DESCENDANTS_FREE_POINTERS;
    if (pointers < *size_bytes / SCAN_WORD_BYTES) // or they need not be counted first
        request->max_pointers = pointers;
    return *size_bytes > MAX_AUTO_BYTES ? SCAN_TOO_LARGE : SCAN_WHOLE;
}

static void scan_aside(void *context) {
    const struct self_scan *self = context;
    struct scan_request request = {.facts_address = (uintptr_t)&scan_facts,
                                   .process_key = process.key,
                                   .occasion = self->occasion,
                                   .clock = process.clock};
    uint64_t size_bytes = 0;
    enum scan_outcome outcome = apply_limits(&request, &size_bytes);
    if (outcome == SCAN_WHOLE) {
        struct scan_caller caller = find_caller(&self->registers, self->exit_function);
        request.caller = &caller;
        request.is_under_filter = KERNEL(prctl, PR_GET_SECCOMP) != 0;
        run_scan(&request, programs_ptracer);
    } else if (self->occasion == SCAN_AT_EXIT) {
        write_no_scan(self->occasion, outcome, 0, size_bytes);
    }
    if (self->occasion == SCAN_AT_EXIT)
        trace_file_seal();
}

// While the program goes on, the time is the tracer's and no span's.
static void scan_as_tracer(struct self_scan *self) {
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    stream_record_numbers(&recorder->stream, RECORD_FLUSH_BEGIN, NULL, 0);
    run_aside(scan_aside, self);
    stream_record_numbers(&recorder->stream, RECORD_FLUSH_END, NULL, 0);
    recorder_give_back_slowly(recorder);
}

NOINLINE void scan_self(enum scan_occasion occasion, const void *exit_function) {
    // A process without events has no blocks. After vfork the memory is another's.
    if (!process.recording || (occasion != SCAN_BY_CALL && !recorders_exist()) ||
        kernel_pid() != process.pid ||
        (occasion == SCAN_BEFORE_DESTRUCTORS &&
         (process.settings.scan == SCAN_OFF || atomic_exchange(&has_scanned_early, true))))
        return;
    struct self_scan self = {occasion, .exit_function = exit_function};
    SAVE_REGISTERS(&self.registers);
    uint64_t mask = signals_block();
    while (atomic_exchange(&is_scanning, true))
        sleep_us(WAIT_US);
    if (occasion == SCAN_AT_EXIT)
        run_aside(scan_aside, &self);
    else
        scan_as_tracer(&self);
    is_scanning = false;
    signals_restore(mask);
}
