#include "collector/file/trace_file.h"

#include "collector/format/ring.h"
#include "collector/format/scan.h"
#include "collector/format/varint.h"
#include "collector/state/process_state.h"
#include "collector/system/aside.h"
#include "collector/system/complain.h"
#include "collector/system/descriptor.h"

#include <sys/mman.h>

enum { APPEND_FLAGS = O_RDWR | O_APPEND };

static struct {
    const char *path;
    struct descriptor descriptor;
    struct trace_header header;
    struct ring_layout ring;
    uint32_t owner;
    _Atomic uint64_t size_bytes; // the file is at least this long
    _Atomic enum loss_cause loss;
    _Atomic bool unwritable;
    struct loss_mark *spare_loss_mark;
    long inode_pin;
} trace;

static enum trace_clock choose_clock(void) {
#ifdef __x86_64__
    // The kernel uses the cycle counter only where it runs steadily and in step on all cores.
    char name[8];
    read_small_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", name,
                    sizeof name);
    if (strcmp(name, "tsc\n") == 0 && !process.settings.portable_clock)
        return TRACE_CLOCK_CYCLES;
#endif
    return TRACE_CLOCK_NANOSECONDS;
}

static uint64_t inode_at(const char *path) {
    struct stat status = {0};
    KERNEL(newfstatat, AT_FDCWD, path, &status, 0);
    return status.st_ino;
}

void trace_file_notice_time_namespace(void) {
    char offsets[64];
    // The cycle counter knows no namespaces. The file describes the children's, which after
    // unshare is not yet ours.
    if (process.clock.kind == TRACE_CLOCK_CYCLES ||
        !read_small_file(TIME_OFFSETS_PATH, offsets, sizeof offsets))
        return;
    uint64_t offset_ns = parse_time_offset_ns(offsets);
    if (offset_ns != process.clock.offset_ns &&
        inode_at("/proc/self/ns/time") == inode_at("/proc/self/ns/time_for_children"))
        process.clock.offset_ns = offset_ns;
}

static void use_clock(enum trace_clock kind) {
    process.clock.kind = kind;
    trace_file_notice_time_namespace();
}

// One call, so that other writers' entries cannot come between the parts. An offset of 0 appends.
static long write_whole(int fd, const struct iovec *parts, size_t count, size_t size_bytes,
                        uint64_t offset) {
    long written =
        offset ? KERNEL(pwritev, fd, parts, count, offset) : KERNEL(writev, fd, parts, count);
    if (written >= 0 && (size_t)written < size_bytes) {
        // The entry is torn already, and only another write can tell why.
        written = offset ? KERNEL(pwrite64, fd, "", 1, offset + written) : KERNEL(write, fd, "", 1);
        written = written < 0 ? written : -ENOSPC;
    }
    signals_discard_for(written);
    return written < 0 ? written : 0;
}

static long write_bytes(int fd, const void *bytes, size_t size_bytes, uint64_t offset) {
    return write_whole(fd, &(struct iovec){(void *)bytes, size_bytes}, 1, size_bytes, offset);
}

static long write_header(int fd, const char *pending_path) {
    struct {
        struct trace_header header;
        struct header_extension extension;
        char padding[RING_START_BYTES];
    } start = {trace.header, {.ring = trace.ring}, ""};
    start.extension.check = CHECK_OF(&start.extension);
    memcpy(start.extension.pending_path, pending_path, strlen(pending_path));
    return write_bytes(fd, &start, SKIPPABLE_PREFIX_BYTES + trace.header.frame_bytes, 0);
}

const struct ring_layout *trace_file_ring(void) {
    return trace.ring.segment_count ? &trace.ring : NULL;
}

// It has its whole size from the start, but takes up the disk only as it fills.
static long lay_out_ring(int fd) {
    uint32_t frame[] = {SEGMENT_MAGIC, trace.ring.segment_bytes - SKIPPABLE_PREFIX_BYTES};
    long result = KERNEL(ftruncate, fd, segment_offset(&trace.ring, trace.ring.segment_count));
    signals_discard_for(result);
    for (uint32_t i = 0; i < trace.ring.segment_count && result == 0; i++)
        result = write_bytes(fd, frame, sizeof frame, segment_offset(&trace.ring, i));
    return result;
}

// On a descriptor that appends, Linux ignores the offset.
static int open_flags(void) {
    return trace_file_ring() ? O_RDWR : APPEND_FLAGS;
}

static long keep_open(const char *path, struct descriptor_use use) {
    struct stat status = {0};
    long result = descriptor_keep(&trace.descriptor, use, path, open_flags());
    if (result < 0 || (result = file_check(trace.descriptor.file, use.fd, &status)) < 0)
        return result;
    // A mapping outlives the descriptor, so no file of the host can ever get this inode's number.
    trace.inode_pin = KERNEL(mmap, NULL, 1, PROT_NONE, MAP_PRIVATE, use.fd);
    if (trace_file_ring())
        process.settings.max_size_bytes = 0;
    trace.path = path;
    trace.owner = status.st_uid;
    trace.size_bytes = (uint64_t)status.st_size;
    return 0;
}

