#include "analyze/commands/export/gzip_stream.h"

#include "analyze/support/memory.h"

#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_WINDOW_BITS = MAX_WBITS + 16, MEMORY_LEVEL = 8, COMPRESSION_LEVEL = 3 };

struct gzip_stream {
    z_stream deflater;
    FILE *out;
};

static void drain(struct gzip_stream *stream, int flush) {
    unsigned char packed[16384];
    do {
        stream->deflater.next_out = packed;
        stream->deflater.avail_out = sizeof packed;
        deflate(&stream->deflater, flush);
        fwrite(packed, 1, sizeof packed - stream->deflater.avail_out, stream->out);
    } while (stream->deflater.avail_out == 0);
    stream->deflater.next_out = NULL;
}

static ssize_t write_stream(void *cookie, const char *bytes, size_t size) {
    struct gzip_stream *stream = cookie;
    stream->deflater.next_in = (const unsigned char *)bytes;
    stream->deflater.avail_in = size;
    drain(stream, Z_NO_FLUSH);
    return (ssize_t)size;
}

static int close_stream(void *cookie) {
    struct gzip_stream *stream = cookie;
    drain(stream, Z_FINISH);
    deflateEnd(&stream->deflater);
    free(stream);
    return 0;
}

FILE *gzip_stream_open(FILE *out) {
    struct gzip_stream *stream = xcalloc(1, sizeof *stream);
    stream->out = out;
    FILE *file = fopencookie(stream, "w",
                             (cookie_io_functions_t){.write = write_stream, .close = close_stream});
    if (!file || deflateInit2(&stream->deflater, COMPRESSION_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS,
                              MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        exit_out_of_memory();
    return file;
}
