#include "analyze/commands/record/written_trace.h"

#include "analyze/read/raw_trace.h"
#include "analyze/read/trace.h"
#include "analyze/support/memory.h"
#include "collector/format/varint.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

// In containers many commands have the same pid at once, but each in a namespace of its own.
static bool is_our_child(struct cursor body, pid_t pid) {
    enum { OTHER_NUMBERS = 5, TEXTS = 3 };
    uint64_t first_pid = cursor_varint(&body);
    uint64_t parent_pid = cursor_varint(&body);
    for (int i = 0; i < OTHER_NUMBERS; i++)
        cursor_varint(&body);
    for (int i = 0; i < TEXTS; i++)
        cursor_text(&body);
    uint64_t pid_namespace = cursor_varint(&body);
    struct stat own;
    return (first_pid == (uint64_t)pid || parent_pid == (uint64_t)pid) &&
           (!pid_namespace || stat("/proc/self/ns/pid", &own) != 0 || own.st_ino == pid_namespace);
}

static bool first_process_is(const struct raw_trace *trace, pid_t pid) {
    static struct {
        struct entry_envelope envelope;
        uint8_t body[MAX_ENTRY_BODY_BYTES];
    } entry;
    // A ring may have dropped that entry.
    if (trace->header.major == RING_MAJOR && trace->header.first_pid == (uint32_t)pid)
        return true;
    off_t offset = SKIPPABLE_PREFIX_BYTES + (off_t)trace->header.frame_bytes;
    for (offset += trace->header.major == RING_MAJOR ? SKIPPABLE_PREFIX_BYTES : 0;;) {
        ssize_t size = pread(trace->fd, &entry, sizeof entry, offset);
        if (size < (ssize_t)sizeof entry.envelope || entry.envelope.magic != ENTRY_MAGIC)
            return false;
        if (entry.envelope.kind == ENTRY_PROCESS)
            return is_our_child(cursor_over(entry.body, (size_t)size - sizeof entry.envelope), pid);
        offset += SKIPPABLE_PREFIX_BYTES + (off_t)entry.envelope.frame_bytes +
                  entry.envelope.packed_bytes;
    }
}

static bool is_written_by(const char *path, pid_t pid, uint64_t launch_unix_ns) {
    struct raw_trace trace;
    if (!raw_trace_open(&trace, path, false))
        return false;
    // The time matters too: in a container every run has the same pid.
    bool is_it = trace.header.start_unix_ns >= launch_unix_ns && first_process_is(&trace, pid);
    raw_trace_close(&trace);
    return is_it;
}

// Matches each name that the recorder may have made of the pattern. When another program is writing
// the first choice, more comes before ".zst".
static char *glob_for(const char *pattern) {
    char *wildcards = xcalloc(2 * strlen(pattern) + 2, 1), *out = wildcards;
    const char *suffix = strrchr(pattern, '.');
    suffix = suffix && strcmp(suffix, ".zst") == 0 ? suffix : pattern + strlen(pattern);
    for (; pattern < suffix; pattern++) {
        if (pattern[0] == '%' && pattern[1] && strchr("pet", pattern[1])) {
            *out++ = '*';
            pattern++;
            continue;
        }
        if (strchr("*?[\\", *pattern))
            *out++ = '\\';
        *out++ = *pattern;
    }
    *out++ = '*';
    memcpy(out, suffix, strlen(suffix) + 1);
    return wildcards;
}

char *find_written_trace(const char *pattern, pid_t pid, uint64_t launch_unix_ns) {
    char *wildcards = glob_for(pattern), *found = NULL;
    glob_t names = {0};
    glob(wildcards, GLOB_PERIOD, NULL, &names);
    for (size_t i = 0; i < names.gl_pathc && !found; i++)
        if (is_written_by(names.gl_pathv[i], pid, launch_unix_ns))
            found = xstrdup(names.gl_pathv[i]);
    globfree(&names);
    free(wildcards);
    return found;
}

bool append_child_end(const char *path, const struct child *child) {
    struct raw_trace trace;
    if (!raw_trace_open(&trace, path, true))
        return false;
    uint64_t numbers[] = {(uint32_t)child->pid, (uint32_t)child->wait_status};
    struct raw_entry entry = {ENTRY_CHILD_END, .numbers = numbers, COUNT_OF(numbers)};
    bool is_written = raw_trace_append(&trace, &entry) == 0;
    return raw_trace_close(&trace) && is_written;
}

bool may_have_pending_events(const char *path) {
    struct raw_trace trace;
    if (!raw_trace_open(&trace, path, false))
        return false;
    int fd = open_pending_file(path, trace.fd, &trace.header, NULL, O_RDONLY);
    raw_trace_close(&trace);
    // That file is removed once every process has said how it ended, unless the trace is a ring.
    bool may_have = fd >= 0 && trace.header.major != RING_MAJOR;
    struct pending_header *header = xcalloc(1, sizeof *header);
    if (fd >= 0 && pread(fd, header, sizeof *header, 0) > 0)
        for (size_t i = 0; i < MAX_SLOTS; i++)
            may_have |= header->owners[i].process && !header->owners[i].exiting;
    free(header);
    if (fd >= 0)
        close(fd);
    return may_have;
}