static struct size_seal seal_of(uint64_t size_bytes) {
    struct size_seal seal = {.size_bytes = size_bytes};
    seal.check = CHECK_OF(&seal);
    return seal;
}

static long begin(const char *path, const char *pending_path, struct descriptor_use use) {
    use_clock(choose_clock());
    uint32_t header_bytes = sizeof trace.header + offsetof(struct header_extension, pending_path) +
                            strlen(pending_path) + 1;
    uint64_t file_bytes = header_bytes;
    if (process.settings.keep_bytes) {
        trace.ring = ring_layout_for(process.settings.keep_bytes);
        header_bytes = RING_START_BYTES;
        file_bytes = segment_offset(&trace.ring, trace.ring.segment_count);
    }
    trace.header = (struct trace_header){
        .magic = HEADER_MAGIC,
        .frame_bytes = header_bytes - SKIPPABLE_PREFIX_BYTES,
        .major = trace_file_ring() ? RING_MAJOR : FORMAT_MAJOR,
        .minor = FORMAT_MINOR,
        .clock = process.clock.kind,
        .trace_id = hash_pair(process.key, 0),
        .start = read_clock_pair(&process.clock),
        .start_unix_ns = read_clock_ns(&process.clock, CLOCK_REALTIME),
        .first_pid = process.pid,
        .seal = seal_of(file_bytes),
    };
    memcpy(trace.header.signature, TRACE_SIGNATURE, sizeof trace.header.signature);
    trace.header.check = CHECK_OF(&trace.header);
    trace.header.loss.check = CHECK_OF(&trace.header.loss);

    long result = KERNEL(fcntl, use.fd, F_SETFL, open_flags() | O_NONBLOCK);
    if (result == 0)
        result = write_header(use.fd, pending_path);
    if (result == 0 && trace_file_ring())
        result = lay_out_ring(use.fd);
    return result < 0 ? result : keep_open(path, use);
}

long trace_file_create(const char *path, const char *pending_path) {
    struct descriptor_use use = descriptor_open(path, APPEND_FLAGS | O_CREAT | O_EXCL);
    if (use.fd < 0)
        return use.fd;
    long result = begin(path, pending_path, use);
    if (result < 0)
        KERNEL(unlinkat, AT_FDCWD, path, 0);
    descriptor_done(use);
    return result;
}

static bool read_header(int fd, uint64_t trace_id) {
    if (KERNEL(pread64, fd, &trace.header, sizeof trace.header, 0) != sizeof trace.header ||
        trace.header.magic != HEADER_MAGIC || trace.header.trace_id != trace_id)
        return false;
    if (trace.header.major != RING_MAJOR)
        return trace.header.major == FORMAT_MAJOR;
    return KERNEL(pread64, fd, &trace.ring, sizeof trace.ring, sizeof trace.header) ==
               sizeof trace.ring &&
           trace.ring.segment_count && KERNEL(fcntl, fd, F_SETFL, O_NONBLOCK) == 0;
}

static long join(const char *path, struct descriptor_use use) {
    // An ancestor has said so already, and the trace has no room for this process.
    trace.unwritable = trace.header.loss.cause == LOSS_SIZE_LIMIT;
    trace.loss = trace.unwritable ? LOSS_SIZE_LIMIT : LOSS_NONE;
    use_clock(trace.header.clock);
    return keep_open(path, use);
}

long trace_file_join(const char *path, uint64_t trace_id) {
    struct descriptor_use use = descriptor_open(path, APPEND_FLAGS);
    long result = use.fd < 0 ? use.fd : read_header(use.fd, trace_id) ? join(path, use) : -ESTALE;
    descriptor_done(use);
    return result;
}

long trace_file_join_lent(const char *path, uint64_t trace_id) {
    struct descriptor_use use = descriptor_find_lent(read_header, trace_id);
    long result = use.fd < 0 ? use.fd : join(path, use);
    descriptor_done(use);
    return result;
}

long trace_file_adopt(const char *path, const char *pending_path, struct descriptor_use use) {
    struct trace_header header = {0};
    if (KERNEL(pread64, use.fd, &header, sizeof header, 0) == 0)
        return begin(path, pending_path, use);
    return read_header(use.fd, header.trace_id) ? join(path, use) : -ESTALE;
}

void trace_file_refuse_entries(void) {
    trace.unwritable = true;
}

