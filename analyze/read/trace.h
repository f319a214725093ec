// An opened trace: where its entries are, its processes, and what is wrong with it. Opening reads
// no events. A running program's trace is fixed as it stood at that moment, so every replay of one
// `struct trace` sees the same events, until trace_refresh.
//
// Every time in the analyzer is in nanoseconds since the trace's start.
#ifndef ANALYZE_READ_TRACE_H
#define ANALYZE_READ_TRACE_H

#include "analyze/read/generated_code.h"
#include "analyze/read/scans.h"
#include "analyze/support/error.h"
#include "analyze/support/health.h"
#include "analyze/support/id_map.h"
#include "collector/format/ticks.h"

enum process_end {
    PROCESS_VANISHED,  // no word of its end: it was killed, or the trace was cut
    PROCESS_EXITED,    // `end_code` is its exit status
    PROCESS_SIGNALLED, // `end_code` is the signal
    PROCESS_EXECED,    // replaced by `successor`, or by a program that was not traced
    PROCESS_RUNNING,
};

// One program image. A process id elsewhere in the analyzer is an index into `trace.processes`,
// where a parent comes before its children.
struct trace_process {
    uint64_t key;
    uint32_t pid;
    uint32_t parent_pid;
    uint32_t pid_namespace; // 0 if unknown
    uint32_t forking_thread;
    uint64_t outer_pid_key; // its parent's namespace and its pid there, if those differ; or 0
    uint64_t page_bytes;
    uint32_t parent;     // in the tree: who forked or spawned it, or the image before; or NO_ID
    uint32_t successor;  // the image that replaced it by exec, or NO_ID
    bool is_fork;        // it began as a copy of `parent`
    bool is_exec;        // it replaced `parent`
    bool is_placeholder; // it has events, but its process entry was lost
    uint32_t flags;      // enum process_flag
    uint64_t sample_interval_bytes; // 0 if every block was recorded
    bool has_tasks;
    bool has_spans; // or counters or pools. Before format 1.4 it is never set.
    bool needs_history;
    bool starts_late; // it has blocks from before the trace's `start_ns`, which are unknown
    bool is_outside;  // it had ended by then, and no view shows it
    uint32_t cpu_hz;  // as asked for; 0 if its CPU time was not to be sampled
    int cpu_errno;    // that left a thread without samples, or 0

    char *executable;    // these three are never NULL
    char *command;       // the arguments, joined by spaces
    char *allocator;     // the module that serves malloc
    char *title;         // the last that it has set, or NULL
    char *user;          // NULL if it is the trace's owner
    char *shell_command; // the first process's arguments, quoted; NULL if they were cut

    uint64_t start_ns;
    uint64_t end_ns; // as far as the entries tell; a few events may be later
    enum process_end end;
    int end_code;

    uint64_t fork_ns;
    uint64_t stacks_checked; // with SPANTRACE_UNWIND=check
    uint64_t stacks_differed;

    bool has_exit_entry; // it wrote out its own buffers
    bool has_chunks;
    bool was_salvaged;       // another process did
    bool has_private_buffer; // one that the pending file does not hold

    // The first sign that allocations went past the hooks, and the module or function; or 0 and
    // NULL.
    enum process_notice bypass;
    char *bypass_subject;
    uint64_t abandoned_events;
};

static inline const char *process_name(const struct trace_process *process) {
    return process->title ?: process->command;
}

// A program that was started, but never wrote to the trace.
struct untraced_program {
    uint32_t pid; // of its parent, if it is the shell of system or popen
    char *path;
    enum exec_obstacle obstacle;
    uint32_t user;
    bool is_diagnosed; // format 1.0 has no obstacles
};

// An entry whose envelope and body are sound. Its zstd frame is checked when it is unpacked.
struct trace_entry {
    uint64_t offset; // of the envelope; the body and the frame follow it
    uint64_t process_key;
    struct clock_pair written;
    uint32_t unix_s;
    uint32_t kind; // enum entry_kind
    uint32_t body_bytes;
    uint32_t packed_bytes;
};

struct trace_chunk {
    uint64_t process_key;
    uint32_t process;
    uint32_t stream;
    uint64_t sequence;
    uint64_t event_count;
    uint64_t base_ticks;
    uint32_t plain_bytes;
    uint32_t entry;   // index into `trace.entries`, or NO_ID for a chunk from the pending file
    bool follows_gap; // the stream's chunk before it is lost
    bool continues;   // its stream goes on from one that the trace has too
    uint8_t *plain;   // of a pending chunk: the bytes that its entry's frame would hold
};

struct trace {
    char *path;
    int fd;
    struct ZSTD_DCtx_s *unpacker; // so one thread at a time may use a trace
    uint64_t file_bytes;
    struct trace_header header;
    struct header_extension *extension; // NULL if it has none
    struct clock_pair latest;
    uint64_t ns_per_tick_q32; // the rate of ticks, times 2^32

