#include "analyze/commands/attach/output.h"

#include "analyze/commands/attach/target.h"
#include "analyze/read/raw_trace.h"
#include "analyze/read/trace.h"
#include "collector/format/attaching.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static char *field_text(char letter, uint32_t pid) {
    char text[PATH_MAX] = "";
    if (letter == 'p')
        return xasprintf("%u", pid);
    if (letter == 't') {
        strftime(text, sizeof text, "%Y%m%dT%H%M%SZ",
                 gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
        return xstrdup(text);
    }
    char *link = xasprintf("/proc/%u/exe", pid);
    bool is_known = readlink(link, text, sizeof text - 1) > 0;
    free(link);
    char *mark = strstr(text, DELETED); // an upgrade has replaced the program
    if (mark)
        *mark = '\0';
    return xstrdup(is_known ? basename(text) : "program");
}

static char *expand(const char *pattern, uint32_t pid) {
    char *name = xstrdup("");
    for (; *pattern; pattern++) {
        bool is_field = pattern[0] == '%' && pattern[1] && strchr("pet", pattern[1]);
        char *part = is_field ? field_text(*++pattern, pid) : xasprintf("%c", *pattern);
        char *longer = xasprintf("%s%s", name, part);
        free(part);
        free(name);
        name = longer;
    }
    return name;
}

static bool is_locked(int fd, off_t offset) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = offset, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

// A process whose attachment has ended may hold the pending file until its next allocation.
static bool is_being_written(const char *pending_path) {
    int fd = open(pending_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct pending_tail tail = {0};
    bool was_attached =
        pread(fd, &tail, sizeof tail, offsetof(struct pending_header, tail)) > 0 && tail.attachment;
    bool is_in_use = is_locked(fd, was_attached ? ATTACH_LOCK_OFFSET : 0);
    close(fd);
    return is_in_use;
}

static bool make_way(const struct output *output, struct error *error) {
    struct stat status;
    if (is_being_written(output->pending_path))
        return FAIL(error, "another program is writing %s; name another file with -o",
                    output->name);
    if (lstat(output->path, &status) != 0) {
        unlink(output->pending_path);
        return true;
    }
    if (!S_ISREG(status.st_mode))
        return FAIL(error, "%s is not a regular file", output->name);
    char *old = xasprintf("%s.old", output->path),
         *old_pending = xasprintf("%s" PENDING_SUFFIX, old);
    bool is_moved = rename(output->path, old) == 0 ||
                    FAIL(error, "cannot move %s away: %s", output->name, strerror(errno));
    if (is_moved && rename(output->pending_path, old_pending) != 0)
        unlink(old_pending);
    free(old);
    free(old_pending);
    return is_moved;
}

static bool set_state(const struct output *output, enum attachment_state state) {
    uint32_t word = state;
    return pwrite(output->pending, &word, sizeof word,
                  offsetof(struct pending_header, tail.attachment)) == sizeof word;
}

bool output_create(struct output *output, const char *pattern, uint32_t pid, struct error *error) {
    enum { CREATING = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC };
    char *folder = get_current_dir_name();
    *output = (struct output){.name = expand(pattern, pid), .pending = -1};
    output->path = *output->name == '/' || !folder ? xstrdup(output->name)
                                                   : xasprintf("%s/%s", folder, output->name);
    output->pending_path = xasprintf("%s" PENDING_SUFFIX, output->path);
    free(folder);
    if (strlen(output->pending_path) >= PATH_MAX)
        return FAIL(error, "the trace's path is too long");
    if (!make_way(output, error))
        return false;
    int trace = open(output->path, CREATING, 0600);
    if (trace >= 0) {
        close(trace);
        output->pending = open(output->pending_path, CREATING, 0600);
    }
    struct flock lock = {.l_type = F_WRLCK, .l_start = ATTACH_LOCK_OFFSET, .l_len = 1};
    return (output->pending >= 0 && fcntl(output->pending, F_OFD_SETLK, &lock) == 0 &&
            set_state(output, ATTACHED)) ||
           FAIL(error, "cannot create %s: %s", output->name, strerror(errno));
}

void output_open_again(const struct output *output, int files[2]) {
    // By O_NOFOLLOW a program that inherits them tells them from its own.
    files[0] = open(output->path, O_RDWR | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    files[1] = open(output->pending_path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
}

bool output_has_writers(const struct output *output) {
    return is_locked(output->pending, 0);
}

static int append_rest(const struct raw_trace *file, const struct trace *trace,
                       uint64_t end_ticks) {
    int cause = 0;
    for (const struct trace_chunk *chunk = trace->chunks.items;
         chunk < trace->chunks.items + trace->chunks.count && !cause; chunk++) {
        uint64_t numbers[] = {chunk->stream, chunk->sequence, chunk->event_count, chunk->base_ticks,
                              chunk->plain_bytes};
        if (chunk->plain)
            cause = raw_trace_append_plain(file,
                                           (struct raw_entry){ENTRY_CHUNK,
                                                              chunk->process_key,
                                                              numbers,
                                                              COUNT_OF(numbers),
                                                              {chunk->plain, chunk->plain_bytes}});
    }
    for (const struct trace_process *process = trace->processes.items;
         process < trace->processes.items + trace->processes.count && !cause; process++) {
        bool runs = process->end == PROCESS_RUNNING;
        if (runs || !process->has_exit_entry)
            cause = raw_trace_append(
                file,
                &(struct raw_entry){
                    runs ? ENTRY_DETACH : ENTRY_SALVAGED, process->key, &end_ticks, runs, {0}});
    }
    return cause;
}

bool output_finish(const struct output *output, struct error *error) {
    struct raw_trace file;
    if (!raw_trace_open(&file, output->path, true))
        return FAIL(error, "cannot finish %s: %s", output->name,
                    errno ? strerror(errno) : "it is no trace");
    // A process that sees the new state lets go of its lock, and would be taken for dead.
    struct flock lock = {.l_type = F_RDLCK, .l_len = 1};
    if (output_has_writers(output))
        fcntl(output->pending, F_OFD_SETLK, &lock);
    uint64_t end_ticks = trace_clock_now(file.header.clock).ticks;
    set_state(output, DETACHED);
    struct trace *trace = trace_open(output->path, error);
    int cause = trace ? append_rest(&file, trace, end_ticks) : 0;
    bool is_done = raw_trace_close(&file) && trace && !cause;
    if (is_done)
        unlink(output->pending_path);
    else if (trace)
        error_set(error, "cannot finish %s: %s; keep its .pending file with it", output->name,
                  strerror(cause ?: errno));
    trace_close(trace);
    return is_done;
}

void output_close(struct output *output, bool discards) {
    if (output->pending >= 0 && discards) {
        set_state(output, DETACHED);
        unlink(output->path);
        unlink(output->pending_path);
    }
    if (output->pending >= 0)
        close(output->pending);
    free(output->name);
    free(output->path);
    free(output->pending_path);
}
