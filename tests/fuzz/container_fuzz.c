// Fuzzes the file: its header, its entries and its pending file.
//
//   | options | the trace | "SPANPEND" | a slot's start | 32 bytes for each column |
#include "collector/format/pending.h"
#include "tests/fuzz/checked_replay.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { KEEP_CHECKS = 0x80, COLUMN_SAMPLE_BYTES = 32 };

static char directory[] = "/tmp/spantrace-fuzz-XXXXXX";
static char *trace_path, *pending_path;

static void remove_files(void) {
    unlink(trace_path);
    unlink(pending_path);
    rmdir(directory);
}

// Otherwise nearly every mutation would stop at a check.
static void repair_checks(uint8_t *file, size_t size) {
    struct trace_header header;
    if (size < sizeof header)
        return;
    memcpy(&header, file, sizeof header);
    header.check = CHECK_OF(&header);
    header.seal.check = CHECK_OF(&header.seal);
    header.loss.check = CHECK_OF(&header.loss);
    memcpy(file, &header, sizeof header);
    struct entry_envelope envelope;
    for (size_t offset = sizeof header; offset + sizeof envelope <= size; offset++) {
        memcpy(&envelope, file + offset, sizeof envelope);
        size_t body_bytes = (size_t)envelope.frame_bytes + SKIPPABLE_PREFIX_BYTES - sizeof envelope;
        if (envelope.magic != ENTRY_MAGIC || body_bytes > size - offset - sizeof envelope)
            continue;
        entry_finish(&envelope, file + offset + sizeof envelope, body_bytes);
        memcpy(file + offset, &envelope, sizeof envelope);
    }
}

static void write_at(int fd, struct byte_range bytes, uint64_t offset) {
    assert(pwrite(fd, bytes.bytes, bytes.size, (off_t)offset) == (ssize_t)bytes.size);
}

static struct byte_range take_up_to(struct cursor *input, size_t size) {
    return cursor_bytes(input, size < cursor_left(input) ? size : cursor_left(input));
}

static void write_pending_file(struct cursor input) {
    int fd = open(pending_path, O_WRONLY | O_CREAT, 0600);
    write_at(fd, take_up_to(&input, strlen(PENDING_SIGNATURE)), 0);
    write_at(fd, take_up_to(&input, sizeof(struct slot_chunk)), slot_file_offset(0));
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        write_at(fd, take_up_to(&input, COLUMN_SAMPLE_BYTES),
                 slot_file_offset(0) + slot_column_offset(column));
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!trace_path) {
        assert(mkdtemp(directory));
        trace_path = xasprintf("%s/trace.zst", directory);
        pending_path = xasprintf("%s" PENDING_SUFFIX, trace_path);
        atexit(remove_files);
    }
    if (size-- == 0)
        return 0;
    uint8_t options = *data++;
    unlink(trace_path);
    unlink(pending_path);
    const uint8_t *pending = memmem(data, size, PENDING_SIGNATURE, strlen(PENDING_SIGNATURE));
    if (pending) {
        write_pending_file(cursor_over(pending, (size_t)(data + size - pending)));
        size = (size_t)(pending - data);
    }
    uint8_t *file = memcpy(xcalloc(size, 1), data, size);
    if (!(options & KEEP_CHECKS))
        repair_checks(file, size);
    int fd = open(trace_path, O_WRONLY | O_CREAT, 0600);
    write_at(fd, (struct byte_range){file, size}, 0);
    close(fd);
    free(file);

    struct error error;
    struct trace *trace = trace_open(trace_path, &error);
    if (trace)
        checked_replay(trace, options);
    trace_close(trace);
    return 0;
}
