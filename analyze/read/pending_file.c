// Reads NAME.pending, which its writers may be changing as we read.
#include "analyze/read/opening.h"
#include "analyze/read/raw_trace.h"

#include "collector/format/varint.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool pid_is_alive(uint32_t pid) {
    if (pid == 0 || pid > INT32_MAX || (kill((pid_t)pid, 0) != 0 && errno == ESRCH))
        return false;
    char *path = xasprintf("/proc/%u/stat", pid);
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return true;
    char line[1024] = "";
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);
    // After the name come the state and, 17 fields on, the number of threads. A process whose
    // main thread has exited shows as a zombie while the others run.
    const char *field = strrchr(line, ')');
    if (!field || strncmp(field, ") Z", 3) != 0)
        return true;
    for (int skipped = 0; field && skipped < 18; skipped++)
        field = strchr(field + 1, ' ');
    return field && strtol(field, NULL, 10) > 1;
}

// A pid of another namespace says nothing here, so such a process lives until the trace tells.
bool process_may_be_alive(const struct trace_process *process) {
    struct stat own = {0};
    if (process->was_salvaged)
        return false;
    bool is_elsewhere = process->pid_namespace && stat("/proc/self/ns/pid", &own) == 0 &&
                        (uint32_t)own.st_ino != process->pid_namespace;
    return is_elsewhere || pid_is_alive(process->pid);
}

static bool has_writers(int fd) {
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

// Lays the slot's columns out as a chunk's frame holds them. False if the slot is damaged.
static bool copy_columns(int fd, uint64_t offset, const struct slot_chunk *slot,
                         struct trace_chunk *chunk) {
    size_t room = (3 + COLUMN_COUNT) * MAX_VARINT_BYTES;
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        if (slot->length[column] > slot_column_capacity(column))
            return false;
        room += slot->length[column];
    }
    chunk->plain = xcalloc(room, 1);
    uint8_t *out = put_varint(put_varint(chunk->plain, slot->thread), slot->tid);
    out = put_varint(out, COLUMN_COUNT);
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        out = put_varint(out, slot->length[column]);
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        if (!read_exactly(fd, out, slot->length[column], offset + slot_column_offset(column)))
            return false;
        out += slot->length[column];
    }
    chunk->plain_bytes = (uint32_t)(out - chunk->plain);
    return true;
}

// The order of the reads is the protocol of struct slot_chunk. False if the slot is damaged.
static bool copy_slot(struct trace *trace, int fd, uint64_t offset) {
    struct slot_chunk before, slot, after;
    uint32_t event_count = 0;
    if (!read_exactly(fd, &before, sizeof before, offset) ||
        !read_exactly(fd, &event_count, sizeof event_count,
                      offset + offsetof(struct slot_chunk, length[COLUMN_OPS])) ||
        event_count == 0 || !read_exactly(fd, &slot, sizeof slot, offset))
        return true;
    slot.length[COLUMN_OPS] = event_count;
    struct trace_chunk chunk = {
        .process_key = slot.process,
        .stream = slot.stream,
        .sequence = slot.sequence,
        .event_count = event_count,
        .base_ticks = slot.base_ticks,
        .entry = NO_ID,
    };
    bool is_sound = copy_columns(fd, offset, &slot, &chunk);
    bool has_moved = !read_exactly(fd, &after, sizeof after, offset) ||
                     after.process != before.process || after.stream != before.stream ||
                     after.sequence != before.sequence;
    if (is_sound && !has_moved && slot.process != 0)
        ARRAY_PUSH(&trace->chunks, chunk);
    else
        free(chunk.plain);
    return is_sound || has_moved;
}

static void read_slots(struct trace *trace, int fd, const struct pending_header *header) {
    trace->has_pending_file = true;
    if (header->loss.check == CHECK_OF(&header->loss))
        trace->pending_loss = header->loss;
    trace->is_running = has_writers(fd);
    if (trace->is_running) {
        trace->latest = trace_clock_now(trace->header.clock);
        trace->snapshot_ticks = trace->latest.ticks;
    }
    // Slots may have been added since the header was read, but not beyond the file's end.
    off_t file_bytes = lseek(fd, 0, SEEK_END);
    uint64_t damaged = 0;
    for (uint32_t slot = 0; slot < MAX_SLOTS && (off_t)slot_file_offset(slot) < file_bytes; slot++)
        damaged += !copy_slot(trace, fd, slot_file_offset(slot));
    if (damaged)
        health_warn(&trace->health, HEALTH_INCOMPLETE,
                    "skipped %" PRIu64 " damaged buffer%s of the pending file", damaged,
                    plural(damaged));
}

static struct pending_tail read_tail(int fd) {
    struct pending_tail tail = {0};
    read_exactly(fd, &tail, sizeof tail, offsetof(struct pending_header, tail));
    return tail;
}

// -1 unless it is this trace's.
static int open_pending(const char *path, int flags, const struct trace_header *trace) {
    int fd = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    char start[offsetof(struct pending_header, loss)];
    if (fd >= 0 && !(read_exactly(fd, start, sizeof start, 0) &&
                     memcmp(start, PENDING_SIGNATURE, strlen(PENDING_SIGNATURE)) == 0 &&
                     memcmp(start + offsetof(struct pending_header, trace_id), &trace->trace_id,
                            sizeof trace->trace_id) == 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

// A copy of the trace lacks what has been written since, so that file is not for it.
static bool serves_same_file(int pending, int trace) {
    struct pending_tail tail = read_tail(pending);
    struct stat status;
    return fstat(trace, &status) == 0 && tail.trace_device == status.st_dev &&
           tail.trace_inode == status.st_ino;
}

int open_pending_file(const char *path, int trace_fd, const struct trace_header *header,
                      const struct header_extension *extension, int flags) {
    char *real_path = realpath(path, NULL);
    char *beside = xasprintf("%s" PENDING_SUFFIX, real_path ? real_path : path);
    int fd = open_pending(beside, flags, header);
    free(beside);
    free(real_path);
    if (fd >= 0 || !extension)
        return fd;
    fd = open_pending(extension->pending_path, flags, header);
    if (fd < 0 || serves_same_file(fd, trace_fd))
        return fd;
    close(fd);
    return -1;
}

void read_pending_file(struct opening *opening) {
    struct trace *trace = opening->trace;
    if (opening->pending_fd < 0)
        opening->pending_fd =
            open_pending_file(trace->path, trace->fd, &trace->header, trace->extension, O_RDONLY);
    int fd = opening->pending_fd;
    struct pending_header *header = xcalloc(1, sizeof *header);
    if (fd >= 0 && read_exactly(fd, header, offsetof(struct pending_header, owners), 0))
        read_slots(trace, fd, header);
    free(header);
}

uint64_t read_ring_position(const struct opening *opening) {
    return read_tail(opening->pending_fd).ring_position;
}

void find_slot_owners(struct opening *opening) {
    struct pending_header *header = xcalloc(1, sizeof *header);
    read_exactly(opening->pending_fd, header, sizeof *header, 0);
    for (const struct slot_owner *owner = header->owners; owner < header->owners + MAX_SLOTS;
         owner++)
        if (owner->process && id_map_find(&opening->running_keys, owner->process) == NO_ID &&
            process_may_be_alive(&(struct trace_process){
                .pid = owner->pid, .pid_namespace = (uint32_t)owner->pid_namespace}))
            id_map_set(&opening->running_keys, owner->process, 0);
    free(header);
}
