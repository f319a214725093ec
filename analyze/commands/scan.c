// spananalyze scan: adds a scan of a running process to its trace.
#include "analyze/cli/command.h"
#include "analyze/present/output/terminal.h"
#include "analyze/read/raw_trace.h"
#include "analyze/read/trace.h"
#include "analyze/read/traced_process.h"
#include "analyze/support/text.h"
#include "collector/format/ring.h"
#include "scanner/scanner.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

_Static_assert((int)MAX_SCAN_NUMBERS <= (int)MAX_APPENDED_NUMBERS,
               "a scan's entries can be appended");

// Entries wait in memory, so that the process need not stand still while they are compressed.
struct kept_entries {
    ARRAY(struct scan_entry) list; // each owns its first column, which also holds the second
};

static int keep_entry(void *context, const struct scan_entry *entry) {
    const struct iovec *columns = entry->columns;
    struct scan_entry kept = *entry;
    char *bytes = xreallocarray(NULL, columns[0].iov_len + columns[1].iov_len, 1);
    kept.columns[0] = (struct iovec){bytes, columns[0].iov_len + columns[1].iov_len};
    for (size_t i = 0; i < COUNT_OF(entry->columns) && columns[i].iov_len; i++)
        bytes = mempcpy(bytes, columns[i].iov_base, columns[i].iov_len);
    ARRAY_PUSH(&((struct kept_entries *)context)->list, kept);
    return 0;
}

static void compress_in_place(ZSTD_CCtx *compressor, struct iovec *column) {
    size_t room = ZSTD_compressBound(column->iov_len);
    void *frame = xreallocarray(NULL, room, 1);
    size_t size = ZSTD_compress2(compressor, frame, room, column->iov_base, column->iov_len);
    if (ZSTD_isError(size))
        exit_out_of_memory();
    free(column->iov_base);
    *column = (struct iovec){xreallocarray(frame, size, 1), size};
}

static bool append_entries(const struct traced_process *process, struct kept_entries *entries,
                           uint64_t *added_bytes, struct error *error) {
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    if (!compressor)
        exit_out_of_memory();
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    for (size_t i = 0; i < entries->list.count; i++) {
        compress_in_place(compressor, &entries->list.items[i].columns[0]);
        *added_bytes += entries->list.items[i].columns[0].iov_len;
    }
    ZSTD_freeCCtx(compressor);
    struct stat status = {0};
    fstat(process->trace.fd, &status);
    uint64_t limit_bytes = process->facts.max_trace_bytes;
    if (limit_bytes &&
        (uint64_t)status.st_size + *added_bytes > limit_bytes - limit_bytes / SCAN_SPARES_SHARE)
        return FAIL(error,
                    "the scan takes %s, for which the trace's size limit of %s leaves no room",
                    format_bytes(*added_bytes).text, format_bytes(limit_bytes).text);
    if (process->trace.pending && *added_bytes > ring_scan_room_bytes(&process->trace.ring))
        return FAIL(error, "the scan takes %s, and SPANTRACE_KEEP leaves it only %s",
                    format_bytes(*added_bytes).text,
                    format_bytes(ring_scan_room_bytes(&process->trace.ring)).text);
    for (size_t i = 0; i < entries->list.count; i++) {
        const struct scan_entry *entry = &entries->list.items[i];
        struct raw_entry raw = {entry->kind,
                                process->facts.process_key,
                                entry->numbers,
                                entry->number_count,
                                {entry->columns[0].iov_base, entry->columns[0].iov_len}};
        int cause = raw_trace_append(&process->trace, &raw);
        if (cause)
            return FAIL(error, "cannot add to %s: %s", process->trace_path, strerror(cause));
    }
    return true;
}

