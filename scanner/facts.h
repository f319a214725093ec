// What the recorder keeps in the traced process for a scanner, which may be another process and of
// another build. Addresses are the traced process's. Any change needs a new version.
#ifndef SCANNER_FACTS_H
#define SCANNER_FACTS_H

#include <stdint.h>

#define SCAN_FACTS_SIGNATURE "spantrace facts"

enum {
    SCAN_FACTS_VERSION = 3,
    MAX_LISTED_RANGES = 8192,
    RANGE_UNIT_SHIFT = 12,
    RANGE_LENGTH_BITS = 28,
    ENDED_THREAD_SLOTS = 256,
    // This far below the end of a stack of the recorder's is the stack pointer that the thread had.
    OWN_STACK_LINK_BYTES = 16,
    SAMPLE_SIGNAL = 33, // what the timers of CPU samples send
};

// A range is one word, so that it changes at once: its first page, then its number of pages. An
// unused one is 0.
struct range_list {
    _Atomic uint64_t count;
    _Atomic uint64_t ranges[MAX_LISTED_RANGES];
};

static inline uint64_t listed_start(uint64_t range) {
    return range >> RANGE_LENGTH_BITS << RANGE_UNIT_SHIFT;
}

static inline uint64_t listed_end(uint64_t range) {
    return listed_start(range) + (range % (1 << RANGE_LENGTH_BITS) << RANGE_UNIT_SHIFT);
}

struct scan_facts {
    char signature[16];
    uint64_t own_address;
    uint64_t version;

    uint64_t process_key;
    uint64_t trace_id;
    uint64_t trace_path; // the address of a text
    uint64_t max_trace_bytes;
    // Of a byte and a word, which are not 0 while the process records under that key.
    uint64_t recording_flag, epoch;

    uint64_t library_start, library_end;
    uint64_t tracer_ranges, allocator_ranges; // each the address of a struct range_list

    // A thread is in the middle of a realloc while the byte this far from its thread pointer is not
    // 0.
    uint64_t realloc_mark_offset;
    // The address of ENDED_THREAD_SLOTS thread pointers, or zeros. Below each, this many bytes hold
    // its variables, and the rest of its stack is dead.
    uint64_t ended_threads, thread_data_bytes;
    uint64_t has_unguarded_stacks; // then a stack's mapping may hold other things below it
    uint64_t program_asks_sizes;   // then it may use more of a block than it asked for
    uint64_t program_uses_brk;     // then the [heap] is not the allocator's alone
    uint64_t has_unlisted_arenas;  // then any anonymous mapping may hold blocks
    uint64_t has_cpu_samples;
    uint64_t attach_entry; // the address of spantrace_attach, if the process can be invited; or 0
};

#endif
