// spananalyze attach: records a running process for a while, and leaves it running.
#include "analyze/cli/options/recording.h"
#include "analyze/commands/attach/answers.h"
#include "analyze/commands/attach/injection.h"
#include "analyze/present/output/terminal.h"
#include "analyze/read/traced_process.h"
#include "analyze/support/child.h"
#include "analyze/support/recorder_path.h"
#include "analyze/support/text.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LOOK_MS = 20,
    // Between an exec and the new program's start, nobody writes.
    LOOKS_WITHOUT_WRITERS = 25,
    MS_NS = 1000000,
    START_PATIENCE_MS = 20000,
    QUIET_PATIENCE_MS = 1000, // with a dormant process that does not allocate
};

static const struct option_spec attach_options[] = {
    {"for", 0, OPTION_DURATION, "TIME", "record for this long, as in 60s, and not until Ctrl-C"},
    {"children", 0, OPTION_FLAG, NULL, "also attach to the descendants that it has already"},
    {"despite-seccomp", 0, OPTION_FLAG, NULL, "go on even if the process has a seccomp filter"},
    {0},
};

struct attachment {
    const struct arguments *arguments;
    uint32_t pid;
    char *library;
    struct output output;
    struct answerer answerer;
    uint64_t duration_ns;
};

static volatile sig_atomic_t is_interrupted;

static void note_interruption(int number) {
    (void)number;
    is_interrupted = true;
}

static void handle_signals(void) {
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    // A second one ends us at once, which the process survives too.
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        sigaction(endings[i],
                  &(struct sigaction){.sa_handler = note_interruption,
                                      .sa_flags = SA_RESETHAND | SA_RESTART},
                  NULL);
    signal(SIGTSTP, SIG_IGN); // Ctrl-Z could leave the process standing still
    signal(SIGPIPE, SIG_IGN);
}

static bool replace_mode(struct control_page *page, enum hook_mode from, enum hook_mode to) {
    return __sync_bool_compare_and_swap(&page->mode, from, to);
}

struct way_in {
    struct control_page *page; // of a dormant process
    enum hook_mode mode;       // that it had
    uint64_t entry;            // or else this, if it has the library
};

static bool find_way_in(const struct attachment *attachment, uint32_t pid, struct way_in *way,
                        struct error *error) {
    if (!is_alive(pid))
        return FAIL(error, "there is no running process %u", pid);
    if (!option_given(attachment->arguments, "despite-seccomp") && !check_seccomp(pid, error))
        return false;
    *way = (struct way_in){.page = map_control_page(pid)};
    struct scan_facts facts;
    bool is_recording = false,
         has_library = !way->page && read_recorder_facts(pid, &facts, &is_recording);
    if (!way->page && !has_library)
        return !errno || explain_refusal(pid, errno, error);
    if (way->page ? way->page->version != ATTACH_VERSION : facts.version != SCAN_FACTS_VERSION)
        return FAIL(error,
                    "process %u has the library of another release of spantrace; use that "
                    "release's spananalyze",
                    pid);
    way->entry = has_library ? facts.attach_entry : 0;
    return way->page || way->entry ||
           FAIL(error,
                "process %u was started under the preload, and has its own trace. Read that with "
                "--from, or start it with SPANTRACE_START=off",
                pid);
}

static bool invite(struct attachment *attachment, uint32_t pid, struct way_in *way,
                   struct error *error) {
    const struct invitation *invitation = &attachment->answerer.invitation;
    if (!way->page)
        return inject_invitation(pid, invitation, attachment->library, way->entry, error);
    // An attach that was killed may have left its invitation.
    way->page->invitation = *invitation;
    enum hook_mode mode = way->page->mode;
    way->mode = is_recording_mode(mode) ? mode : HOOKS_DORMANT;
    return (mode != HOOKS_ANSWERING && replace_mode(way->page, mode, HOOKS_INVITED)) ||
           FAIL(error, "process %u is busy with another attach; try again", pid);
}

