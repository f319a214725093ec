#include "collector/lifecycle.h"

#include "collector/file/chunk_packer.h"
#include "collector/file/pending_file.h"
#include "collector/file/trace_file.h"
#include "collector/file/trace_path.h"
#include "collector/recorder.h"
#include "collector/resident.h"
#include "collector/sampler.h"
#include "collector/stack/libunwind_walk.h"
#include "collector/system/complain.h"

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
} description;

static __thread uint64_t fork_ticks;

static void describe(const struct program *program) {
    struct dl_find_object executable;
    size_t path_bytes = 0;
    if (_dl_find_object((void *)getauxval(AT_ENTRY), &executable) == 0) {
        path_bytes = module_path(&executable, description.bytes, PATH_MAX);
        process.literals = module_literals(&executable);
    }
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
    description.texts[0] = (struct iovec){description.bytes, path_bytes};
    description.texts[1] = (struct iovec){command, command_bytes};
    description.texts[2] = (struct iovec){(void *)program->allocator, strlen(program->allocator)};
}

// Pids come back, and an exec keeps one; with the time and the kernel's random bytes a key does
// not.
static void take_identity(void) {
    uint64_t random = 0;
    memcpy(&random, (const void *)getauxval(AT_RANDOM), sizeof random);
    process.pid = (uint32_t)KERNEL(getpid);
    // Cut to 32 bits, because the same bytes guard the program's stack.
    uint64_t seed = hash_pair(random, process.pid) >> 32;
    process.key = hash_pair(seed << 32 | process.pid, read_clock_ns(CLOCK_MONOTONIC_RAW)) | 1;
}

static void announce_process(struct fork_origin origin) {
    struct entry entry = {
        ENTRY_PROCESS,
        ENTRY_NUMBERS(process.pid, (uint64_t)KERNEL(getppid), origin.process, origin.ticks,
                      origin.thread, description.flags, process.settings.sample_interval_bytes),
        .text_count = MAX_ENTRY_TEXTS,
    };
    memcpy(entry.texts, description.texts, sizeof entry.texts);
    process.recording = true;
    if (trace_file_append(&entry))
        pending_file_enter();
    else
        process.recording = false;
}

static bool start_unwinder(void) {
#ifndef __x86_64__
    process.settings.unwind = UNWIND_LIBUNWIND;
#endif
    if (process.settings.unwind == UNWIND_RULES || libunwind_load())
        return true;
    complain("not tracing: cannot load", LIBUNWIND_NAME, 0);
    return false;
}

void lifecycle_start(const struct program *program) {
    uint64_t mask = signals_block();
    take_identity();
    describe(program);
    if (start_unwinder() && trace_path_open()) {
        KERNEL(madvise, &gate, sizeof gate, MADV_WIPEONFORK);
        announce_process((struct fork_origin){0});
        gate.epoch = 1;
    }
    signals_restore(mask);
}

void lifecycle_before_fork(void) {
    lifecycle_notice_fork();
    fork_ticks = read_ordered_ticks(process.clock);
}

void lifecycle_after_fork_in_parent(void) {
    fork_ticks = 0;
}

static void start_child(void) {
    uint64_t mask = signals_block();
    struct fork_origin origin = {process.key, fork_ticks, this_thread.number};
    // Without the handlers, all we know is that the fork came after this thread's last event.
    if (!origin.ticks)
        origin.ticks = this_thread.recorder
                           ? this_thread.recorder->stream.writer.ticks + FORK_MIN_TICKS
                           : read_ordered_ticks(process.clock);
    fork_ticks = 0;
    take_identity();
    process.exit_phase = NOT_EXITING;
    recorders_after_fork();
    stream_after_fork();
    chunk_packer_after_fork();
    capture_after_fork();
    resident_after_fork();
    sampler_after_fork();
    announce_process(origin);
    // Above any epoch of an ancestor, which a thread may still hold.
    static uint64_t generation;
    gate.epoch = ++generation << 40;
    signals_restore(mask);
}

void lifecycle_notice_fork(void) {
    if (likely(gate.epoch) || !process.recording)
        return;
    if (!atomic_exchange(&gate.child_is_starting, true))
        start_child();
    for (int i = 0; i < WAIT_ROUNDS && !gate.epoch; i++)
        sleep_us(WAIT_US);
}

void lifecycle_after_fork_in_child(void) {
    // An earlier handler may have allocated, and so have started the child already.
    if (fork_ticks) {
        gate.epoch = 0;
        gate.child_is_starting = false;
    }
    lifecycle_notice_fork();
}

static void append_if_recording(const struct entry *entry) {
    lifecycle_notice_fork();
    if (process.recording)
        trace_file_append(entry);
}

void lifecycle_note_exec(uint32_t pid, const char *path, struct clock_pair before) {
    bool readable = address_is_readable((uintptr_t)path & -sizeof(uintptr_t));
    append_if_recording(&(struct entry){
        ENTRY_EXEC, .written = before, ENTRY_NUMBERS(pid ? pid : (uint64_t)KERNEL(getpid)),
        .texts = {{(void *)path, readable ? strnlen(path, PATH_MAX) : 0}}, .text_count = 1});
}

void lifecycle_note_exec_failed(void) {
    append_if_recording(
        &(struct entry){ENTRY_EXEC_FAILED, ENTRY_NUMBERS((uint64_t)KERNEL(getpid))});
}

void lifecycle_note_child_end(uint32_t pid, int wait_status) {
    append_if_recording(
        &(struct entry){ENTRY_CHILD_END, ENTRY_NUMBERS(pid, (uint32_t)wait_status)});
}

static void flush_and_leave(int status) {
    stream_claim_exit();
    recorders_flush_for_exit();
    capture_report_checks();
    bool whole = trace_file_append(&(struct entry){ENTRY_EXIT, ENTRY_NUMBERS(status & 0xff)});
    // Chunks that could not be written stay in the pending file, unless the user set the limit.
    if (whole || trace_file_reached_size_limit())
        pending_file_leave();
    trace_file_seal();
}

void lifecycle_exit(int status) {
    if (!gate.epoch || KERNEL(getpid) != process.pid)
        return;
    uint64_t mask = signals_block();
    enum exit_phase phase = NOT_EXITING;
    if (atomic_compare_exchange_strong(&process.exit_phase, &phase, EXIT_FLUSHING)) {
        flush_and_leave(status);
        process.exit_phase = EXIT_FLUSHED;
    }
    for (int i = 0; i < WAIT_ROUNDS && process.exit_phase == EXIT_FLUSHING; i++)
        sleep_us(WAIT_US);
    signals_restore(mask);
}
