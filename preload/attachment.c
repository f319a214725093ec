#include "preload/attachment.h"

#include "collector/cpu_threads.h"
#include "collector/file/trace_path.h"
#include "collector/scans.h"
#include "collector/system/aside.h"
#include "collector/system/complain.h"
#include "collector/system/text.h"
#include "preload/allocators/allocator.h"
#include "preload/allocators/unseen.h"
#include "preload/attaching/control_page.h"
#include "preload/attaching/questions.h"
#include "preload/launch/environment.h"
#include "preload/launch/inheritance.h"
#include "preload/patching/patching.h"

enum phase { PHASE_IDLE, PHASE_CHANGING, PHASE_ATTACHED };

enum {
    MAX_VARIABLES = 24,
    CAUSE_BYTES = 512,
    WAIT_US = 200,
    WAIT_ROUNDS = 5000,
    // Other threads wait this long for the start, so that it is one moment for all of them.
    START_PATIENCE_NS = 20000000,
};

static _Atomic enum phase phase;
static _Atomic uint64_t answering_since_ns;
static _Atomic int module_changes;
static bool has_leftovers; // of the last attachment, since a thread was still in a hook
static struct program program;
// The variables that attach has sent. A thread that starts a program may still read the last ones.
static struct settings_text {
    struct answer answer;
    char *variables[MAX_VARIABLES + 2];
} sent[2];

static bool change_phase(enum phase from, enum phase to) {
    return atomic_compare_exchange_strong(&phase, &from, to);
}

static bool change_mode(enum hook_mode from, enum hook_mode to) {
    return __sync_bool_compare_and_swap(&control.page.mode, from, to);
}

static enum hook_mode settled_mode(void) {
    return process.recording ? recording_mode() : HOOKS_DORMANT;
}

// After vfork, or a fork that bypassed the C library, the state is another process's.
static bool is_own_process(void) {
    return kernel_pid() == process.pid;
}

void attachment_begin_module_change(void) {
    // Pairs with wait_for_module_changes, which follows the change of phase.
    module_changes++;
    for (int i = 0; phase == PHASE_CHANGING && i < WAIT_ROUNDS; i++) {
        module_changes--;
        sleep_us(WAIT_US);
        module_changes++;
    }
}

void attachment_end_module_change(void) {
    module_changes--;
}

static void wait_for_module_changes(void) {
    for (int i = 0; module_changes > 0 && i < WAIT_ROUNDS / 10; i++)
        sleep_us(WAIT_US);
}

static void let_go(void *unused) {
    (void)unused;
    change_mode(recording_mode(), HOOKS_DORMANT);
    process.recording = false;
    inheritance_set(NULL);
    wait_for_module_changes();
    patching_undo();
    has_leftovers = !lifecycle_detach();
}

static void end_attachment(void) {
    if (phase != PHASE_ATTACHED || !is_own_process() ||
        !change_phase(PHASE_ATTACHED, PHASE_CHANGING))
        return;
    run_aside(let_go, NULL);
    phase = PHASE_IDLE;
}

// The payload is the trace's path, and then assignments. Returns the place for one more.
static char **take_settings(struct settings_text *text) {
    char **variable = text->variables;
    char *end = text->answer.payload + text->answer.payload_bytes;
    for (char *at = text->answer.payload;
         (at += strlen(at) + 1) < end && variable < text->variables + MAX_VARIABLES;)
        *variable++ = at;
    variable[0] = variable[1] = NULL;
    environment_override(text->variables);
    struct settings settings = {0};
    environment_read_settings(&settings);
    settings.unwind = process.settings.unwind;
    settings.portable_clock = process.settings.portable_clock;
    process.settings = settings;
    return variable;
}

static struct failure begin_recording(void) {
    static size_t turn;
    struct settings_text *text = &sent[turn++ % 2];
    answer_release(&text->answer);
    text->answer = ask_attach(ASK_FILES, (struct iovec){0});
    const struct descriptor_use *files = text->answer.files;
    if (files[1].fd < 0) {
        descriptor_done(files[0]);
        return (struct failure){"it could not receive the trace's descriptors", 0};
    }
    char **session = take_settings(text);
    wait_for_module_changes();
    struct program attached = program;
    patching_prepare(&attached);
    long result = lifecycle_attach(&attached, text->answer.payload, files[0], files[1]);
    struct failure failure = patching_start();
    if (result < 0)
        return (struct failure){"it cannot write the trace", (int)-result};
    if (failure.cause)
        return failure;
    *session = trace_path_session_assignment();
    inheritance_set(text->variables);
    // glibc's arenas can be found at any time. Another allocator has mapped its own unseen.
    scan_facts.has_unlisted_arenas = !strstr(attached.allocator, "/libc.");
    allocator_publish();
    unseen_start(true);
    if (process.settings.cpu_hz) {
        cpu_threads_start();
        cpu_threads_summon_others();
    }
    return failure;
}

