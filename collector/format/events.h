// The events inside a chunk. docs/internals/format.md is the specification.
//
//   | thread | tid | column count | each column's length | the columns, in order |
//
// An event is one byte of COLUMN_OPS, which says what to read from the other columns.
// malloc(40) = 0x1000 from stack 7, then free(0x1000) from frame 3, at the chunk's base time:
//
//   ops 01 02    recents 00 01    addresses 80 04    sizes 28    sites 07 03
#ifndef SPANTRACE_FORMAT_EVENTS_H
#define SPANTRACE_FORMAT_EVENTS_H

enum column {
    COLUMN_OPS,
    COLUMN_TIMES,     // for each OP_TIMED event: ticks since the stream's last time
    COLUMN_STEPS,     // pairs (events since the last step, units): untimed events' time moves on
    COLUMN_RECENTS,   // one byte for each address
    COLUMN_ADDRESSES, // signed distances, for addresses that were not recent
    COLUMN_SIZES,
    COLUMN_SITES,   // ids of stacks, frames and names
    COLUMN_RECORDS, // kind, length, payload
    COLUMN_COUNT
};

enum op {
    OP_ALLOC = 1,     // address, size, stack
    OP_FREE,          // address, the caller's frame
    OP_REALLOC_FREE,  // as OP_FREE; the thread's OP_REALLOC_ALLOC follows
    OP_REALLOC_ALLOC, // as OP_ALLOC
    OP_HIDDEN_ALLOC,  // address: a block that does not count (a pause), so its free is no surprise
    OP_SPAN_BEGIN,    // name
    OP_SPAN_END,
    OP_COUNT, // name, signed delta in COLUMN_SIZES
    OP_RECORD,
    // From 1.2. A task is a signed distance in COLUMN_SIZES from the chunk's last one.
    OP_TASK_OPEN, // task, name, parent in COLUMN_ADDRESSES
    OP_TASK_ENTER,
    OP_TASK_LEAVE,
    OP_TASK_CLOSE,
    OP_TASK_LEAVE_LAST, // reads nothing

    OP_KIND_MASK = 0x1f,
    OP_ROUNDED = 0x20, // with OP_TIMED: the time is in grains, and lands on a multiple of one
    OP_POOL = 0x40,    // the block is in a pool, whose name comes first in COLUMN_SITES
    OP_TIMED = 0x80,
};

// Parents that are no task. Any other is written as FIRST_TASK + its signed distance from the task.
enum { TASK_ROOT, TASK_HERE, FIRST_TASK };
// Set in a task whose number the program chose, and in no other.
#define KEYED_TASK (1ULL << 63)

enum { STEP_UNIT_SHIFT = 10, GRAIN_SHIFT = 6 }; // a step's unit is 1,024 ticks, and a grain 64

// Bytes of COLUMN_RECENTS. Any other value n repeats the nth last address of the chunk. Distances
// are from the last address that was allocated (for an allocation) or freed (for a free).
enum { RECENT_MISS_ALIGNED = 0, RECENT_MISS_BYTES = 255, ALIGNED_DISTANCE_SHIFT = 4 };

// Ids belong to one stream, rise from 1 and are defined before they are used.
enum {
    EMPTY_STACK = 0,
    CUT_FRAME = 0, // as a stack's outermost frame: the callers beyond it are unknown
    NO_MODULE = 0, // code outside every module, such as a JIT's
};

enum record_kind {
    RECORD_THREAD = 1,  // thread, tid: the stream's next events are this thread's
    RECORD_THREAD_END,  // its destructors have run; a few frees may still follow
    RECORD_THREAD_NAME, // thread, name (text)
    RECORD_MODULE,      // id, load_bias, file_bytes, file_mtime_ns, build_id (text), path (text)
    RECORD_FRAME,       // id, module, address in the module's file, inside the call instruction;
                        // from 1.1, with NO_MODULE: the perf map's position, name (text)
    RECORD_STACKS,      // first id, first id less its parent, then frames, outermost first:
                        // each makes one stack, which is the parent of the next
    RECORD_NAME,        // id, flags, name (text)
    RECORD_FUNCTION,    // id, frame: a name that the analyzer takes from the symbols
    RECORD_LABEL,       // flags, label (text)
    RECORD_MARK,        // flags, name (text)
    RECORD_HANDLE,      // handle: it stands for the thread's span path, in every process
    RECORD_ENTER,       // handle
    RECORD_EXIT,
    RECORD_FLUSH_BEGIN, // the thread compresses and writes, outside every span
    RECORD_FLUSH_END,
    RECORD_RESIDENT, // resident_bytes, file_backed_bytes, about tracer_bytes, cpu_ns
    RECORD_MAP,      // address, bytes, stack, flags; it replaces whatever it overlaps
    RECORD_UNMAP,    // address, bytes, frame, flags; any range, known or not
    RECORD_METRICS,
    RECORD_UNSAMPLED,    // before a sampled free: the block was not the thread's last heap event
    RECORD_HIDDEN_SIZE,  // from 1.1: address, bytes of an allocation that does not count
    RECORD_CPU_SAMPLE,   // from 1.1: stack, the program's cpu_ns, the tracer's cpu_ns
    RECORD_CPU_CLOCK,    // from 1.1: the process's cpu_ns so far, flags
    RECORD_TASK_LABEL,   // from 1.2: task or 0 for the last, flags, more of its label (text)
    RECORD_OUT_OF_ORDER, // from 1.2: the span that ends next is not the one that the program meant
    RECORD_OPEN_LEVELS,  // from 1.3: the number of further, nameless spans inside them; then for
                         // each level, outermost first, enum level_kind and a name, a handle or a
                         // task
};

// What a thread can be inside of. The odd ones are those that the end of a span does not leave.
enum level_kind { LEVEL_BEGUN, LEVEL_CARRIED, LEVEL_INHERITED, LEVEL_TASK };

enum { MAX_CPU_HZ = 10000 };
enum cpu_flag { CPU_USER_ONLY = 1 }; // the samples leave out the time in the kernel

enum name_flag { NAME_WAS_NULL = 1, NAME_WAS_CUT = 2 };

enum mapping_flag {
    // Halves of one mremap. The new range counts only if the old one did.
    MAPPING_REMAPPED = 1,
};

#endif