void trace_file_close(void) {
    descriptor_close(&trace.descriptor);
    if (trace.inode_pin && !kernel_failed(trace.inode_pin))
        KERNEL(munmap, trace.inode_pin, 1);
    trace.inode_pin = 0;
    trace.spare_loss_mark = NULL;
}

void trace_file_forget(void) {
    trace.ring = (struct ring_layout){0};
    trace.loss = LOSS_NONE;
    trace.unwritable = false;
}

struct descriptor *trace_file_descriptor(void) {
    return &trace.descriptor;
}

uint64_t trace_file_id(void) {
    return trace.header.trace_id;
}

const char *trace_file_path(void) {
    return trace.path;
}

uint32_t trace_file_first_pid(void) {
    return trace.header.first_pid;
}

bool trace_file_has_room(size_t size_bytes) {
    uint64_t limit_bytes = process.settings.max_size_bytes;
    if (!limit_bytes)
        return true;
    struct stat status = {0};
    descriptor_done(descriptor_use(&trace.descriptor, &status));
    return (uint64_t)status.st_size + size_bytes <= limit_bytes - limit_bytes / SCAN_SPARES_SHARE;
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

struct header_change {
    size_t offset;
    const void *bytes;
    size_t size;
    long result;
};

// Through a descriptor of its own: on one that appends, Linux ignores the offset.
static void write_change(void *context) {
    struct header_change *change = context;
    struct descriptor_use use = descriptor_open_again(&trace.descriptor, O_WRONLY);
    change->result = use.fd;
    if (use.fd >= 0)
        change->result = KERNEL(pwrite64, use.fd, change->bytes, change->size, change->offset);
    signals_discard_for(change->result);
    descriptor_done(use);
}

static bool overwrite_header(size_t offset, const void *bytes, size_t size) {
    struct header_change change = {offset, bytes, size, 0};
    write_change(&change);
    if (change.result == -EMFILE)
        run_with_spare_descriptor(write_change, &change);
    return change.result == (long)size;
}

void trace_file_seal(void) {
    struct size_seal seal = seal_of(trace.size_bytes);
    if (!trace.unwritable && !trace_file_ring())
        overwrite_header(offsetof(struct trace_header, seal), &seal, sizeof seal);
}

static void report_loss(void *context) {
    static const char *const explanations[] = {
        [LOSS_WRITE_FAILED] = "stopped tracing: cannot write",
        [LOSS_TRACE_DELETED] = "stopped tracing: something deleted",
        [LOSS_TRACE_TRUNCATED] = "stopped tracing: something truncated",
        [LOSS_REOPEN_FAILED] = "stopped tracing: cannot open again",
        [LOSS_OUT_OF_MEMORY] = "stopped tracing: no memory to record",
        [LOSS_SIZE_LIMIT] = "stopped tracing: SPANTRACE_MAX_SIZE reached by",
        [LOSS_GAVE_WAY] = "stopped tracing: the program needs the memory that served to record",
    };
    struct loss_mark *mark = context;
    mark->check = CHECK_OF(mark);
    bool marked = overwrite_header(offsetof(struct trace_header, loss), mark, sizeof *mark);
    if (!marked && trace.spare_loss_mark)
        *trace.spare_loss_mark = *mark;
    if (process.attachment)
        return; // its standard error is not that of whoever asked
    bool is_rotated = mark->cause == LOSS_TRACE_DELETED || mark->cause == LOSS_TRACE_TRUNCATED;
    complain_and_advise(
        explanations[mark->cause], trace.path, (int)mark->error_number,
        is_rotated ? "to bound its size set SPANTRACE_KEEP, and move it only within its file system"
                   : NULL);
}

void trace_file_stop(enum loss_cause cause, int error_number) {
    process.recording = false;
    gate_announce_change();
    enum loss_cause none = LOSS_NONE;
    if (atomic_compare_exchange_strong(&trace.loss, &none, cause))
        run_aside(report_loss, &(struct loss_mark){cause, (uint32_t)error_number, process.pid, 0});
}

struct append {
    struct entry_envelope envelope;
    struct iovec parts[4 + 2 * MAX_ENTRY_TEXTS];
    size_t part_count;
    size_t size_bytes;
    enum loss_cause failure;
    long error;
};

static long write_entry(int fd, struct append *append, struct ring_place place) {
    struct entry_envelope *envelope = &append->envelope;
    envelope->kind |= place.kind_tag;
    uint32_t check = entry_check(envelope, NULL, 0);
    for (size_t i = 1; i < append->part_count - 1; i++) // the last is the zstd frame
        check = check_more(check, append->parts[i].iov_base, append->parts[i].iov_len);
    envelope->check = check;
    return write_whole(fd, append->parts, append->part_count, append->size_bytes, place.offset);
}

static enum loss_cause write_into_ring(int fd, struct append *append) {
    struct ring_claim claim = ring_claim(&trace.ring, process.ring_position, append->size_bytes);
    if (claim.end.offset) {
        struct entry_envelope end = segment_end(claim.end, read_clock_pair(&process.clock));
        write_bytes(fd, &end, sizeof end, claim.end.offset);
    }
    append->error = claim.entry.offset ? write_entry(fd, append, claim.entry) : -EFBIG;
    return append->error < 0 ? LOSS_WRITE_FAILED : LOSS_NONE;
}

static enum loss_cause append_to(int fd, const struct stat *status, uint64_t least_bytes,
                                 struct append *append) {
    if (status->st_nlink == 0)
        return LOSS_TRACE_DELETED;
    uint64_t file_bytes = (uint64_t)status->st_size;
    if (file_bytes < least_bytes) {
        // With a header the file still opens, and says what happened to it.
        if (file_bytes < sizeof trace.header && KERNEL(ftruncate, fd, 0) == 0 &&
            KERNEL(lseek, fd, 0, SEEK_SET) == 0)
            write_header(fd, "");
        return LOSS_TRACE_TRUNCATED;
    }
    if (trace_file_ring())
        return write_into_ring(fd, append);
    uint64_t new_bytes = file_bytes + append->size_bytes;
    if (process.settings.max_size_bytes && new_bytes > process.settings.max_size_bytes)
        return LOSS_SIZE_LIMIT;
    append->error = write_entry(fd, append, (struct ring_place){0});
    if (append->error < 0)
        return LOSS_WRITE_FAILED;
    while (least_bytes < new_bytes &&
           !atomic_compare_exchange_weak(&trace.size_bytes, &least_bytes, new_bytes)) {
    }
    return LOSS_NONE;
}

static void open_and_append(void *context) {
    struct append *append = context;
    uint64_t least_bytes = trace.size_bytes;
    struct stat status = {0};
    struct descriptor_use use = descriptor_use(&trace.descriptor, &status);
    append->error = use.fd < 0 ? use.fd : 0;
    append->failure =
        use.fd < 0 ? LOSS_REOPEN_FAILED : append_to(use.fd, &status, least_bytes, append);
    descriptor_done(use);
}

static void add_part(struct append *append, const void *start, size_t size_bytes) {
    append->parts[append->part_count++] = (struct iovec){(void *)start, size_bytes};
    append->size_bytes += size_bytes;
}

static uint8_t *add_numbers(struct append *append, uint8_t *room, const uint64_t *numbers,
                            size_t count) {
    uint8_t *end = room;
    for (size_t i = 0; i < count; i++)
        end = put_varint(end, numbers[i]);
    add_part(append, room, (size_t)(end - room));
    return end;
}

bool trace_file_append(const struct entry *entry) {
    if (process.attachment && __atomic_load_n(process.attachment, __ATOMIC_SEQ_CST) == DETACHED) {
        trace.unwritable = true;
        process.recording = false;
        gate_announce_change();
    }
    if (trace.unwritable)
        return false;
    struct entry_envelope envelope = {
        .magic = ENTRY_MAGIC,
        .kind = entry->kind,
        .packed_bytes = (uint32_t)entry->packed.iov_len,
        .process = entry->process ? entry->process : process.key,
        .written = entry->written,
    };
    if (!envelope.written.ns) {
        envelope.written = read_clock_pair(&process.clock);
        envelope.unix_s = (uint32_t)(read_clock_ns(&process.clock, CLOCK_REALTIME) / NS_PER_SECOND);
    }
    struct append append = {.envelope = envelope};
    uint8_t varints[(MAX_ENTRY_NUMBERS + MAX_ENTRY_TEXTS + MAX_LATER_NUMBERS) * MAX_VARINT_BYTES];
    add_part(&append, &append.envelope, sizeof envelope);
    uint8_t *room = add_numbers(&append, varints, entry->numbers, entry->number_count);
    for (size_t i = 0; i < entry->text_count; i++) {
        room = add_numbers(&append, room, &(uint64_t){entry->texts[i].iov_len}, 1);
        add_part(&append, entry->texts[i].iov_base, entry->texts[i].iov_len);
    }
    add_numbers(&append, room, entry->later_numbers, entry->later_count);
    append.envelope.frame_bytes = (uint32_t)(append.size_bytes - SKIPPABLE_PREFIX_BYTES);
    add_part(&append, entry->packed.iov_base, entry->packed.iov_len);

    open_and_append(&append);
    if (append.error == -EMFILE)
        run_with_spare_descriptor(open_and_append, &append);
    if (append.failure == LOSS_NONE)
        return true;
    trace.unwritable = true;
    trace_file_stop(append.failure, (int)-append.error);
    return false;
}

void trace_file_notice(enum process_notice notice, uint64_t count) {
    trace_file_append(&(struct entry){ENTRY_NOTICE, ENTRY_NUMBERS(notice, count)});
}
