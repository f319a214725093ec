#include "analyze/read/traced_process.h"

#include "analyze/read/raw_trace.h"
#include "analyze/support/memory.h"
#include "analyze/support/text.h"
#include "analyze/support/units.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SEARCHED_BYTES = 64 << 10 }; // of each file's variables; the library's are fewer

// A file of the process. It goes by any thread that has it, since the first may have ended.
static FILE *open_of_any_thread(const struct traced_process *process, const char *name) {
    char *pattern = xasprintf("%s/task/*", process->folder);
    glob_t threads = {0};
    FILE *file = NULL;
    glob(pattern, 0, NULL, &threads);
    int cause = ESRCH;
    for (size_t i = 0; i < threads.gl_pathc && !file; i++) {
        char *link = xasprintf("%s/exe", threads.gl_pathv[i]),
             *path = xasprintf("%s/%s", threads.gl_pathv[i], name);
        if (readlink(link, &(char){0}, 1) > 0)
            file = fopen(path, "re");
        cause = errno == ENOENT ? cause : errno;
        free(link);
        free(path);
    }
    globfree(&threads);
    free(pattern);
    errno = cause;
    return file;
}

static bool read_at(FILE *memory, void *to, uint64_t address, size_t size_bytes) {
    return pread(fileno(memory), to, size_bytes, (off_t)address) == (ssize_t)size_bytes;
}

static bool search_variables(FILE *memory, uint64_t start, uint64_t end, struct scan_facts *facts) {
    static char bytes[SEARCHED_BYTES];
    size_t size_bytes = end - start < sizeof bytes ? end - start : sizeof bytes;
    const char *found =
        read_at(memory, bytes, start, size_bytes)
            ? memmem(bytes, size_bytes, SCAN_FACTS_SIGNATURE, sizeof SCAN_FACTS_SIGNATURE)
            : NULL;
    uint64_t address = found ? start + (uint64_t)(found - bytes) : 0;
    return found && read_at(memory, facts, address, sizeof *facts) && facts->own_address == address;
}

// By its signature, since the library's file may have any name.
static bool find_facts(FILE *maps, FILE *memory, struct scan_facts *facts) {
    char *line = NULL;
    size_t capacity = 0;
    bool is_found = false;
    while (!is_found && getline(&line, &capacity, maps) > 0) {
        char *rest = line;
        uint64_t start = strtoull(rest, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        const char *path = strchr(rest, '/');
        is_found = starts_with(rest, " rw-p") && path &&
                   (!starts_with(path, "/dev/") || starts_with(path, "/dev/shm/")) &&
                   search_variables(memory, start, end, facts);
    }
    free(line);
    return is_found;
}

static bool read_facts(struct traced_process *process, FILE *maps, FILE *memory,
                       struct error *error) {
    struct scan_facts *facts = &process->facts;
    if (!find_facts(maps, memory, facts))
        return FAIL(error,
                    "process %u is not being traced, or by a release that makes no scans; start it "
                    "with 'spananalyze record', or use: spananalyze attach %u",
                    process->pid, process->pid);
    if (facts->version != SCAN_FACTS_VERSION)
        return FAIL(
            error,
            "process %u is traced by another release of spantrace; use that release's spananalyze",
            process->pid);
    uint8_t is_recording = 0;
    uint64_t epoch = 0;
    read_at(memory, &is_recording, facts->recording_flag, sizeof is_recording);
    read_at(memory, &epoch, facts->epoch, sizeof epoch);
    if (!is_recording && facts->attach_entry)
        return FAIL(error, "process %u is not recording; use: spananalyze attach %u", process->pid,
                    process->pid);
    if (!is_recording)
        return FAIL(error, "process %u has stopped recording; its trace says why", process->pid);
    if (!epoch)
        return FAIL(error, "process %u has not allocated anything since it was forked",
                    process->pid);
    if (pread(fileno(memory), process->trace_path, PATH_MAX - 1, (off_t)facts->trace_path) <= 0)
        return FAIL(error, "cannot read the memory of process %u: %s", process->pid,
                    strerror(errno));
    return true;
}

// The process may have a root of its own, or have got one since it opened the trace.
static bool open_its_trace(struct traced_process *process, struct error *error) {
    char *inside = xasprintf("%s/root%s", process->folder, process->trace_path);
    const char *paths[] = {process->trace_path, inside};
    int cause = 0;
    bool is_open = false;
    for (size_t i = 0; i < COUNT_OF(paths) && !is_open; i++) {
        is_open = raw_trace_open(&process->trace, paths[i], true);
        cause = is_open ? 0 : errno;
        if (is_open && process->trace.header.trace_id != process->facts.trace_id) {
            raw_trace_close(&process->trace);
            is_open = false;
        }
    }
    free(inside);
    return is_open ||
           FAIL(error, "cannot add to %s, the trace of process %u: %s", process->trace_path,
                process->pid, cause ? strerror(cause) : "another file has taken its name");
}

bool parse_pid(const char *text, uint32_t *pid, struct error *error) {
    uint64_t number = 0;
    bool is_pid = parse_count(text, &number) && number && number <= INT32_MAX;
    *pid = (uint32_t)number;
    return is_pid || FAIL(error,
                          "'%s' is not a process id; 'ps' lists them, and 'spananalyze summary "
                          "TRACE' those of a trace",
                          text);
}

bool read_recorder_facts(uint32_t pid, struct scan_facts *facts, bool *is_recording) {
    struct traced_process process = {.pid = pid};
    snprintf(process.folder, sizeof process.folder, "/proc/%u", pid);
    FILE *maps = open_of_any_thread(&process, "maps");
    FILE *memory = maps ? open_of_any_thread(&process, "mem") : NULL;
    int cause = memory ? 0 : errno;
    bool is_found = memory && find_facts(maps, memory, facts);
    uint8_t flag = 0;
    *is_recording = is_found && read_at(memory, &flag, facts->recording_flag, sizeof flag) && flag;
    if (maps)
        fclose(maps);
    if (memory)
        fclose(memory);
    errno = cause;
    return is_found;
}

bool find_traced_process(uint32_t pid, struct traced_process *process, struct error *error) {
    *process = (struct traced_process){.pid = pid};
    snprintf(process->folder, sizeof process->folder, "/proc/%u", pid);
    FILE *maps = open_of_any_thread(process, "maps");
    FILE *memory = maps ? open_of_any_thread(process, "mem") : NULL;
    bool is_found = false;
    if (memory)
        is_found = read_facts(process, maps, memory, error) && open_its_trace(process, error);
    else if (errno == ESRCH)
        error_set(error, "there is no running process %u", pid);
    else
        error_set(error,
                  "cannot look into process %u: %s; it takes root, or the same user where "
                  "kernel.yama.ptrace_scope is 0",
                  pid, strerror(errno));
    if (maps)
        fclose(maps);
    if (memory)
        fclose(memory);
    return is_found;
}
