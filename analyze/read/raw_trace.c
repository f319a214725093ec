#include "analyze/read/raw_trace.h"

#include "analyze/read/trace.h"
#include "collector/format/varint.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

int raw_trace_open(const char *path, int flags, struct trace_header *header) {
    int descriptor = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return -1;
    if (pread(descriptor, header, sizeof *header, 0) == sizeof *header &&
        header->magic == HEADER_MAGIC && header->check == CHECK_OF(header))
        return descriptor;
    close(descriptor);
    errno = 0;
    return -1;
}

int raw_trace_append(int descriptor, const struct trace_header *header,
                     const struct raw_entry *entry) {
    struct entry_envelope envelope = {.kind = entry->kind,
                                      .packed_bytes = (uint32_t)entry->frame.size,
                                      .process = entry->process_key,
                                      .written = trace_clock_now(header->clock)};
    uint8_t body[MAX_APPENDED_NUMBERS * MAX_VARINT_BYTES], *end = body;
    for (size_t i = 0; i < entry->number_count; i++)
        end = put_varint(end, entry->numbers[i]);
    size_t body_bytes = (size_t)(end - body);
    entry_finish(&envelope, body, body_bytes);
    struct iovec parts[] = {{&envelope, sizeof envelope},
                            {body, body_bytes},
                            {(void *)entry->frame.bytes, entry->frame.size}};
    ssize_t written = writev(descriptor, parts, COUNT_OF(parts));
    return written < 0                                                          ? errno
           : (size_t)written < sizeof envelope + body_bytes + entry->frame.size ? ENOSPC
                                                                                : 0;
}