// A dormant process answers when it next allocates. One that has begun to is waited for.
static bool await_start(struct attachment *attachment, uint32_t pid, const struct way_in *way,
                        uint64_t patience_ns, struct error *error) {
    struct answerer *answerer = &attachment->answerer;
    uint64_t start_ns = scanner_now_ns(), news_ns = start_ns;
    bool has_said_so = false;
    for (answerer->told_by = 0; answerer->told_by != pid;) {
        uint64_t waited_ns = scanner_now_ns() - start_ns;
        bool is_quiet = way->page && way->page->mode == HOOKS_INVITED;
        if (is_quiet && (is_interrupted || waited_ns >= patience_ns) &&
            replace_mode(way->page, HOOKS_INVITED, way->mode))
            return FAIL(error,
                        "process %u has not allocated anything meanwhile, so there is no trace",
                        pid);
        if (is_quiet && !has_said_so && waited_ns / MS_NS >= QUIET_PATIENCE_MS) {
            print_to_stderr("spananalyze: waiting for process %u to allocate", pid);
            has_said_so = true;
        }
        if (!is_alive(pid))
            return FAIL(error, "process %u has ended", pid);
        if (answer_next(answerer, LOOK_MS) || is_quiet)
            news_ns = scanner_now_ns();
        if ((scanner_now_ns() - news_ns) / MS_NS > START_PATIENCE_MS)
            return FAIL(
                error,
                "process %u does not answer: it may lack a free descriptor, or may not use sockets",
                pid);
    }
    return !answerer->cause.message[0] ||
           FAIL(error, "cannot attach to process %u: %s", pid, answerer->cause.message);
}

static bool attach_by(struct attachment *attachment, uint32_t pid, struct way_in *way,
                      uint64_t patience_ns, struct error *error) {
    bool is_attached = invite(attachment, pid, way, error) &&
                       await_start(attachment, pid, way, patience_ns, error);
    if (way->page)
        munmap(way->page, sizeof *way->page);
    return is_attached;
}

static void attach_to_children(struct attachment *attachment, const pid_list *children) {
    if (children->count && !option_given(attachment->arguments, "children")) {
        print_to_stderr(
            "spananalyze: its %zu present child process%s left out; --children takes them in",
            children->count, children->count == 1 ? " is" : "es are");
        return;
    }
    for (size_t i = 0; i < children->count && !is_interrupted; i++) {
        struct error cause;
        struct way_in way;
        if (!find_way_in(attachment, children->items[i], &way, &cause) ||
            !attach_by(attachment, children->items[i], &way, (uint64_t)QUIET_PATIENCE_MS * MS_NS,
                       &cause))
            print_to_stderr("spananalyze: warning: a child is left out: %s", cause.message);
    }
}

static void record_until_end(struct attachment *attachment) {
    uint64_t start_ns = scanner_now_ns();
    for (int lonely_looks = 0; !is_interrupted && lonely_looks < LOOKS_WITHOUT_WRITERS;) {
        uint64_t recorded_ns = scanner_now_ns() - start_ns;
        if (recorded_ns >= attachment->duration_ns)
            return;
        uint64_t left_ms = (attachment->duration_ns - recorded_ns) / MS_NS;
        answer_next(&attachment->answerer, left_ms < LOOK_MS ? (int)left_ms + 1 : LOOK_MS);
        lonely_looks = output_has_writers(&attachment->output) ? 0 : lonely_looks + 1;
    }
}

// Runs another of our commands, of which only the warnings are shown.
static bool run_ourselves(char *const *words) {
    struct child child;
    struct error error;
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    bool is_done = child_run(words, nowhere, &child, &error) && child.wait_status == 0;
    close(nowhere);
    return is_done;
}

static void ask_for_own_scan(uint32_t pid) {
    struct control_page *page = map_control_page(pid);
    if (!page)
        return;
    enum hook_mode mode = page->mode;
    bool is_asked = is_recording_mode(mode) && replace_mode(page, mode, HOOKS_ASKED_TO_SCAN);
    for (int ms = 0; ms < QUIET_PATIENCE_MS && page->mode == HOOKS_ASKED_TO_SCAN; ms++)
        usleep(1000);
    if (is_asked && replace_mode(page, HOOKS_ASKED_TO_SCAN, mode))
        print_to_stderr("spananalyze: warning: process %u has no scan: it cannot be stopped from "
                        "outside, and did not allocate",
                        pid);
    while (page->mode == HOOKS_ANSWERING && is_alive(pid))
        usleep(1000);
    munmap(page, sizeof *page);
}

