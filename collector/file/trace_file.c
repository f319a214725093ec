#include "collector/file/trace_file.h"

#include "collector/format/varint.h"
#include "collector/process_state.h"
#include "collector/system/complain.h"
#include "collector/system/descriptor.h"

#include <sys/mman.h>

enum { APPEND_FLAGS = O_RDWR | O_APPEND };

static struct {
    const char *path;
    struct descriptor descriptor;
    struct trace_header header;
    uint32_t owner;
    _Atomic uint64_t size_bytes; // the file is at least this long
    _Atomic enum loss_cause loss;
    _Atomic bool unwritable;
    struct loss_mark *spare_loss_mark;
} trace;

static enum trace_clock choose_clock(void) {
#ifdef __x86_64__
    // The kernel uses the cycle counter only where it runs steadily and in step on all cores.
    char name[8] = "";
    int fd = open_carefully("/sys/devices/system/clocksource/clocksource0/current_clocksource", 0);
    if (fd >= 0) {
        KERNEL(read, fd, name, sizeof name - 1);
        KERNEL(close, fd);
    }
    if (strcmp(name, "tsc\n") == 0 && !process.settings.portable_clock)
        return TRACE_CLOCK_CYCLES;
#endif
    return TRACE_CLOCK_NANOSECONDS;
}

// One call, so that other writers' entries cannot come between the parts.
static long write_whole(int fd, const struct iovec *parts, size_t count, size_t size_bytes) {
    long written = KERNEL(writev, fd, parts, count);
    if (written >= 0 && (size_t)written < size_bytes) {
        // The entry is torn already, and only another write can tell why.
        written = KERNEL(write, fd, "", 1);
        written = written < 0 ? written : -ENOSPC;
    }
    signals_discard_for(written);
    return written < 0 ? written : 0;
}

static long write_header(int fd) {
    return write_whole(fd, &(struct iovec){&trace.header, sizeof trace.header}, 1,
                       sizeof trace.header);
}

static long keep_open(const char *path, int fd) {
    struct stat status = {0};
    long result = descriptor_adopt(&trace.descriptor, fd);
    if (result < 0 || (result = descriptor_check(&trace.descriptor, &status)) < 0)
        return result;
    // A mapping outlives the descriptor, so no file of the host can ever get this inode's number.
    KERNEL(mmap, NULL, 1, PROT_NONE, MAP_PRIVATE, trace.descriptor.fd);
    trace.path = path;
    trace.owner = status.st_uid;
    trace.size_bytes = (uint64_t)status.st_size;
    process.clock = trace.header.clock;
    return 0;
}

static struct size_seal seal_of(uint64_t size_bytes) {
    struct size_seal seal = {.size_bytes = size_bytes};
    seal.check = CHECK_OF(&seal);
    return seal;
}

long trace_file_create(const char *path) {
    enum trace_clock clock = choose_clock();
    trace.header = (struct trace_header){
        .magic = HEADER_MAGIC,
        .frame_bytes = sizeof trace.header - SKIPPABLE_PREFIX_BYTES,
        .major = FORMAT_MAJOR,
        .minor = FORMAT_MINOR,
        .clock = clock,
        .trace_id = hash_pair(process.key, 0),
        .start = read_clock_pair(clock),
        .start_unix_ns = read_clock_ns(CLOCK_REALTIME),
        .seal = seal_of(sizeof trace.header),
    };
    memcpy(trace.header.signature, TRACE_SIGNATURE, sizeof trace.header.signature);
    trace.header.check = CHECK_OF(&trace.header);
    trace.header.loss.check = CHECK_OF(&trace.header.loss);

    int fd = open_carefully(path, APPEND_FLAGS | O_CREAT | O_EXCL);
    if (fd < 0)
        return fd;
    long result = write_header(fd);
    if (result < 0) {
        KERNEL(close, fd);
        KERNEL(unlinkat, AT_FDCWD, path, 0);
        return result;
    }
    return keep_open(path, fd);
}

long trace_file_join(const char *path, uint64_t trace_id) {
    int fd = open_carefully(path, APPEND_FLAGS);
    if (fd < 0)
        return fd;
    if (KERNEL(pread64, fd, &trace.header, sizeof trace.header, 0) != sizeof trace.header ||
        trace.header.trace_id != trace_id || trace.header.major != FORMAT_MAJOR) {
        KERNEL(close, fd);
        return -ESTALE;
    }
    // An ancestor has said so already, and the trace has no room for this process.
    trace.unwritable = trace.header.loss.cause == LOSS_SIZE_LIMIT;
    trace.loss = trace.unwritable ? LOSS_SIZE_LIMIT : LOSS_NONE;
    return keep_open(path, fd);
}

uint64_t trace_file_id(void) {
    return trace.header.trace_id;
}

uint32_t trace_file_owner(void) {
    return trace.owner;
}

uint64_t trace_file_size_bytes(void) {
    return trace.size_bytes;
}

bool trace_file_reached_size_limit(void) {
    return trace.loss == LOSS_SIZE_LIMIT;
}

void trace_file_set_spare_loss_mark(struct loss_mark *mark) {
    trace.spare_loss_mark = mark;
}

