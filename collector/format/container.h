// The trace file: a header, then entries. docs/internals/format.md is the specification.
// This folder is all that the recorder and the analyzer share. Nothing in it allocates, locks or
// makes a system call, except where a header says so.
#ifndef SPANTRACE_FORMAT_CONTAINER_H
#define SPANTRACE_FORMAT_CONTAINER_H

#include <stddef.h>
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the structs here are the file's bytes");

// A ring has a major version of its own, so that earlier releases refuse it.
enum { FORMAT_MAJOR = 1, RING_MAJOR = 2, FORMAT_MINOR = 4 };

// Both are magic numbers of skippable zstd frames, which keeps the whole file valid zstd.
enum { HEADER_MAGIC = 0x184D2A53, ENTRY_MAGIC = 0x184D2A54, SKIPPABLE_PREFIX_BYTES = 8 };

#define TRACE_SIGNATURE "SPANTRAC"

enum {
    MAX_NAME_BYTES = 4096,
    MAX_PATH_BYTES = 4096,
    MAX_STACK_DEPTH = 4096,
    MAX_COMMAND_BYTES = 16384,
    MAX_BUILD_ID_BYTES = 64,
    MAX_ENTRY_BODY_BYTES = 65536,
    MAX_PLAIN_BYTES = 16 << 20, // one entry's zstd frame, decompressed
};

enum trace_clock { TRACE_CLOCK_NANOSECONDS, TRACE_CLOCK_CYCLES };

// One moment on both scales. `ns` is CLOCK_MONOTONIC_RAW, so two pairs fix the rate.
struct clock_pair {
    uint64_t ticks;
    uint64_t ns;
};

enum loss_cause {
    LOSS_NONE,
    LOSS_WRITE_FAILED, // a full disk, a quota or the file-size limit; see `error_number`
    LOSS_TRACE_DELETED,
    LOSS_TRACE_TRUNCATED,
    LOSS_REOPEN_FAILED, // the program closed our descriptor and the path no longer opens
    LOSS_OUT_OF_MEMORY,
    LOSS_SIZE_LIMIT, // SPANTRACE_MAX_SIZE
    LOSS_GAVE_WAY,   // the program ran out of memory, and got the tracer's
};

// Why a process stopped recording early. It is written in place, so a full disk has room for it.
struct loss_mark {
    uint32_t cause;
    uint32_t error_number;
    uint32_t pid;
    uint32_t check;
};

// The file was once this long, so a shorter one was cut, even at an entry's edge.
struct size_seal {
    uint64_t size_bytes;
    uint32_t reserved;
    uint32_t check;
};

struct trace_header {
    uint32_t magic;
    uint32_t frame_bytes; // what follows this field in the skippable frame
    char signature[8];
    uint16_t major;
    uint16_t minor;
    uint32_t clock;
    uint64_t trace_id;
    struct clock_pair start;
    uint64_t start_unix_ns;
    uint32_t first_pid; // from 1.1
    uint32_t check;     // of the bytes above; the two fields below change, and have their own
    struct size_seal seal;
    struct loss_mark loss;
};

// All zero unless the trace is a ring: see ring.h.
struct ring_layout {
    uint32_t segment_bytes;
    uint32_t segment_count;
    uint32_t slot_limit; // of the pending file
};

// From 1.3 this follows the header, in its frame. A packed trace has none.
struct header_extension {
    struct ring_layout ring;
    uint32_t check;
    // Ended by NUL, where the frame may end. By it a trace that was moved finds its pending file.
    char pending_path[MAX_PATH_BYTES];
};

// Fields of a body are varints, except those marked as text: a varint length, then bytes.
enum entry_kind {
    // stream, sequence, event_count, base_ticks, plain_bytes; the zstd frame holds the columns
    ENTRY_CHUNK = 1,
    // pid, parent_pid, forked_from (a process key; 0 after exec), fork_ticks, forking_thread,
    // flags, sample_interval_bytes, executable (text), arguments (text, each ended by NUL),
    // allocator (text: the module that serves malloc); from 1.1: pid_namespace, outer_pid (as a
    // parent in another namespace knows it), page_bytes
    ENTRY_PROCESS,
    // status (the argument of exit); every earlier event of the process is in the file
    ENTRY_EXIT,
    // pid, path (text): `pid` is about to exec, or was spawned; it differs from the writer's own
    // after vfork and posix_spawn. The time is from before the call. From 1.1: enum exec_obstacle,
    // user id; and pid 0 is a shell that system or popen started.
    ENTRY_EXEC,
    // pid: its last ENTRY_EXEC came to nothing
    ENTRY_EXEC_FAILED,
    // pid, wait_status: a child ended
    ENTRY_CHILD_END,
    // no fields: the buffers that this process left when it died are now in the file
    ENTRY_SALVAGED,
    // notice (enum process_notice), count; from 1.1, for some, a module's path (text)
    ENTRY_NOTICE,
    // written by `spananalyze pack`; the zstd frame holds one module's symbols
    ENTRY_SYMBOLS,
    // the first entry of a packed trace: what opening the original found
    ENTRY_PACKED,
    // from 1.1: scan ticks, part number, pointer count, bytes of the first column; the zstd frame
    // holds two columns of pointers
    ENTRY_SCAN_PART,
    // from 1.1, after its parts: scan ticks, enum scan_occasion, enum scan_outcome, errno, part
    // count, resident bytes, pause in nanoseconds; the zstd frame holds modules, regions and
    // threads
    ENTRY_SCAN,
    // from 1.1, written by `spananalyze pack`; the zstd frame holds some of one module's variables
    ENTRY_VARIABLES,
    // from 1.1: position; the zstd frame holds whole lines of the process's perf map
    ENTRY_PERF_MAP,
    // from 1.1: enum patch_report, count, subject (text), detail (text)
    ENTRY_PATCHING,
    // from 1.3, before a stream's first event: stream, the stream that it goes on from plus 1, the
    // ring's generation
    ENTRY_KEYFRAME,
    // from 1.3, no fields: the last entry of a ring's segment
    ENTRY_SEGMENT_END,
    // from 1.3, written by `spananalyze pack`: the ticks before which no event counts, and
    // enum late_cause
    ENTRY_LATE_START,
    // from 1.3: user id, the user's name (text; empty for the trace's owner), title (text; empty if
    // the process has set none)
    ENTRY_TITLE,
    // from 1.3: the ticks at which `spananalyze attach` let go of the process, which was running
    ENTRY_DETACH,
};