static void scan_if_attached(uint32_t pid, uint64_t trace_id) {
    struct scan_facts facts;
    bool is_recording = false, is_visible = read_recorder_facts(pid, &facts, &is_recording);
    if (is_visible ? !is_recording || facts.trace_id != trace_id : !errno)
        return;
    char *number = xasprintf("%u", pid);
    if (!is_visible || !run_ourselves((char *[]){"/proc/self/exe", "scan", number, NULL}))
        ask_for_own_scan(pid);
    free(number);
}

static void scan_all(const struct attachment *attachment) {
    const char *setting = getenv("SPANTRACE_SCAN");
    struct raw_trace trace;
    if ((setting && strcmp(setting, "off") == 0) ||
        !raw_trace_open(&trace, attachment->output.path, false))
        return;
    raw_trace_close(&trace);
    pid_list descendants = list_descendants(attachment->pid);
    scan_if_attached(attachment->pid, trace.header.trace_id);
    for (size_t i = 0; i < descendants.count; i++)
        scan_if_attached(descendants.items[i], trace.header.trace_id);
    free(descendants.items);
}

// The binaries of a container are in reach only while it runs.
static void keep_names(const struct attachment *attachment) {
    if (shares_with_us(attachment->pid, "root"))
        return;
    char *root = xasprintf("/proc/%u/root", attachment->pid), *path = attachment->output.path;
    char *packed = xasprintf("%s.packing", path);
    if (!run_ourselves(
            (char *[]){"/proc/self/exe", "pack", "--sysroot", root, "-o", packed, path, NULL}) ||
        rename(packed, path) != 0)
        print_to_stderr("spananalyze: warning: for names, read the trace with --sysroot %s", root);
    free(packed);
    free(root);
}

static bool attach_and_record(struct attachment *attachment, struct way_in *way,
                              struct error *error) {
    pid_list children = list_descendants(attachment->pid);
    bool is_attached = attach_by(attachment, attachment->pid, way, attachment->duration_ns, error);
    if (is_attached)
        attach_to_children(attachment, &children);
    free(children.items);
    if (!is_attached)
        return false;
    print_to_stderr("spananalyze: recording process %u%s", attachment->pid,
                    attachment->duration_ns == UINT64_MAX ? "; Ctrl-C ends it" : "");
    record_until_end(attachment);
    scan_all(attachment);
    return true;
}

static bool finish(const struct attachment *attachment, struct error *error) {
    const struct output *output = &attachment->output;
    if (!output_finish(output, error))
        return false;
    keep_names(attachment);
    print_patching_warnings(output->path);
    char *quoted = text_quote_for_shell(output->name);
    print_to_stderr("spananalyze: wrote %s; read it with: spananalyze %s", output->name, quoted);
    free(quoted);
    return true;
}

static int run_attach(const struct arguments *arguments, struct error *error) {
    struct attachment attachment = {arguments,
                                    .duration_ns = option_number(arguments, "for", UINT64_MAX)};
    struct way_in way;
    if (!parse_pid(arguments->files.items[0], &attachment.pid, error) ||
        !set_recording_variables(arguments, error) ||
        !find_way_in(&attachment, attachment.pid, &way, error))
        return STATUS_FAILED;
    attachment.library = find_recorder(error);
    attachment.answerer =
        (struct answerer){.output = &attachment.output, .library = attachment.library};
    bool is_done = false;
    handle_signals();
    if (attachment.library && answerer_open(&attachment.answerer, attachment.pid, error)) {
        const char *pattern = getenv("SPANTRACE_OUTPUT");
        bool has_trace =
            output_create(&attachment.output, pattern && *pattern ? pattern : "trace.zst",
                          attachment.pid, error) &&
            attach_and_record(&attachment, &way, error);
        is_done = has_trace && finish(&attachment, error);
        output_close(&attachment.output, !has_trace);
    }
    free(attachment.library);
    return is_done ? STATUS_DONE : STATUS_FAILED;
}

const struct command attach_command = {
    .name = "attach",
    .summary = "record a running process for a while, and leave it running",
    .operands = "PID",
    .description =
        "Follows its threads, and the libraries and programs that it starts, until the time "
        "is up or Ctrl-C. Then it scans the process, and lets go of it. This takes ptrace, "
        "unless the process was preloaded with SPANTRACE_START=off.",
    .options = {attach_options, recording_options, span_options},
    .examples = {{"attach --for 60s -o now.zst 4242", "a minute of a server"},
                 {"attach --children --span '*Command' 4242", "with its workers, and with spans"}},
    .min_files = 1,
    .max_files = 1,
    .run = run_attach,
};