static bool explain_failure(uint32_t pid, struct scan_result result, struct error *error) {
    if (result.outcome != SCAN_RACED)
        return FAIL(error, "cannot scan process %u: %s", pid, strerror(result.error_number));
    const char *cause = strerror(result.error_number);
    if (result.error_number == EPERM)
        cause = "ptrace is refused; a debugger or another scan may be attached to it";
    else if (result.error_number == ETIMEDOUT)
        cause = "one has waited for a disk, or for the child of a vfork, for 5 seconds; try again";
    else if (result.error_number == ENOSYS)
        cause = "that is only built for x86-64; the program can call spantrace_scan";
    return FAIL(error, "cannot stop the threads of process %u: %s", pid, cause);
}

static void print_result(const struct traced_process *process, struct scan_result result,
                         uint64_t added_bytes) {
    printf("scanned process %u: %s pointers in %s; it stood still for %s\n", process->pid,
           format_count(result.pointer_count).text, format_bytes(result.resident_bytes).text,
           format_duration(result.pause_ns).text);
    char *quoted = text_quote_for_shell(process->trace_path);
    print_styled(STYLE_PLAIN, "added %s to its trace; read it with: spananalyze leaks %s",
                 format_bytes(added_bytes).text, quoted);
    putchar('\n');
    free(quoted);
}

struct scan_job {
    const struct scan_request *request;
    void *workspace;
    struct scan_result result;
};

static void *run_scan_job(void *context) {
    struct scan_job *job = context;
    job->result = scan_process(job->request, job->workspace);
    return NULL;
}

// The end of that thread lets go of the process, before anything is compressed.
static struct scan_result scan_in_thread(const struct scan_request *request, void *workspace) {
    struct scan_job job = {request, workspace, {0}};
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, run_scan_job, &job);
    if (cause)
        return (struct scan_result){SCAN_CUT_SHORT, .error_number = cause};
    pthread_join(thread, NULL);
    return job.result;
}

static bool scan_into_trace(const struct traced_process *process, struct error *error) {
    struct kept_entries entries = {0};
    struct scan_request request = {process->folder,
                                   process->facts.own_address,
                                   process->facts.process_key,
                                   .occasion = SCAN_FROM_OUTSIDE,
                                   trace_clock_source(process->trace.header.clock),
                                   .max_bytes = UINT64_MAX,
                                   UINT64_MAX,
                                   keep_entry,
                                   &entries};
    // Ctrl-Z would leave the process standing still. If we die, the kernel lets it go on.
    signal(SIGTSTP, SIG_IGN);
    void *workspace = xcalloc(1, scan_workspace_bytes());
    struct scan_result result = scan_in_thread(&request, workspace);
    struct scan_entry last = scan_last_entry(SCAN_FROM_OUTSIDE, &result);
    keep_entry(&entries, &last);
    free(workspace);
    uint64_t added_bytes = 0;
    bool is_done = result.outcome == SCAN_WHOLE
                       ? append_entries(process, &entries, &added_bytes, error)
                       : explain_failure(process->pid, result, error);
    if (is_done)
        print_result(process, result, added_bytes);
    for (size_t i = 0; i < entries.list.count; i++)
        free(entries.list.items[i].columns[0].iov_base);
    free(entries.list.items);
    return is_done;
}

static int run_scan(const struct arguments *arguments, struct error *error) {
    uint32_t pid = 0;
    struct traced_process process;
    if (!parse_pid(arguments->files.items[0], &pid, error) ||
        !find_traced_process(pid, &process, error))
        return STATUS_FAILED;
    bool is_done = scan_into_trace(&process, error);
    raw_trace_close(&process.trace);
    return is_done ? STATUS_DONE : STATUS_FAILED;
}

const struct command scan_command = {
    .name = "scan",
    .summary = "record which blocks of a running process point to which",
    .operands = "PID",
    .description =
        "Stops a traced process for about a second a gigabyte, adds the pointers in its memory "
        "to its trace, and lets it go on. Then 'leaks' can prove what is lost so far, and "
        "'holders' can say who holds the rest.",
    .examples = {{"scan 4242", "scan the server now"}},
    .min_files = 1,
    .max_files = 1,
    .run = run_scan,
};
