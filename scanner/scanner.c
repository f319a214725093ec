#include "scanner/state.h"

#include <sys/auxv.h>

size_t scan_workspace_bytes(void) {
    return sizeof(struct scan);
}

void scan_fail(struct scan *scan, enum scan_outcome outcome, long error) {
    if (!scan_goes_on(scan))
        return;
    scan->result.outcome = outcome;
    scan->result.error_number = (int)(error < 0 ? -error : error);
}

uint8_t *layout_room(struct scan *scan, size_t size_bytes) {
    if (size_bytes > (size_t)(scan->layout + LAYOUT_BYTES - scan->layout_end))
        scan_fail(scan, SCAN_CUT_SHORT, E2BIG);
    return scan_goes_on(scan) ? scan->layout_end : NULL;
}

uint64_t scanner_now_ns(void) {
    struct timespec now = {0};
    KERNEL(clock_gettime, CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

void scanner_sleep(void) {
    enum { WAIT_NS = 20000 };
    KERNEL(clock_nanosleep, CLOCK_MONOTONIC, 0, (&(struct timespec){0, WAIT_NS}));
}

static void add_number(struct scan *scan, uint64_t number) {
    if (layout_room(scan, MAX_VARINT_BYTES))
        scan->layout_end = put_varint(scan->layout_end, number);
}

static void describe_regions(struct scan *scan) {
    uint64_t last_end = 0;
    for (size_t i = 0; i < scan->region_count; i++) {
        struct region region = scan->regions[i];
        uint32_t flags = region.flags & REGION_FORMAT_FLAGS;
        if (!flags || region.flags & REGION_IS_SKIPPED)
            continue;
        add_number(scan, flags);
        add_number(scan, region.start - last_end);
        add_number(scan, region.end - region.start);
        last_end = region.end;
    }
    add_number(scan, 0);
}

static void add_if_pointers(struct scan *scan, const uint64_t *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (is_target(scan, words[i]))
            add_number(scan, words[i]);
}

// The program's registers may have been saved there.
static void add_from_tracers_stack(struct scan *scan, struct extent used) {
    for (uint64_t at = used.start; at < used.end; at += COPY_BYTES) {
        uint64_t left = used.end - at;
        add_if_pointers(scan, scan->copy,
                        read_memory(scan, scan->copy, at, left < COPY_BYTES ? left : COPY_BYTES) /
                            SCAN_WORD_BYTES);
    }
}

static void describe_thread(struct scan *scan, const struct scanned_thread *thread) {
    add_number(scan, thread->tid);
    add_number(scan, thread->stack_pointer);
    add_number(scan, thread->thread_pointer);
    if (is_callers(scan, thread))
        add_if_pointers(scan, scan->request->caller->registers, MAX_CALLER_REGISTERS);
    else
        add_if_pointers(scan, scan->copy, read_registers(scan, thread));
    add_from_tracers_stack(scan, thread->aside[0]);
    add_from_tracers_stack(scan, thread->aside[1]);
    add_number(scan, 0);
}

static uint64_t layout_flags(struct scan *scan) {
    uint64_t flags = scan->facts.program_asks_sizes ? LAYOUT_BLOCKS_HAVE_SLACK : 0;
    for (size_t i = 0; i < scan->thread_count; i++)
        flags |= is_in_realloc(scan, &scan->threads[i]) ? LAYOUT_HAS_UNKNOWN_BLOCK : 0;
    return flags;
}

static void read_process(struct scan *scan) {
    const struct scan_request *request = scan->request;
    scan->result.ticks = request->ticks ? request->ticks : read_ordered_ticks(&request->clock);
    if (!read_whole(scan, &scan->facts, request->facts_address, sizeof scan->facts))
        scan_fail(scan, SCAN_CUT_SHORT, EFAULT);
    if (scan->facts.process_key != request->process_key) // it has called exec
        scan_fail(scan, SCAN_CUT_SHORT, ESRCH);
    find_regions(scan);
    add_number(scan, 0); // after the modules
    find_targets(scan);
    describe_regions(scan);
    add_number(scan, layout_flags(scan));
    for (size_t i = 0; i < scan->thread_count; i++)
        if (scan->threads[i].status != THREAD_GONE)
            describe_thread(scan, &scan->threads[i]);
    add_number(scan, 0); // after the threads
    write_pointers(scan);
}

struct scan_result scan_process(const struct scan_request *request, void *workspace) {
    struct scan *scan = workspace;
    scan->request = request;
    scan->page_bytes = getauxval(AT_PAGESZ);
    scan->thread_folder = scan->page_map = scan->memory_file = -1;
    scan->layout_end = scan->layout;
    const struct scan_caller *caller = request->caller;
    if (caller)
        scan->threads[scan->thread_count++] =
            (struct scanned_thread){caller->tid, THREAD_STOPPED,
                                    .stack_pointer = caller->stack_pointer, caller->thread_pointer};

    uint64_t start_ns = read_machine_ns(&request->clock);
    if (request->folder)
        stop_threads(scan);
    else
        open_memory(scan, AT_FDCWD, "/proc/thread-self", KERNEL(gettid));
    if (scan_goes_on(scan))
        read_process(scan);
    if (request->folder)
        resume_threads(scan);
    close_memory(scan);
    scan->result.pause_ns = read_machine_ns(&request->clock) - start_ns;

    if (scan_goes_on(scan))
        scan->result.layout =
            (struct iovec){scan->layout, (size_t)(scan->layout_end - scan->layout)};
    if (request->is_raced)
        scan_fail(scan, SCAN_RACED, 0);
    return scan->result;
}

int hold_threads(const char *folder, void *workspace, thread_visitor *visit, void *context) {
    struct scan *scan = workspace;
    const struct scan_request request = {.folder = folder};
    scan->request = &request;
    stop_threads(scan);
    for (size_t i = 0; i < scan->thread_count && scan_goes_on(scan); i++)
        if (scan->threads[i].status == THREAD_STOPPED)
            visit(context, scan->threads[i].tid, scan->threads[i].is_stopped_by_signal);
    if (scan_goes_on(scan))
        visit(context, 0, false);
    resume_threads(scan);
    scan->request = NULL;
    return scan->result.error_number;
}

struct scan_entry scan_last_entry(enum scan_occasion occasion, const struct scan_result *result) {
    return (struct scan_entry){
        ENTRY_SCAN,
        {result->ticks, occasion, result->outcome, (uint64_t)result->error_number,
         result->part_count, result->resident_bytes, result->pause_ns},
        MAX_SCAN_NUMBERS,
        {result->layout},
    };
}