    ARRAY(struct trace_entry) entries; // in file order
    // By process, stream and sequence, without duplicates. Pending chunks are among them.
    ARRAY(struct trace_chunk) chunks;
    ARRAY(struct trace_process) processes;
    ARRAY(struct untraced_program) untraced;
    ARRAY(struct trace_scan) scans; // in order of time, also those that were not begun
    struct generated_code *code;

    uint64_t event_count;
    enum late_cause late_cause;
    uint64_t start_ticks; // these two are 0 unless it starts late; then no earlier event counts
    uint64_t start_ns;
    uint64_t end_ns;                // the latest time that the entries tell of
    uint64_t sample_interval_bytes; // the largest of any process; 0 if all numbers are exact
    bool has_tasks;
    bool has_pending_file;
    struct loss_mark pending_loss; // the pending file's; cause 0 if none
    bool is_running;               // then events after `end_ns` are left out
    bool ends_early;               // it is taken to be running, because a window ends there
    uint64_t snapshot_ticks;       // if it is running: when it was opened
    uint64_t damaged_bytes;        // between and after `entries`
    size_t process_room;           // 0 unless it is followed

    // What opening found. A replay's result has this and what the events showed.
    struct health health;
    struct opening *opening;
};

// NULL if the file is missing, empty, foreign or of a newer format. Damage is only a warning.
struct trace *trace_open(const char *path, struct error *error);
void trace_close(struct trace *trace);

// A copy that another thread can read from. It shares all but the unpacker.
struct trace trace_for_thread(const struct trace *trace);
void trace_leave_thread(struct trace *copy);

// Makes it the trace that a recording from `from_ns` would be, if opened at `to_ns`. Chunks that
// are not needed for that are dropped, and ids of processes may change.
void trace_narrow(struct trace *trace, uint64_t from_ns, uint64_t to_ns);
// Whether its processes are still writing it.
bool trace_is_growing(const struct trace *trace);
// Prepares for trace_refresh. Call it before anything is sized by process_room.
void trace_follow(struct trace *trace);
// Takes in what has been written since. Ids of processes and pointers to scans stay; other pointers
// do not. If it cannot keep that promise it returns false, and the trace must be opened again.
bool trace_refresh(struct trace *trace);

// The size for an array with an item for each process.
static inline size_t process_room(const struct trace *trace) {
    return trace->process_room ?: trace->processes.count;
}

// Unlike `end_ns`, this takes in the last events of a process that was killed.
uint64_t trace_last_event_ns(const struct trace *trace);

// From this length on, a run is matched with logs by the time of day.
enum { LONG_RUN_S = 60 };
// Between times in the trace and nanoseconds since 1970. The second may give a negative time.
uint64_t trace_date_at(const struct trace *trace, uint64_t time_ns);
int64_t trace_time_of_date(const struct trace *trace, uint64_t unix_ns);

static inline uint64_t process_shown_start_ns(const struct trace *trace,
                                              const struct trace_process *process) {
    return process->start_ns > trace->start_ns ? process->start_ns : trace->start_ns;
}

// The present moment, on a trace's clock.
struct clock_pair trace_clock_now(enum trace_clock kind);
struct clock_source trace_clock_source(enum trace_clock kind);

// False unless all of the bytes were there.
bool read_exactly(int fd, void *buffer, size_t size, uint64_t offset);

// These two return bytes for the caller to free, or NULL if the entry cannot be read or is damaged.
// The body is `entry->body_bytes` long; the frame unpacks to at most MAX_PLAIN_BYTES.
uint8_t *trace_entry_body(const struct trace *trace, const struct trace_entry *entry);
uint8_t *trace_entry_unpack(const struct trace *trace, const struct trace_entry *entry,
                            size_t *plain_bytes);

// The chunk's `plain_bytes`, under the same terms. Zeros follow them, for the decoder's sake.
enum { UNPACKED_PADDING_BYTES = 1536 };
uint8_t *trace_chunk_unpack(const struct trace *trace, const struct trace_chunk *chunk);

// The entry's whole length in the file.
static inline uint64_t trace_entry_bytes(const struct trace_entry *entry) {
    return sizeof(struct entry_envelope) + (uint64_t)entry->body_bytes + entry->packed_bytes;
}

// No time is later, so sums and differences of a few times cannot overflow.
#define MAX_TIME_NS (UINT64_C(1) << 60)

static inline uint64_t trace_time_ns(const struct trace *trace, uint64_t ticks) {
    uint64_t start = trace->header.start.ticks;
    unsigned __int128 ns =
        (unsigned __int128)(ticks > start ? ticks - start : 0) * trace->ns_per_tick_q32 >> 32;
    return ns < MAX_TIME_NS ? (uint64_t)ns : MAX_TIME_NS;
}

// The first tick of that time.
static inline uint64_t trace_ticks_at(const struct trace *trace, uint64_t time_ns) {
    uint64_t rate = trace->ns_per_tick_q32 ?: 1;
    return trace->header.start.ticks +
           (uint64_t)((((unsigned __int128)time_ns << 32) + rate - 1) / rate);
}

#endif
