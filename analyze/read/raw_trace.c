#include "analyze/read/raw_trace.h"

#include "analyze/read/opening.h"
#include "collector/format/ring.h"
#include "collector/format/varint.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#include <zstd.h>

struct header_extension *read_header_extension(int fd, const struct trace_header *header) {
    struct header_extension *extension = xcalloc(1, sizeof *extension);
    size_t size = (size_t)header->frame_bytes + SKIPPABLE_PREFIX_BYTES - sizeof *header;
    const struct ring_layout *ring = &extension->ring;
    if (read_exactly(fd, extension, size < sizeof *extension ? size : sizeof *extension - 1,
                     sizeof *header) &&
        extension->check == CHECK_OF(extension) &&
        (header->major != RING_MAJOR ||
         (ring->segment_count && ring->segment_count <= MAX_SEGMENTS &&
          ring->segment_bytes > SKIPPABLE_PREFIX_BYTES + sizeof(struct entry_envelope))))
        return extension;
    free(extension);
    return NULL;
}

static bool join_ring(struct raw_trace *trace, const char *path) {
    struct header_extension *extension = read_header_extension(trace->fd, &trace->header);
    errno = 0;
    if (!extension)
        return false;
    trace->ring = extension->ring;
    int fd = open_pending_file(path, trace->fd, &trace->header, extension, O_RDWR | O_NOFOLLOW);
    free(extension);
    struct stat status;
    void *header = fd >= 0 && fstat(fd, &status) == 0 && status.st_size >= PENDING_HEADER_BYTES
                       ? mmap(NULL, PENDING_HEADER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                       : MAP_FAILED;
    if (fd >= 0)
        close(fd);
    trace->pending = header == MAP_FAILED ? NULL : header;
    errno = ENOENT;
    return trace->pending;
}

bool raw_trace_open(struct raw_trace *trace, const char *path, bool is_for_writing) {
    int flags = is_for_writing ? O_RDWR | O_NOFOLLOW : O_RDONLY;
    *trace = (struct raw_trace){.fd = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
    if (trace->fd < 0)
        return false;
    struct trace_header *header = &trace->header;
    errno = 0;
    if (read_exactly(trace->fd, header, sizeof *header, 0) && header->magic == HEADER_MAGIC &&
        header->check == CHECK_OF(header) &&
        (!is_for_writing ||
         (header->major == RING_MAJOR ? join_ring(trace, path)
                                      : fcntl(trace->fd, F_SETFL, O_APPEND) == 0)))
        return true;
    int cause = errno == EISDIR || errno == ESPIPE ? 0 : errno;
    close(trace->fd);
    errno = cause;
    return false;
}

bool raw_trace_close(struct raw_trace *trace) {
    if (trace->pending)
        munmap(trace->pending, PENDING_HEADER_BYTES);
    return close(trace->fd) == 0;
}

// An offset of 0 if there is no room.
static struct ring_place take_room(const struct raw_trace *trace, uint64_t size_bytes) {
    struct ring_claim claim =
        ring_claim(&trace->ring, &trace->pending->tail.ring_position, size_bytes);
    struct entry_envelope end = segment_end(claim.end, trace_clock_now(trace->header.clock));
    if (claim.end.offset && pwrite(trace->fd, &end, sizeof end, (off_t)claim.end.offset) < 0)
        return (struct ring_place){0};
    return claim.entry;
}

int raw_trace_append(const struct raw_trace *trace, const struct raw_entry *entry) {
    struct entry_envelope envelope = {.kind = entry->kind,
                                      .packed_bytes = (uint32_t)entry->frame.size,
                                      .process = entry->process_key,
                                      .written = trace_clock_now(trace->header.clock)};
    uint8_t body[MAX_APPENDED_NUMBERS * MAX_VARINT_BYTES], *end = body;
    for (size_t i = 0; i < entry->number_count; i++)
        end = put_varint(end, entry->numbers[i]);
    size_t body_bytes = (size_t)(end - body);
    size_t size_bytes = sizeof envelope + body_bytes + entry->frame.size;
    struct ring_place place =
        trace->pending ? take_room(trace, size_bytes) : (struct ring_place){0};
    if (trace->pending && !place.offset)
        return EFBIG;
    envelope.kind |= place.kind_tag;
    entry_finish(&envelope, body, body_bytes);
    struct iovec parts[] = {{&envelope, sizeof envelope},
                            {body, body_bytes},
                            {(void *)entry->frame.bytes, entry->frame.size}};
    ssize_t written = place.offset ? pwritev(trace->fd, parts, COUNT_OF(parts), (off_t)place.offset)
                                   : writev(trace->fd, parts, COUNT_OF(parts));
    return written < 0 ? errno : (size_t)written < size_bytes ? ENOSPC : 0;
}

int raw_trace_append_plain(const struct raw_trace *trace, struct raw_entry entry) {
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    size_t size = ZSTD_compressBound(entry.frame.size);
    uint8_t *frame = xreallocarray(NULL, size, 1);
    if (!compressor || ZSTD_isError(ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1)) ||
        ZSTD_isError(
            size = ZSTD_compress2(compressor, frame, size, entry.frame.bytes, entry.frame.size)))
        exit_out_of_memory();
    ZSTD_freeCCtx(compressor);
    entry.frame = (struct byte_range){frame, size};
    int cause = raw_trace_append(trace, &entry);
    free(frame);
    return cause;
}