static void tell_start(struct failure failure) {
    char cause[CAUSE_BYTES];
    struct text text = text_in(cause, sizeof cause);
    text_add(&text, failure.cause ? failure.cause : "");
    if (failure.error_number)
        text_add_error(&text, failure.error_number);
    struct answer answer = ask_attach(TELL_START, (struct iovec){cause, text.length});
    answer_release(&answer);
}

static void accept_invitation(void *invitation) {
    // An idle process has not noticed yet that the last attachment is over.
    lifecycle_check_attachment(UINT64_MAX);
    if (!process.recording)
        end_attachment();
    for (int i = 0; i < WAIT_ROUNDS && phase == PHASE_CHANGING; i++)
        sleep_us(WAIT_US);
    if (!change_phase(PHASE_IDLE, PHASE_CHANGING)) {
        struct invitation earlier = questions_swap_invitation(*(struct invitation *)invitation);
        tell_start((struct failure){"another attach is recording it", 0});
        questions_swap_invitation(earlier);
        change_mode(HOOKS_ANSWERING, settled_mode());
        return;
    }
    questions_swap_invitation(*(struct invitation *)invitation);
    has_leftovers = has_leftovers && !lifecycle_detach();
    struct failure failure = {"one of its threads still stands in a hook of the last attachment",
                              0};
    if (!has_leftovers && (failure = begin_recording()).cause)
        let_go(NULL);
    __atomic_store_n(&control.page.mode, failure.cause ? HOOKS_DORMANT : recording_mode(),
                     __ATOMIC_RELEASE);
    phase = failure.cause ? PHASE_IDLE : PHASE_ATTACHED;
    tell_start(failure);
}

static bool begin_answering(enum hook_mode from) {
    answering_since_ns = read_machine_ns(&process.clock);
    return change_mode(from, HOOKS_ANSWERING);
}

bool attachment_answer(bool may_scan) {
    enum hook_mode mode = hook_mode();
    bool is_free_to = !is_aside && this_thread.epoch != EPOCH_IN_HOOK && is_own_process();
    if (mode == HOOKS_INVITED && is_free_to && begin_answering(mode)) {
        struct invitation invitation = control.page.invitation;
        int saved_errno = errno;
        run_aside(accept_invitation, &invitation);
        errno = saved_errno;
    } else if (mode == HOOKS_ASKED_TO_SCAN && is_free_to && may_scan && begin_answering(mode)) {
        scan_self(SCAN_BY_CALL, NULL);
        change_mode(HOOKS_ANSWERING, settled_mode());
    }
    while (hook_mode() == HOOKS_ANSWERING && phase != PHASE_ATTACHED && is_free_to &&
           read_machine_ns(&process.clock) - answering_since_ns < START_PATIENCE_NS)
        sleep_us(WAIT_US);
    return phase != PHASE_ATTACHED;
}

// What attach makes a thread call, in a process that has no control page.
EXPORT void spantrace_attach(struct invitation *invitation);
void spantrace_attach(struct invitation *invitation) {
    if (process.end_attachment && is_own_process())
        run_aside(accept_invitation, invitation);
}

static void share_control_page(void *is_first) {
    enum hook_mode mode = settled_mode();
    control.page.mode = process.was_loaded_late || is_first ? mode : control.page.mode;
    long result = process.was_loaded_late ? 0 : control_page_share(mode);
    if (result < 0 && is_first)
        complain("cannot wait for attach", NULL, (int)-result);
}

void attachment_start(const struct program *described) {
    program = *described;
    process.end_attachment = end_attachment;
    phase = gate.epoch ? PHASE_ATTACHED : PHASE_IDLE;
    scan_facts.own_address = (uintptr_t)&scan_facts;
    scan_facts.recording_flag = (uintptr_t)&process.recording;
    scan_facts.attach_entry = (uintptr_t)spantrace_attach;
    // Whatever the program has done so far went unseen.
    if (!process.recording)
        scan_facts.program_asks_sizes = scan_facts.program_uses_brk = true;
    scan_facts.has_unguarded_stacks = process.was_loaded_late;
    run_aside(share_control_page, &program);
    if (!process.recording)
        end_attachment();
}

void attachment_after_fork(void) {
    if (!process.end_attachment)
        return;
    module_changes = 0;
    run_aside(share_control_page, NULL);
    // The thread that was starting or ending it is gone.
    if (phase == PHASE_CHANGING || (phase == PHASE_ATTACHED && !process.recording)) {
        phase = PHASE_ATTACHED;
        process.recording = false;
        end_attachment();
    }
}
