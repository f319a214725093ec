#include "analyze/launch/written_trace.h"

#include "analyze/read/cursor.h"
#include "analyze/support/memory.h"
#include "collector/format/ticks.h"
#include "collector/format/varint.h"

#include <fcntl.h>
#include <unistd.h>

// Returns the descriptor, or -1 if the file is not a trace.
static int open_trace(const char *path, int flags, struct trace_header *header) {
    int descriptor = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return -1;
    if (pread(descriptor, header, sizeof *header, 0) == sizeof *header &&
        header->magic == HEADER_MAGIC && header->check == CHECK_OF(header))
        return descriptor;
    close(descriptor);
    return -1;
}

static bool first_process_is(int descriptor, const struct trace_header *header, pid_t pid) {
    struct {
        struct entry_envelope envelope;
        uint8_t body[2 * MAX_VARINT_BYTES];
    } entry;
    for (off_t offset = SKIPPABLE_PREFIX_BYTES + (off_t)header->frame_bytes;;) {
        ssize_t size = pread(descriptor, &entry, sizeof entry, offset);
        if (size < (ssize_t)sizeof entry.envelope || entry.envelope.magic != ENTRY_MAGIC)
            return false;
        struct cursor body = cursor_over(entry.body, (size_t)size - sizeof entry.envelope);
        if (entry.envelope.kind == ENTRY_PROCESS) {
            uint64_t first_pid = cursor_varint(&body);
            uint64_t parent_pid = cursor_varint(&body);
            return first_pid == (uint64_t)pid || parent_pid == (uint64_t)pid;
        }
        offset += SKIPPABLE_PREFIX_BYTES + (off_t)entry.envelope.frame_bytes +
                  entry.envelope.packed_bytes;
    }
}

static bool is_written_by(const char *path, pid_t pid, uint64_t launch_unix_ns) {
    struct trace_header header;
    int descriptor = open_trace(path, O_RDONLY, &header);
    if (descriptor < 0)
        return false;
    // The time matters too: in a container every run has the same pid.
    bool is_it =
        header.start_unix_ns >= launch_unix_ns && first_process_is(descriptor, &header, pid);
    close(descriptor);
    return is_it;
}

static char *expand_pid(const char *pattern, pid_t pid) {
    char *name = xstrdup(pattern);
    for (const char *mark; (mark = strstr(name, "%p"));) {
        char *expanded = xasprintf("%.*s%d%s", (int)(mark - name), name, pid, mark + 2);
        free(name);
        name = expanded;
    }
    return name;
}

// The recorder's choice when another program is still writing `name`.
static char *name_with_pid(const char *name, pid_t pid) {
    const char *suffix = strrchr(name, '.');
    if (!suffix || strcmp(suffix, ".zst") != 0)
        suffix = name + strlen(name);
    return xasprintf("%.*s.%d%s", (int)(suffix - name), name, pid, suffix);
}

char *find_written_trace(const char *pattern, pid_t pid, uint64_t launch_unix_ns) {
    char *name = expand_pid(pattern, pid);
    char *candidates[] = {name_with_pid(name, pid), name};
    char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        if (!found && is_written_by(candidates[i], pid, launch_unix_ns))
            found = candidates[i];
        else
            free(candidates[i]);
    }
    return found;
}

bool append_child_end(const char *path, const struct child *child) {
    struct trace_header header;
    int descriptor = open_trace(path, O_RDWR | O_APPEND | O_NOFOLLOW, &header);
    if (descriptor < 0)
        return false;
    struct {
        struct entry_envelope envelope;
        uint8_t body[2 * MAX_VARINT_BYTES];
    } entry = {.envelope = {.kind = ENTRY_CHILD_END, .written = read_clock_pair(header.clock)}};
    uint8_t *end = put_varint(entry.body, (uint32_t)child->pid);
    size_t body_bytes = (size_t)(put_varint(end, (uint32_t)child->wait_status) - entry.body);
    entry_finish(&entry.envelope, entry.body, body_bytes);
    size_t size = sizeof entry.envelope + body_bytes;
    bool is_written = write(descriptor, &entry, size) == (ssize_t)size;
    return close(descriptor) == 0 && is_written;
}