// Through a descriptor of its own: on one that appends, Linux ignores the offset.
static bool overwrite_header(size_t offset, const void *bytes, size_t size) {
    int fd = descriptor_open_again(&trace.descriptor, trace.path, O_WRONLY);
    if (fd < 0)
        return false;
    long written = KERNEL(pwrite64, fd, bytes, size, offset);
    signals_discard_for(written);
    KERNEL(close, fd);
    return written == (long)size;
}

void trace_file_seal(void) {
    struct size_seal seal = seal_of(trace.size_bytes);
    uint64_t mask = signals_block();
    if (!trace.unwritable)
        overwrite_header(offsetof(struct trace_header, seal), &seal, sizeof seal);
    signals_restore(mask);
}

void trace_file_stop(enum loss_cause cause, int error_number) {
    static const char *const explanations[] = {
        [LOSS_WRITE_FAILED] = "stopped tracing: cannot write",
        [LOSS_TRACE_DELETED] = "stopped tracing: something deleted",
        [LOSS_TRACE_TRUNCATED] = "stopped tracing: something truncated",
        [LOSS_REOPEN_FAILED] = "stopped tracing: the program closed, and cannot open again,",
        [LOSS_OUT_OF_MEMORY] = "stopped tracing: no memory to record",
        [LOSS_SIZE_LIMIT] = "stopped tracing: SPANTRACE_MAX_SIZE reached by",
    };
    process.recording = false;
    gate_announce_change();
    enum loss_cause none = LOSS_NONE;
    if (!atomic_compare_exchange_strong(&trace.loss, &none, cause))
        return;
    struct loss_mark mark = {cause, (uint32_t)error_number, process.pid, 0};
    mark.check = CHECK_OF(&mark);
    uint64_t mask = signals_block();
    bool marked = overwrite_header(offsetof(struct trace_header, loss), &mark, sizeof mark);
    if (!marked && trace.spare_loss_mark)
        *trace.spare_loss_mark = mark;
    complain(explanations[cause], trace.path, error_number);
    signals_restore(mask);
}

static bool give_up(enum loss_cause cause, long result) {
    trace.unwritable = true;
    trace_file_stop(cause, (int)-result);
    return false;
}

static bool append_parts(const struct iovec *parts, size_t count, size_t size_bytes) {
    uint64_t least_bytes = trace.size_bytes;
    struct stat status = {0};
    int fd = descriptor_get(&trace.descriptor, trace.path, APPEND_FLAGS, &status);
    if (fd < 0)
        return give_up(LOSS_REOPEN_FAILED, fd);
    if (status.st_nlink == 0)
        return give_up(LOSS_TRACE_DELETED, 0);
    uint64_t file_bytes = (uint64_t)status.st_size;
    if (file_bytes < least_bytes) {
        // With a header the file still opens, and says what happened to it.
        if (file_bytes < sizeof trace.header && KERNEL(ftruncate, fd, 0) == 0)
            write_header(fd);
        return give_up(LOSS_TRACE_TRUNCATED, 0);
    }
    uint64_t limit_bytes = process.settings.max_size_bytes;
    if (limit_bytes && file_bytes + size_bytes > limit_bytes)
        return give_up(LOSS_SIZE_LIMIT, 0);
    long result = write_whole(fd, parts, count, size_bytes);
    if (result < 0)
        return give_up(LOSS_WRITE_FAILED, result);
    while (
        least_bytes < file_bytes + size_bytes &&
        !atomic_compare_exchange_weak(&trace.size_bytes, &least_bytes, file_bytes + size_bytes)) {
    }
    return true;
}

bool trace_file_append(const struct entry *entry) {
    if (trace.unwritable)
        return false;
    struct entry_envelope envelope = {
        .magic = ENTRY_MAGIC,
        .kind = entry->kind,
        .packed_bytes = (uint32_t)entry->packed.iov_len,
        .process = entry->process ? entry->process : process.key,
        .written = entry->written.ns ? entry->written : read_clock_pair(process.clock),
    };
    uint8_t varints[(MAX_ENTRY_NUMBERS + MAX_ENTRY_TEXTS) * MAX_VARINT_BYTES];
    uint8_t *end = varints;
    for (size_t i = 0; i < entry->number_count; i++)
        end = put_varint(end, entry->numbers[i]);
    struct iovec parts[3 + 2 * MAX_ENTRY_TEXTS] = {{&envelope, sizeof envelope},
                                                   {varints, (size_t)(end - varints)}};
    size_t count = 2;
    for (size_t i = 0; i < entry->text_count; i++) {
        uint8_t *length = end;
        end = put_varint(length, entry->texts[i].iov_len);
        parts[count++] = (struct iovec){length, (size_t)(end - length)};
        parts[count++] = entry->texts[i];
    }
    size_t size_bytes = sizeof envelope;
    envelope.check = entry_check(&envelope, NULL, 0);
    for (size_t i = 1; i < count; i++) {
        envelope.check = check_more(envelope.check, parts[i].iov_base, parts[i].iov_len);
        size_bytes += parts[i].iov_len;
    }
    envelope.frame_bytes = (uint32_t)(size_bytes - SKIPPABLE_PREFIX_BYTES);
    parts[count++] = entry->packed;

    uint64_t mask = signals_block();
    bool appended = append_parts(parts, count, size_bytes + entry->packed.iov_len);
    signals_restore(mask);
    return appended;
}

void trace_file_notice(enum process_notice notice, uint64_t count) {
    trace_file_append(&(struct entry){ENTRY_NOTICE, ENTRY_NUMBERS(notice, count)});
}
