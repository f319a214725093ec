#include "collector/lifecycle.h"

#include "collector/cpu_threads.h"
#include "collector/file/chunk_packer.h"
#include "collector/file/pending_file.h"
#include "collector/file/restatement.h"
#include "collector/file/trace_path.h"
#include "collector/languages/perf_map.h"
#include "collector/readings/resident.h"
#include "collector/readings/title.h"
#include "collector/recorder.h"
#include "collector/sampler.h"
#include "collector/scans.h"
#include "collector/stack/libunwind_walk.h"
#include "collector/system/aside.h"
#include "collector/system/complain.h"
#include "collector/system/descriptor_numbers.h"
#include "collector/system/host_memory.h"
#include "collector/system/spare_memory.h"
#include "collector/system/text.h"

#include <limits.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { WAIT_US = 1000, WAIT_ROUNDS = 5000 };
// Far less than a fork takes, and enough to be a later nanosecond.
enum { FORK_MIN_TICKS = 256 };

struct fork_origin {
    uint64_t process;
    uint64_t ticks;
    uint32_t thread;
};

// Copied at the start: programs overwrite their arguments, and a child describes itself again.
static struct {
    uint32_t flags;
    struct iovec texts[MAX_ENTRY_TEXTS];
    char bytes[PATH_MAX + MAX_COMMAND_BYTES];
} description LARGE;

static __thread uint64_t fork_ticks;
static __thread uint64_t fork_count;
static _Atomic int exit_status;

static void describe(const struct program *program) {
    size_t path_bytes = module_path(_r_debug.r_map, description.bytes, PATH_MAX);
    process.literals = module_literals(_r_debug.r_map);
    char *command = description.bytes + path_bytes;
    size_t command_bytes = 0;
    description.flags = program->flags;
    for (char **argument = program->arguments; *argument; argument++) {
        size_t room = MAX_COMMAND_BYTES - command_bytes;
        size_t length = strlen(*argument);
        if (length >= room)
            description.flags |= PROCESS_COMMAND_CUT;
        if (room == 0)
            break;
        length = length < room ? length : room - 1;
        memcpy(command + command_bytes, *argument, length);
        command_bytes += length + 1;
    }
    title_start(program->arguments[0], command);
    description.texts[0] = (struct iovec){description.bytes, path_bytes};
    description.texts[1] = (struct iovec){command, command_bytes};
    description.texts[2] = (struct iovec){(void *)program->allocator, strlen(program->allocator)};
}

// That of the file which was run, before links are followed: redis-server is one.
static const char *program_name(void) {
    const char *path = (const char *)getauxval(AT_EXECFN);
    const char *slash = path ? strrchr(path, '/') : NULL;
    return slash ? slash + 1 : path ?: "program";
}

// Pids come back, and an exec keeps one; with the time and the kernel's random bytes a key does
// not.
static void take_key(void) {
    uint64_t random = 0;
    memcpy(&random, (const void *)getauxval(AT_RANDOM), sizeof random);
    // Cut to 32 bits, because the same bytes guard the program's stack.
    uint64_t seed = hash_pair(random, process.pid) >> 32;
    process.key = hash_pair(seed << 32 | process.pid, read_machine_ns(&process.clock)) | 1;
}

static void take_identity(void) {
    process.pid = (uint32_t)kernel_pid();
    take_key();
    struct stat status = {0};
    KERNEL(newfstatat, AT_FDCWD, "/proc/self/ns/pid", &status, 0);
    process.pid_namespace = status.st_ino;
    numbers_start(process.pid);
    descriptors_note_threads(false);
}

// The pid that a parent outside our namespace knows us by, if /proc is still that parent's; or 0.
static uint64_t find_outer_pid(void) {
    char status[4096];
    const char *cursor = read_small_file("/proc/self/status", status, sizeof status)
                             ? strstr(status, "NSpid:")
                             : NULL;
    uint64_t outer = 0;
    uint64_t inner = 0;
    for (uint64_t pid; cursor && *(cursor += strcspn(cursor, "\t\n")) == '\t'; inner = pid) {
        cursor++;
        text_take_number(&cursor, 10, &pid);
        outer = inner;
    }
    return outer;
}

static void announce_process(struct fork_origin origin) {
    long parent_pid = KERNEL(getppid);
    struct entry entry = {
        ENTRY_PROCESS,
        ENTRY_NUMBERS(process.pid, parent_pid > 0 ? (uint64_t)parent_pid : 0, origin.process,
                      origin.ticks, origin.thread, description.flags,
                      process.settings.sample_interval_bytes),
        .text_count = MAX_ENTRY_TEXTS,
        .later_numbers = {process.pid_namespace, parent_pid ? 0 : find_outer_pid(),
                          getauxval(AT_PAGESZ)},
        .later_count = MAX_LATER_NUMBERS,
    };
    memcpy(entry.texts, description.texts, sizeof entry.texts);
    scans_start();
    process.recording = true;
    if (state_process(&entry))
        pending_file_enter();
    else
        process.recording = false;
}

