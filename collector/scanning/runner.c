#include "collector/scanning/runner.h"

#include "collector/file/chunk_packer.h"
#include "collector/state/process_state.h"
#include "collector/system/pages.h"
#include "collector/system/text.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

static int write_entry(void *unused, const struct scan_entry *scanned) {
    (void)unused;
    struct entry entry = {scanned->kind, .number_count = scanned->number_count};
    memcpy(entry.numbers, scanned->numbers, sizeof scanned->numbers);
    return pack_and_append(&entry, scanned->columns, scanned->columns[1].iov_len ? 2 : 1);
}

static void write_result(enum scan_occasion occasion, struct scan_result result) {
    result.ticks = result.ticks ? result.ticks : read_ordered_ticks(&process.clock);
    struct scan_entry entry = scan_last_entry(occasion, &result);
    int error = write_entry(NULL, &entry);
    if (!error || !result.layout.iov_len)
        return;
    result = (struct scan_result){SCAN_CUT_SHORT, error, .ticks = result.ticks};
    entry = scan_last_entry(occasion, &result);
    write_entry(NULL, &entry);
}

void write_no_scan(enum scan_occasion occasion, enum scan_outcome outcome, long error,
                   uint64_t resident_bytes) {
    write_result(occasion,
                 (struct scan_result){outcome, (int)-error, .resident_bytes = resident_bytes});
}

// Returns the error that kept the threads from being stopped, and then has written nothing; or 0.
static int scan_and_write(const struct scan_request *request, int race_error) {
    void *workspace = pages_map(scan_workspace_bytes());
    struct scan_result result = {SCAN_CUT_SHORT, .error_number = ENOMEM};
    if (workspace)
        result = scan_process(request, workspace);
    bool is_unstopped = result.outcome == SCAN_RACED && !result.layout.iov_len;
    if (result.outcome == SCAN_RACED && !is_unstopped)
        result.error_number = race_error;
    if (!is_unstopped)
        write_result(request->occasion, result);
    pages_unmap(workspace, scan_workspace_bytes());
    return is_unstopped ? result.error_number : 0;
}

// In a container, /proc may be that of another pid namespace.
static bool proc_knows_our_pids(void) {
    char link[16] = "";
    const char *cursor = link;
    uint64_t pid = 0;
    KERNEL(readlinkat, AT_FDCWD, "/proc/self", link, sizeof link - 1);
    return text_take_number(&cursor, 10, &pid) && (long)pid == kernel_pid();
}

static void scan_parent(struct scan_request *request, uint64_t fork_ticks, int race_error) {
    // If a filter kills us for ptrace, no core is wanted. Only a limit of 1 also stops a piped one.
    KERNEL(prlimit64, 0, RLIMIT_CORE, (&(struct rlimit){1, 1}), NULL);
    static char folder[32];
    struct text text = text_in(folder, sizeof folder);
    text_add(&text, "/proc/");
    text_add_number(&text, process.pid, 10);
    request->folder = folder;
    if (!race_error)
        race_error = proc_knows_our_pids() ? scan_and_write(request, 0) : ENOENT;
    if (!race_error)
        return;
    // Our copy of the memory shows who holds what. It lacks the other threads' registers.
    request->folder = NULL;
    request->is_raced = true;
    request->ticks = fork_ticks;
    scan_and_write(request, race_error);
}

// Returns the child's status as from wait, or an error.
static long scan_in_child(struct scan_request *request, int race_error) {
    uint64_t fork_ticks = read_ordered_ticks(&process.clock);
    // With no signal for its end, the host's calls of wait do not see it.
    long child = KERNEL(clone, 0);
    if (child == 0) {
        scan_parent(request, fork_ticks, race_error);
        KERNEL_SURELY(exit_group, 0);
    }
    int status = 0;
    if (child > 0)
        KERNEL_SURELY(wait4, child, &status, __WCLONE);
    return child < 0 ? child : status;
}

static long scan_with_threads(struct scan_request *request, unsigned long ptracer) {
    if (!child_would_share_namespace())
        return -EXDEV;
    // Under Yama, this lets our descendants trace us.
    bool has_allowed = KERNEL(prctl, PR_SET_PTRACER, process.pid) == 0;
    long status = scan_in_child(request, 0);
    if (has_allowed)
        KERNEL_SURELY(prctl, PR_SET_PTRACER, ptracer);
    if (status > 0)
        status = scan_in_child(request, EPERM);
    return status > 0 ? -EINTR : status;
}

void run_scan(struct scan_request *request, unsigned long ptracer) {
    enum { LINKS_WITH_ONE_THREAD = 3 };
    request->write = write_entry;
    struct stat threads = {0};
    long result = KERNEL(newfstatat, AT_FDCWD, "/proc/self/task", &threads, 0);
    if (result == 0 && threads.st_nlink == LINKS_WITH_ONE_THREAD)
        scan_and_write(request, 0);
    else if (result == 0)
        result = scan_with_threads(request, ptracer);
    if (result < 0)
        write_no_scan(request->occasion, SCAN_CUT_SHORT, result, 0);
}
