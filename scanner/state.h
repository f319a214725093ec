// The steps of a scan, for this folder alone. A failure sticks, and later steps then do nothing.
#ifndef SCANNER_STATE_H
#define SCANNER_STATE_H

#include "collector/format/varint.h"
#include "scanner/facts.h"
#include "scanner/kernel_call.h"
#include "scanner/scanner.h"

enum {
    MAX_REGIONS = 1 << 17, // twice the kernel's usual limit on mappings
    MAX_STOPPED_THREADS = 1 << 14,
    COPY_BYTES = 64 << 10,
    COLUMN_BYTES = 64 << 10,
    LAYOUT_BYTES = 2 << 20,
    PAGE_BATCH = 512,
};

// What a system call that a stop has interrupted stands to return.
// A thread cannot be stopped while it waits for a disk, or for the child of a vfork.
#define MAX_STOPPING_NS (UINT64_C(5) * NS_PER_SECOND)

// Beside enum region_flag.
enum {
    REGION_IS_SKIPPED = 1 << 8,
    REGION_IS_SHARED = 1 << 9,
    REGION_IS_ANONYMOUS = 1 << 10, // and private
    REGION_FOLLOWS_GUARD = 1 << 11,
    REGION_IS_FIRST_STACK = 1 << 12,
    REGION_IS_MODULE_DATA = 1 << 13,
    REGION_FORMAT_FLAGS = 0xff,
};

struct extent {
    uint64_t start, end;
};

struct region {
    uint64_t start, end;
    uint32_t flags;
};

static inline bool is_unclaimed(struct region region) {
    return (region.flags & ~(uint32_t)REGION_FOLLOWS_GUARD) == REGION_IS_ANONYMOUS;
}

enum thread_status { THREAD_RUNNING, THREAD_STOPPED, THREAD_GONE };

struct scanned_thread {
    uint32_t tid;
    enum thread_status status;
    bool is_stopped_by_signal; // as by Ctrl-Z, so it stays stopped afterwards
    // What it has used of the recorder's stacks: one for heavy work, and one for CPU samples.
    struct extent aside[2];
    uint64_t stack_pointer; // less the red zone
    uint64_t thread_pointer;
};

struct scan {
    const struct scan_request *request;
    struct scan_result result;
    struct scan_facts facts;
    uint64_t page_bytes;
    long reader_tid;   // a thread of the process that is alive
    int thread_folder; // its folder in /proc. These three are negative when not open.
    int page_map, memory_file;
    size_t thread_count, region_count, target_count;
    uint8_t *layout_end;

    uint64_t copy[COPY_BYTES / SCAN_WORD_BYTES];
    uint16_t candidates[COPY_BYTES / SCAN_WORD_BYTES + 1];
    uint8_t columns[2][COLUMN_BYTES];
    struct range_list listed;
    struct scanned_thread threads[MAX_STOPPED_THREADS];
    struct region regions[MAX_REGIONS]; // by address
    struct extent targets[MAX_REGIONS]; // where pointers may point, by address
    uint8_t layout[LAYOUT_BYTES];
};

static inline bool scan_goes_on(const struct scan *scan) {
    return scan->result.outcome == SCAN_WHOLE;
}

// scanner.c
void scan_fail(struct scan *scan, enum scan_outcome outcome, long error);
// Room for this many more bytes of the layout, or NULL.
uint8_t *layout_room(struct scan *scan, size_t size_bytes);
// Not the trace's clock, which the program may have replaced.
void scanner_sleep(void);

// resume.c
void resume_threads(struct scan *scan);

// threads.c
void stop_threads(struct scan *scan);
// Copies a stopped thread's registers to `scan->copy`, and returns their number.
size_t read_registers(struct scan *scan, const struct scanned_thread *thread);

static inline bool is_callers(const struct scan *scan, const struct scanned_thread *thread) {
    return scan->request->caller && thread == scan->threads;
}

// memory.c
bool is_in_realloc(struct scan *scan, const struct scanned_thread *thread);
void open_memory(struct scan *scan, int folder, const char *thread_folder, long tid);
void close_memory(struct scan *scan);
// The number of bytes that could be read from the start.
size_t read_memory(struct scan *scan, void *to, uint64_t from, size_t size_bytes);
// The first two words of each page in a run. Pages that cannot be read give zeros.
void read_page_starts(struct scan *scan, uint64_t (*to)[2], struct extent pages);
// Copies one of the facts' lists to `scan->listed`.
void read_range_list(struct scan *scan, uint64_t address);
// Visits the runs of a region's pages to which the process may have written, swapped out or not.
// A run has at most PAGE_BATCH pages.
typedef void run_visitor(struct scan *scan, struct extent run, void *context);
void visit_used_pages(struct scan *scan, struct region region, run_visitor *visit, void *context);

static inline bool read_whole(struct scan *scan, void *to, uint64_t from, size_t size_bytes) {
    return read_memory(scan, to, from, size_bytes) == size_bytes;
}

// regions.c
void find_regions(struct scan *scan);
// The index of the first region that ends after the address.
size_t region_at(const struct scan *scan, uint64_t address);
void mark_regions(struct scan *scan, struct extent extent, uint32_t flags);

// modules.c: adds the ELF file that is mapped there to the layout. Returns its writable part.
struct extent describe_module(struct scan *scan, uint64_t address, const char *path);

// glibc_heap.c
void mark_main_arena(struct scan *scan, struct extent libc_data);
void mark_other_arenas(struct scan *scan);
void mark_mapped_chunks(struct scan *scan);

// pointers.c
void find_targets(struct scan *scan);
bool is_target(const struct scan *scan, uint64_t value);
void write_pointers(struct scan *scan);

#endif