static bool start_unwinder(void) {
#ifndef __x86_64__
    runtimes.flags |= RUNTIME_CUT_BY_LIBUNWIND; // or, to the same effect, by bare_code.c
#endif
    if (process.settings.unwind == UNWIND_LIBUNWIND)
        runtimes.flags |= RUNTIME_CUT_BY_LIBUNWIND;
    if (process.settings.unwind == UNWIND_RULES || libunwind_load())
        return true;
    complain("not tracing: cannot load", LIBUNWIND_NAME, 0);
    return false;
}

// Above any epoch of an ancestor or of an earlier recording, which a thread may still hold.
static uint64_t new_epoch(void) {
    static uint64_t generation;
    return ++generation << 36;
}

static void get_to_know(void *program) {
    take_identity();
    describe(program);
    own_stack_note_first_thread();
}

static void announce_program(void) {
    KERNEL(madvise, &gate, sizeof gate, MADV_WIPEONFORK);
    announce_process((struct fork_origin){0});
    if (runtimes.flags & RUNTIME_PYTHON) // without -X perf it generates no code
        runtimes_announce(runtimes.flags);
}

static void start(void *program) {
    get_to_know(program);
    if (!chunk_packer_start()) {
        complain("not tracing", NULL, ENOMEM);
    } else if (start_unwinder() && trace_path_open(program_name())) {
        announce_program();
        gate.epoch = 1;
    }
}

void lifecycle_start(struct program *program) {
    run_aside(start, program);
}

bool lifecycle_start_dormant(struct program *program) {
    run_aside(get_to_know, program);
    descriptors_note_threads(process.was_loaded_late);
    return start_unwinder();
}

// What starts anew in a forked child, and in another recording of the same process.
static void forget_own_recording(void) {
    stream_after_fork();
    spare_memory_reset();
    chunk_packer_after_fork();
    capture_after_fork();
    resident_after_fork();
    title_forget();
    perf_map_after_fork();
}

long lifecycle_attach(const struct program *program, const char *path, struct descriptor_use trace,
                      struct descriptor_use pending) {
    take_key();
    forget_own_recording();
    forget_facts();
    runtimes_forget_announcements();
    sampler_forget_all();
    module_parts_forget_all();
    description.flags =
        (description.flags & PROCESS_COMMAND_CUT) | program->flags | PROCESS_ATTACHED;
    description.texts[2] = (struct iovec){(void *)program->allocator, strlen(program->allocator)};
    long result = trace_path_adopt(path, trace, pending);
    if (result < 0 || !chunk_packer_start())
        return result < 0 ? result : -ENOMEM;
    gate.epoch = new_epoch(); // first, or another thread would take this for a forked child
    announce_program();
    return process.recording ? 0 : -EIO;
}

static void stop_if_abandoned(void *unused) {
    (void)unused;
    if (!process.recording || pending_file_has_attach_lock())
        return;
    restate_process();
    trace_file_append(
        &(struct entry){ENTRY_DETACH, ENTRY_NUMBERS(read_ordered_ticks(&process.clock))});
    process.recording = false;
}

void lifecycle_check_attachment(uint64_t ticks) {
    enum { LOOK_TICKS = 1 << 26 }; // some hundredths of a second
    static _Atomic uint64_t looked_ticks;
    const uint32_t *attachment = process.attachment;
    if (attachment && __atomic_load_n(attachment, __ATOMIC_SEQ_CST) == DETACHED) {
        process.recording = false;
    } else if (attachment &&
               (ticks == UINT64_MAX || (int64_t)(ticks - looked_ticks) >= LOOK_TICKS)) {
        looked_ticks = read_quick_ticks();
        run_aside(stop_if_abandoned, NULL);
    }
    if (!process.recording)
        gate_announce_change();
}

bool lifecycle_detach(void) {
    enum { TRIES = 100 }; // of a millisecond
    gate_announce_change();
    bool is_quiet = false;
    for (int i = 0; i < TRIES && !is_quiet; i++)
        is_quiet = recorders_put_to_sleep();
    if (!is_quiet)
        return false;
    trace_file_refuse_entries();
    cpu_threads_stop();
    gate.epoch = 0;
    trace_file_close();
    pending_file_close();
    resident_after_fork(); // which closes its file
    return true;
}

