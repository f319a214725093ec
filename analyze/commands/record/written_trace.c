#include "analyze/commands/record/written_trace.h"

#include "analyze/read/raw_trace.h"
#include "analyze/read/trace.h"
#include "analyze/support/memory.h"
#include "collector/format/varint.h"

#include <fcntl.h>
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

static bool first_process_is(int descriptor, const struct trace_header *header, pid_t pid) {
    static struct {
        struct entry_envelope envelope;
        uint8_t body[MAX_ENTRY_BODY_BYTES];
    } entry;
    for (off_t offset = SKIPPABLE_PREFIX_BYTES + (off_t)header->frame_bytes;;) {
        ssize_t size = pread(descriptor, &entry, sizeof entry, offset);
        if (size < (ssize_t)sizeof entry.envelope || entry.envelope.magic != ENTRY_MAGIC)
            return false;
        if (entry.envelope.kind == ENTRY_PROCESS)
            return is_our_child(cursor_over(entry.body, (size_t)size - sizeof entry.envelope), pid);
        offset += SKIPPABLE_PREFIX_BYTES + (off_t)entry.envelope.frame_bytes +
                  entry.envelope.packed_bytes;
    }
}

static bool is_written_by(const char *path, pid_t pid, uint64_t launch_unix_ns) {
    struct trace_header header;
    int descriptor = raw_trace_open(path, O_RDONLY, &header);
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

// The recorder's choices, from 1, when other programs are still writing `name`.
static char *name_with_pid(const char *name, pid_t pid, unsigned choice) {
    const char *suffix = strrchr(name, '.');
    if (!suffix || strcmp(suffix, ".zst") != 0)
        suffix = name + strlen(name);
    int stem_length = (int)(suffix - name);
    return choice == 1 ? xasprintf("%.*s.%d%s", stem_length, name, pid, suffix)
                       : xasprintf("%.*s.%d-%u%s", stem_length, name, pid, choice, suffix);
}

char *find_written_trace(const char *pattern, pid_t pid, uint64_t launch_unix_ns) {
    char *name = expand_pid(pattern, pid);
    for (unsigned choice = 1;; choice++) {
        char *candidate = name_with_pid(name, pid, choice);
        if (is_written_by(candidate, pid, launch_unix_ns)) {
            free(name);
            return candidate;
        }
        bool exists = access(candidate, F_OK) == 0;
        free(candidate);
        if (!exists)
            break;
    }
    if (is_written_by(name, pid, launch_unix_ns))
        return name;
    free(name);
    return NULL;
}

bool append_child_end(const char *path, const struct child *child) {
    struct trace_header header;
    int descriptor = raw_trace_open(path, O_RDWR | O_APPEND | O_NOFOLLOW, &header);
    if (descriptor < 0)
        return false;
    uint64_t numbers[] = {(uint32_t)child->pid, (uint32_t)child->wait_status};
    struct raw_entry entry = {ENTRY_CHILD_END, .numbers = numbers, COUNT_OF(numbers)};
    bool is_written = raw_trace_append(descriptor, &header, &entry) == 0;
    return close(descriptor) == 0 && is_written;
}
