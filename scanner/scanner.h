// Finds the words of a process that point into its heap. The recorder uses it on its own process,
// and `spananalyze scan` on another. Only the kernel reads that process's memory, so nothing can
// fault. Makes system calls; does not allocate or lock, and uses nothing of the recorder but the
// format.
#ifndef SCANNER_SCANNER_H
#define SCANNER_SCANNER_H

#include "collector/format/scan.h"
#include "collector/format/ticks.h"

#include <sys/uio.h>

enum { MAX_CALLER_REGISTERS = 12, MAX_SCAN_NUMBERS = 7 };

// The thread that has asked for the scan, as it stood when the program made the call.
struct scan_caller {
    uint32_t tid;
    uint64_t stack_pointer;
    uint64_t thread_pointer;
    uint64_t registers[MAX_CALLER_REGISTERS];
};

// What an interrupted system call stands to return while its thread is stopped.
enum {
    RESTART_IF_ALLOWED = -512,     // the kernel's ERESTARTSYS
    RESTART_UNLESS_HANDLED = -514, // ERESTARTNOHAND
    RESUME_UNLESS_HANDLED = -516,  // ERESTART_RESTARTBLOCK
};

// An entry for the trace. Its columns are to be compressed into one frame.
struct scan_entry {
    enum entry_kind kind;
    uint64_t numbers[MAX_SCAN_NUMBERS];
    size_t number_count;
    struct iovec columns[2];
};

struct scan_request {
    // The process's folder in /proc, whose threads are then stopped. NULL for the calling process,
    // in which no other thread may be running.
    const char *folder;
    uint64_t facts_address;
    uint64_t process_key;             // which the facts must still have
    const struct scan_caller *caller; // NULL from outside
    enum scan_occasion occasion;
    struct clock_source clock;
    uint64_t ticks;       // when the memory stood as it does; 0 for when the threads have stopped
    bool is_raced;        // whatever else happens
    bool is_under_filter; // seccomp may kill for a rare call, so prefer common ones
    uint64_t max_bytes, max_pointers;
    // Returns 0 or an error number. Parts come while the threads stand still.
    int (*write)(void *context, const struct scan_entry *entry);
    void *context;
};

struct scan_result {
    enum scan_outcome outcome;
    int error_number;
    uint64_t ticks;
    uint32_t part_count;
    uint64_t resident_bytes;
    uint64_t pointer_count;
    uint64_t pause_ns;
    struct iovec layout; // in the workspace; empty unless it has pointers
};

// CLOCK_MONOTONIC.
uint64_t scanner_now_ns(void);

// Zeroed memory of this size, of which a scan touches little.
size_t scan_workspace_bytes(void);
// Writes the parts, but not the last entry. If threads were to be stopped and could not be, the
// outcome is SCAN_RACED and nothing was read. Otherwise the calling thread must end soon: until
// then, a signal may hold a thread of the process up.
struct scan_result scan_process(const struct scan_request *request, void *workspace);
// Stops the threads of the process with that folder, calls `visit` for each and then once with a
// `tid` of 0, and lets them go on. Returns 0, or why they could not be stopped.
typedef void thread_visitor(void *context, uint32_t tid, bool is_stopped_by_signal);
int hold_threads(const char *folder, void *workspace, thread_visitor *visit, void *context);
struct scan_entry scan_last_entry(enum scan_occasion occasion, const struct scan_result *result);

#endif