void lifecycle_before_fork(void) {
    lifecycle_notice_fork();
    perf_map_before_fork();
    fork_count++;
    fork_ticks = read_ordered_ticks(&process.clock);
}

void lifecycle_after_fork_in_parent(void) {
    fork_ticks = 0;
}

static void start_child(void *unused) {
    (void)unused;
    struct fork_origin origin = {process.key, fork_ticks, this_thread.number};
    // Without the handlers, all we know is that the fork came after this thread's last event.
    if (!origin.ticks)
        origin.ticks = this_thread.recorder
                           ? this_thread.recorder->stream.writer.ticks + FORK_MIN_TICKS
                           : read_ordered_ticks(&process.clock);
    // Nor was such a fork counted.
    uint64_t fork_number = fork_ticks ? fork_count : (uint64_t)kernel_pid() << 32;
    fork_ticks = 0;
    take_identity();
    trace_file_notice_time_namespace();
    process.exit_phase = NOT_EXITING;
    recorders_after_fork();
    forget_own_recording();
    sampler_after_fork(hash_pair(fork_number, origin.thread));
    announce_process(origin);
    gate.epoch = new_epoch();
    if (process.settings.cpu_hz && process.recording)
        cpu_threads_after_fork();
}

void lifecycle_notice_fork(void) {
    if (likely(gate.epoch) || !process.recording)
        return;
    if (!atomic_exchange(&gate.child_is_starting, true)) {
        pool_after_fork(&aside_stacks);
        run_aside(start_child, NULL);
    }
    for (int i = 0; i < WAIT_ROUNDS && !gate.epoch; i++)
        sleep_us(WAIT_US);
}

void lifecycle_after_fork_in_child(void) {
    cpu_threads_lose_timers();
    if (process.end_attachment && !process.recording) { // it may be attached to later
        take_identity();
        pool_after_fork(&aside_stacks);
        recorders_after_fork();
    }
    // An earlier handler may have allocated, and so have started the child already.
    if (fork_ticks) {
        gate.epoch = 0;
        gate.child_is_starting = false;
    }
    lifecycle_notice_fork();
}

static void append(void *context) {
    const struct entry *entry = context;
    if (entry->kind == ENTRY_NOTICE)
        return state_fact(entry);
    restate_process();
    trace_file_append(entry);
}

void lifecycle_note(struct entry *entry) {
    lifecycle_notice_fork();
    if (process.recording)
        run_aside(append, entry);
}

static void hold_files_open(void *unused) {
    (void)unused;
    descriptor_hold_open(trace_file_descriptor());
    descriptor_hold_open(pending_file_descriptor());
}

void lifecycle_before_losing_access(void) {
    lifecycle_notice_fork();
    if (process.recording)
        run_aside(hold_files_open, NULL);
}

static bool append_exit(int status) {
    restate_process();
    return trace_file_append(&(struct entry){ENTRY_EXIT, ENTRY_NUMBERS(status & 0xff)});
}

static void flush_and_leave(int status) {
    stream_claim_exit();
    if (process.settings.cpu_hz)
        cpu_samples_end_process();
    recorders_flush_for_exit();
    capture_report_checks();
    restate_process();
    title_note(true);
    if (runtimes.has_generated_code)
        perf_map_catch_up();
    // Chunks that could not be written stay in the pending file, unless the user set the limit.
    bool is_whole = !chunk_packer_has_failed() && append_exit(status);
    if (is_whole || trace_file_reached_size_limit())
        pending_file_leave();
    trace_file_seal();
}

struct ending {
    int status;
    bool is_first;
};

static void end(void *context) {
    struct ending *ending = context;
    int status = ending->status;
    enum exit_phase phase = NOT_EXITING;
    ending->is_first = atomic_compare_exchange_strong(&process.exit_phase, &phase, EXIT_FLUSHING);
    if (ending->is_first) {
        exit_status = status;
        flush_and_leave(status);
        process.exit_phase = EXIT_FLUSHED;
    } else if (phase == EXIT_FLUSHED && status != exit_status && !chunk_packer_has_failed()) {
        exit_status = status; // a late exit handler has called _exit
        append_exit(status);
    }
    for (int i = 0; i < WAIT_ROUNDS && process.exit_phase == EXIT_FLUSHING; i++)
        sleep_us(WAIT_US);
}

void lifecycle_exit(int status, const void *exit_function) {
    if (!gate.epoch || (process.end_attachment && !process.recording))
        return;
    long pid = kernel_pid();
    struct ending ending = {.status = status};
    if (pid == process.pid || pid < 0)
        run_aside(end, &ending);
    // Last, so that the events are safe whatever becomes of the scan.
    if (ending.is_first)
        scan_self(SCAN_AT_EXIT, exit_function);
}