enum late_cause { NOT_LATE, LATE_BY_CHOICE, LATE_BY_TRIMMING, LATE_BY_ATTACHING, LATE_CAUSE_COUNT };

enum process_flag {
    PROCESS_OWN_MALLOC = 1,   // malloc resolves to code ahead of our hooks: allocations are unseen
    PROCESS_PYTHON_POOLS = 2, // a Python interpreter without PYTHONMALLOC=malloc
    PROCESS_COMMAND_CUT = 4,  // the arguments were longer than MAX_COMMAND_BYTES
    PROCESS_OWN_NEW = 8,      // the executable replaces operator new; its mallocs are still seen
    PROCESS_ATTACHED = 16,    // from 1.3: it had run for a while before it was recorded
};

enum process_notice {
    NOTICE_PRIVATE_BUFFER = 1,  // a buffer is outside the pending file: a kill loses its events
    NOTICE_EVENTS_ABANDONED,    // a signal handler jumped out of a hook, which may lose its event
    NOTICE_STACKS_CHECKED,      // SPANTRACE_UNWIND=check: stacks compared with libunwind's
    NOTICE_STACKS_DIFFERED,     // and those among them that were not equal
    NOTICE_INNER_ALLOCATOR,     // the module has an allocator in use whose calls cannot be hooked
    NOTICE_UNKNOWN_ENTRY_POINT, // in place of a path, an allocator's function that has no hook
    NOTICE_DEEP_BINDING,        // the module's calls go straight to the C library's malloc
    NOTICE_CPU_SAMPLED,         // in place of a count, the samples a second that were asked for
    NOTICE_CPU_NOT_SAMPLED,     // in place of a count, the errno that left a thread without samples
    NOTICE_RUNTIME,             // in place of a count, enum runtime_flag
    NOTICE_PERF_MAP_REFUSED,    // and here enum map_refusal
    NOTICE_HAS_TASKS,           // from 1.2: written before the first one is opened
    NOTICE_NEEDS_HISTORY, // from 1.3: it has handles, or inherited spans that no keyframe states
    NOTICE_HAS_SPANS,     // from 1.4: written before its first name is defined or handle is entered
};

// Why the program of an exec will not be traced, as far as its caller can tell.
enum exec_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_NO_PRELOAD,
    OBSTACLE_OTHER_TRACE, // its variables do not lead to this one
    OBSTACLE_STATIC,
    OBSTACLE_SETUID,
    OBSTACLE_OTHER_MACHINE, // a 32-bit program, for one
    OBSTACLE_LIBRARY_UNREADABLE,
    OBSTACLE_TRACE_OUT_OF_REACH, // it cannot open the trace, and may not inherit it
    OBSTACLE_COUNT
};

//   | envelope | body | zstd frame of packed_bytes, if any |
//   '-skippable frame-'
struct entry_envelope {
    uint32_t magic;
    uint32_t frame_bytes; // the rest of the envelope, and the body
    uint32_t check;       // of the bytes from `kind` to the end of the body
    uint32_t kind;
    uint32_t packed_bytes;
    uint32_t unix_s;  // the date at `written`, which shows when the clock jumps; 0 if unknown
    uint64_t process; // the key of one program image: unique in the trace, 0 for none
    struct clock_pair written;
};

// 32-bit FNV-1a. zstd does not checksum skippable frames, so we do.
#define CHECK_SEED 2166136261U
static inline uint32_t check_more(uint32_t check, const void *bytes, size_t size) {
    const uint8_t *next = bytes;
    while (size--)
        // NOLINTNEXTLINE(clang-analyzer-core.Undefined*): it takes a struct's bytes for unset
        check = (check ^ *next++) * 16777619U;
    return check;
}

// For a header, a seal or a loss mark: the check of everything before its `check` field.
#define CHECK_OF(record) check_more(CHECK_SEED, record, offsetof(__typeof__(*(record)), check))

static inline uint32_t entry_check(const struct entry_envelope *envelope, const void *body,
                                   size_t body_bytes) {
    size_t start = offsetof(struct entry_envelope, kind);
    uint32_t check =
        check_more(CHECK_SEED, (const uint8_t *)envelope + start, sizeof *envelope - start);
    return check_more(check, body, body_bytes);
}

// Fills in the magic, the size and the check, once the other fields are set.
static inline void entry_finish(struct entry_envelope *envelope, const void *body,
                                size_t body_bytes) {
    envelope->magic = ENTRY_MAGIC;
    envelope->frame_bytes = (uint32_t)(sizeof *envelope - SKIPPABLE_PREFIX_BYTES + body_bytes);
    envelope->check = entry_check(envelope, body, body_bytes);
}

#endif
