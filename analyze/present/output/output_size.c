#include "analyze/present/output/output_size.h"

#include "analyze/support/memory.h"

#include <errno.h>
#include <unistd.h>

static uint64_t output_bytes;

// stdio takes a short count for an error.
static ssize_t write_all(void *descriptor, const char *bytes, size_t count) {
    size_t done = 0;
    while (done < count) {
        ssize_t written = write((int)(intptr_t)descriptor, bytes + done, count - done);
        if (written < 0 && errno != EINTR)
            break;
        done += written < 0 ? 0 : (size_t)written;
    }
    output_bytes += done;
    return (ssize_t)done;
}

static int close_descriptor(void *descriptor) {
    return close((int)(intptr_t)descriptor);
}

FILE *open_counted_stream(int descriptor) {
    cookie_io_functions_t functions = {.write = write_all, .close = close_descriptor};
    FILE *stream = fopencookie((void *)(intptr_t)descriptor, "w", functions);
    if (!stream)
        exit_out_of_memory();
    if (isatty(descriptor))
        setvbuf(stream, NULL, _IOLBF, BUFSIZ);
    return stream;
}

uint64_t counted_output_bytes(void) {
    return output_bytes;
}
