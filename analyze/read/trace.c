#include "analyze/read/opening.h"
#include "analyze/read/packed_state.h"
#include "analyze/read/raw_trace.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

bool read_exactly(int fd, void *buffer, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return false;
    }
    return true;
}

static bool read_header(struct trace *trace, struct error *error) {
    const char *path = trace->path;
    struct stat status;
    if (trace->fd < 0 || fstat(trace->fd, &status) != 0)
        return FAIL(error, "cannot open %s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return FAIL(error, "%s is a directory, not a trace", path);
    if (!S_ISREG(status.st_mode))
        return FAIL(error, "%s is not a regular file: save the trace to one first", path);

    struct trace_header *header = &trace->header;
    ssize_t got = pread(trace->fd, header, sizeof *header, 0);
    if (got < 0)
        return FAIL(error, "cannot read %s: %s", path, strerror(errno));
    if (got == 0)
        return FAIL(error, "%s is empty", path);
    if (header->magic != HEADER_MAGIC ||
        ((size_t)got >= offsetof(struct trace_header, major) &&
         memcmp(header->signature, TRACE_SIGNATURE, sizeof header->signature) != 0))
        return FAIL(error, "%s is not a spantrace trace", path);
    if (header->major > RING_MAJOR)
        return FAIL(error,
                    "%s has trace format %u.%u, newer than the %d.%d that this spananalyze reads",
                    path, header->major, header->minor, RING_MAJOR, FORMAT_MINOR);
    if ((size_t)got < sizeof *header)
        return FAIL(error, "%s is cut short inside its header", path);
    if (header->check != CHECK_OF(header) || header->clock > TRACE_CLOCK_CYCLES ||
        header->frame_bytes < sizeof *header - SKIPPABLE_PREFIX_BYTES)
        return FAIL(error, "%s has a damaged header", path);
    trace->file_bytes = (uint64_t)status.st_size;
    trace->extension = read_header_extension(trace->fd, header);
    return trace->extension || !is_ring(trace) || FAIL(error, "%s has a damaged header", path);
}

// A process that is gone by now may have written its exit since we looked, so look again.
static void find_running_processes(struct opening *opening) {
    struct trace *trace = opening->trace;
    build_process_table(opening);
    for (size_t i = 0; i < trace->processes.count; i++) {
        const struct trace_process *process = &trace->processes.items[i];
        if (process->end == PROCESS_VANISHED && process_may_be_alive(process))
            id_map_set(&opening->running_keys, process->key, 0);
    }
    index_entries(opening);
}

// In this order: a chunk that leaves the pending file meanwhile is found in the trace.
bool find_entries(struct opening *opening, struct error *error) {
    struct trace *trace = opening->trace;
    read_pending_file(opening);
    if (is_ring(trace))
        return opening->ring_fd < 0 ? index_ring(opening, error) : index_ring_news(opening);
    index_entries(opening);
    if (trace->is_running)
        find_running_processes(opening);
    return true;
}

static void describe_processes(struct opening *opening) {
    struct trace *trace = opening->trace;
    health_release(&trace->health);
    health_merge(&trace->health, &opening->file_health, "");
    build_process_table(opening);
    mark_late_processes(opening);
    index_scans(trace);
    check_trace_health(opening);
    packed_state_restore_health(opening);
    index_generated_code(trace);
    trace->health.period = (struct period){trace->late_cause, trace->ends_early,
                                           trace->start_ns,   trace_date_at(trace, trace->start_ns),
                                           trace->end_ns,     trace_date_at(trace, trace->end_ns)};
}

void interpret_entries(struct opening *opening) {
    struct trace *trace = opening->trace;
    health_release(&trace->health);
    health_release(&opening->file_health);
    find_start(opening);
    index_chunks(opening);
    if (!trace->is_running && trace->file_bytes > opening->indexed_bytes)
        trace->damaged_bytes += trace->file_bytes - opening->indexed_bytes;
    check_file_health(opening);
    health_merge(&opening->file_health, &trace->health, "");
    describe_processes(opening);
}

struct trace *trace_open(const char *path, struct error *error) {
    struct trace *trace = xcalloc(1, sizeof *trace);
    struct opening *opening = trace->opening = xcalloc(1, sizeof *opening);
    *opening = (struct opening){.trace = trace, .pending_fd = -1, .ring_fd = -1};
    trace->path = xstrdup(path);
    trace->unpacker = ZSTD_createDCtx();
    if (!trace->unpacker)
        exit_out_of_memory();
    trace->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a FIFO must not block us
    bool has_header = read_header(trace, error);
    opening->indexed_bytes = (uint64_t)trace->header.frame_bytes + SKIPPABLE_PREFIX_BYTES;
    if (!has_header || !find_entries(opening, error)) {
        trace_close(trace);
        return NULL;
    }
    packed_state_restore(opening);
    fix_tick_rate(trace);
    interpret_entries(opening);
    return trace;
}

void trace_narrow(struct trace *trace, uint64_t from_ns, uint64_t to_ns) {
    struct opening *opening = trace->opening;
    if (from_ns > trace->start_ns) {
        trace->late_cause = LATE_BY_CHOICE;
        trace->start_ticks = trace_ticks_at(trace, from_ns);
        trace->start_ns = trace_time_ns(trace, trace->start_ticks);
    }
    if (to_ns < trace_last_event_ns(trace)) {
        note_vanished_after(opening, to_ns);
        trace->is_running = trace->ends_early = true;
        trace->snapshot_ticks = trace_ticks_at(trace, to_ns + 1) - 1;
    }
    drop_chunks_outside_window(opening);
    describe_processes(opening);
}

struct trace trace_for_thread(const struct trace *trace) {
    struct trace copy = *trace;
    if (!(copy.unpacker = ZSTD_createDCtx()))
        exit_out_of_memory();
    return copy;
}

void trace_leave_thread(struct trace *copy) {
    ZSTD_freeDCtx(copy->unpacker);
}

void trace_close(struct trace *trace) {
    if (!trace)
        return;
    if (trace->fd >= 0)
        close(trace->fd);
    ZSTD_freeDCtx(trace->unpacker);
    for (size_t i = 0; i < trace->chunks.count; i++)
        free(trace->chunks.items[i].plain);
    free(trace->chunks.items);
    free(trace->entries.items);
    release_scans(trace);
    release_generated_code(trace);
    release_process_table(trace);
    health_release(&trace->health);
    if (trace->opening->pending_fd >= 0)
        close(trace->opening->pending_fd);
    if (trace->opening->ring_fd >= 0)
        close(trace->opening->ring_fd);
    id_map_release(&trace->opening->running_keys);
    id_map_release(&trace->opening->skipped_streams);
    free(trace->opening->keyframes.items);
    health_release(&trace->opening->file_health);
    free(trace->opening);
    free(trace->extension);
    free(trace->path);
    free(trace);
}

static uint8_t *read_range(const struct trace *trace, uint64_t offset, size_t size) {
    uint8_t *bytes = xreallocarray(NULL, size, 1);
    if (read_exactly(trace->fd, bytes, size, offset))
        return bytes;
    free(bytes);
    return NULL;
}

uint8_t *trace_entry_body(const struct trace *trace, const struct trace_entry *entry) {
    return read_range(trace, entry->offset + sizeof(struct entry_envelope), entry->body_bytes);
}

static uint8_t *allocate_padded(size_t size) {
    uint8_t *bytes = xreallocarray(NULL, size + UNPACKED_PADDING_BYTES, 1);
    memset(bytes + size, 0, UNPACKED_PADDING_BYTES);
    return bytes;
}

// `*size` is the room to make if the frame does not tell its size, and then the size that it had.
static uint8_t *unpack(const struct trace *trace, const struct trace_entry *entry, size_t *size) {
    uint64_t offset = entry->offset + trace_entry_bytes(entry) - entry->packed_bytes;
    uint8_t *packed = entry->packed_bytes ? read_range(trace, offset, entry->packed_bytes) : NULL;
    if (!packed)
        return NULL;
    unsigned long long stated_size = ZSTD_getFrameContentSize(packed, entry->packed_bytes);
    if (stated_size < *size)
        *size = stated_size;
    uint8_t *plain = allocate_padded(*size);
    *size = ZSTD_decompressDCtx(trace->unpacker, plain, *size, packed, entry->packed_bytes);
    free(packed);
    if (!ZSTD_isError(*size))
        return plain;
    free(plain);
    *size = 0;
    return NULL;
}

uint8_t *trace_entry_unpack(const struct trace *trace, const struct trace_entry *entry,
                            size_t *plain_bytes) {
    *plain_bytes = MAX_PLAIN_BYTES;
    return unpack(trace, entry, plain_bytes);
}

uint8_t *trace_chunk_unpack(const struct trace *trace, const struct trace_chunk *chunk) {
    size_t size = chunk->plain_bytes;
    if (chunk->plain)
        return memcpy(allocate_padded(size), chunk->plain, size);
    uint8_t *plain = unpack(trace, &trace->entries.items[chunk->entry], &size);
    if (size == chunk->plain_bytes)
        return plain;
    free(plain);
    return NULL;
}
