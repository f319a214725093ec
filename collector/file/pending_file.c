#include "collector/file/pending_file.h"

#include "collector/file/chunk_packer.h"
#include "collector/file/trace_file.h"
#include "collector/state/process_state.h"
#include "collector/system/descriptor.h"
#include "collector/system/pages.h"

#include <string.h>

// Other processes share the header, so every access to it is sequentially consistent.
#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_SEQ_CST)
#define SWAP_IF(field, expected, value) __sync_bool_compare_and_swap(&(field), expected, value)

// The remover says DECIDING and then looks for owners; a newcomer takes a slot and then looks here.
// So at least one of them sees the other.
enum removal { REMOVAL_NONE, REMOVAL_DECIDING, REMOVAL_DONE };

enum { NO_SLOT = -1, ENTER_TRIES = 3, DECISION_TRIES = 1000, DECISION_WAIT_US = 100 };

static struct {
    const char *path;
    struct descriptor descriptor;
    struct pending_header *header, *former_header;
    long creating_user; // a file made after a change of user would show events to that user
    _Atomic int unused_slot;
    _Atomic bool told_of_private_buffer;
} pending;

static long lock_first_byte(int fd, int command, struct flock *lock) {
    lock->l_len = 1;
    return KERNEL(fcntl, fd, command, lock);
}

bool pending_file_in_use(const char *path) {
    struct descriptor_use use = descriptor_open(path, O_RDONLY);
    if (use.fd < 0)
        return use.fd == -EACCES; // another user's
    struct flock lock = {.l_type = F_WRLCK};
    bool locked = lock_first_byte(use.fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    descriptor_done(use);
    return locked;
}

// A store to a page that has no disk behind it would be SIGBUS in the host.
static bool reserve_disk(int fd, uint64_t offset, size_t size_bytes) {
    long result = KERNEL(fallocate, fd, 0, offset, size_bytes);
    if (result == -EOPNOTSUPP) {
        void *zeros = pages_map(size_bytes);
        result = KERNEL(pwrite64, fd, zeros, size_bytes, offset);
        result = result >= 0 && (size_t)result < size_bytes ? -ENOSPC : result;
        pages_unmap(zeros, size_bytes);
    }
    signals_discard_for(result);
    return result >= 0;
}

static struct pending_header *create_header(int fd) {
    struct pending_header *header = reserve_disk(fd, 0, PENDING_HEADER_BYTES)
                                        ? pages_map_file(fd, 0, PENDING_HEADER_BYTES)
                                        : NULL;
    if (!header) {
        KERNEL(unlinkat, AT_FDCWD, pending.path, 0);
        return NULL;
    }
    memcpy(header->signature, PENDING_SIGNATURE, sizeof header->signature);
    struct file_identity trace = trace_file_descriptor()->file;
    header->tail = (struct pending_tail){trace.device, trace.inode, 0, header->tail.attachment};
    STORE(header->trace_id, trace_file_id());
    return header;
}

static uint64_t read_trace_id(int fd) {
    uint64_t trace_id = 0;
    KERNEL(pread64, fd, &trace_id, sizeof trace_id, offsetof(struct pending_header, trace_id));
    return trace_id;
}

static bool belongs_to_trace(int fd, uint64_t trace_id) {
    return read_trace_id(fd) == trace_id;
}

static struct pending_header *join_header(int fd) {
    struct stat status = {0};
    uint64_t trace_id = 0;
    // Its creator may be between making the file and writing the id.
    for (int i = 0; i < DECISION_TRIES; i++) {
        if (file_check(pending.descriptor.file, fd, &status) < 0 || !S_ISREG(status.st_mode) ||
            status.st_uid != trace_file_owner() || status.st_nlink != 1)
            return NULL;
        if ((trace_id = read_trace_id(fd)))
            break;
        sleep_us(DECISION_WAIT_US);
    }
    return trace_id == trace_file_id() ? pages_map_file(fd, 0, PENDING_HEADER_BYTES) : NULL;
}

static void attach(const char *path, struct descriptor_use use, bool created) {
    pending.path = path;
    pending.header = NULL;
    descriptor_close(&pending.descriptor);
    if (descriptor_keep(&pending.descriptor, use, path, O_RDWR) == 0) {
        // The mapping keeps this lock, even if the descriptor is closed.
        lock_first_byte(use.fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
        pending.header = created ? create_header(use.fd) : join_header(use.fd);
    }
    descriptor_done(use);
    if (!pending.header)
        descriptor_close(&pending.descriptor);
    trace_file_set_spare_loss_mark(pending.header ? &pending.header->loss : NULL);
    if (pending.header && trace_file_ring())
        process.ring_position = &pending.header->tail.ring_position;
    if (pending.header && pending.header->tail.attachment)
        process.attachment = &pending.header->tail.attachment;
}

void pending_file_open(const char *path, bool is_for_new_trace) {
    long user = KERNEL(geteuid);
    if (!pending.path)
        pending.creating_user = user;
    struct descriptor_use use = {.fd = -EEXIST};
    // A second pending file would give a ring a second position.
    if (user == pending.creating_user && (is_for_new_trace || !trace_file_ring()))
        use = descriptor_open(path, O_RDWR | O_CREAT | O_EXCL);
    bool created = use.fd >= 0;
    attach(path, created ? use : descriptor_open(path, O_RDWR), created);
}

void pending_file_open_lent(const char *path) {
    pending.creating_user = trace_file_owner();
    attach(path, descriptor_find_lent(belongs_to_trace, trace_file_id()), false);
}

void pending_file_adopt(const char *path, struct descriptor_use use) {
    attach(path, use, !read_trace_id(use.fd));
}

bool pending_file_has_attach_lock(void) {
    struct stat status;
    struct descriptor_use use = descriptor_use(&pending.descriptor, &status);
    struct flock lock = {.l_type = F_RDLCK, .l_start = ATTACH_LOCK_OFFSET, .l_len = 1};
    bool is_locked =
        use.fd >= 0 && KERNEL(fcntl, use.fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    descriptor_done(use);
    return is_locked || use.fd == -EMFILE;
}

void pending_file_close(void) {
    descriptor_close(&pending.descriptor);
    pages_unmap(pending.former_header, PENDING_HEADER_BYTES);
    pending.former_header = pending.header;
    pending.header = NULL;
    process.ring_position = NULL;
    process.attachment = NULL;
    // A thread may still hold one of those pointers, so the addresses stay for now.
    if (pending.former_header)
        pages_replace(pending.former_header, PENDING_HEADER_BYTES);
}

struct descriptor *pending_file_descriptor(void) {
    return &pending.descriptor;
}

struct address_range pending_file_header_range(void) {
    return (struct address_range){(uintptr_t)pending.header,
                                  pending.header ? PENDING_HEADER_BYTES : 0};
}

static uint32_t slot_count(void) {
    uint32_t count = LOAD(pending.header->slot_count);
    return count < MAX_SLOTS ? count : MAX_SLOTS;
}

// A pid means nothing outside its namespace, so a process of another is taken to be alive.
static bool owner_is_dead(struct slot_owner *owner) {
    uint32_t pid = LOAD(owner->pid);
    if (!pid || !process.pid_namespace || LOAD(owner->pid_namespace) != process.pid_namespace)
        return false;
    return pid == process.pid || KERNEL(kill, pid, 0) == -ESRCH; // ours, before an exec
}

static bool rescue_chunk(uint32_t slot, uint64_t dead_process) {
    struct stat status;
    struct descriptor_use use = descriptor_use(&pending.descriptor, &status);
    struct slot_chunk start = {0};
    bool is_read =
        use.fd >= 0 && KERNEL(pread64, use.fd, &start, sizeof start, slot_file_offset(slot)) >= 0;
    bool has_events = start.process == dead_process && start.length[COLUMN_OPS] > 0;
    struct slot_chunk *chunk =
        has_events ? pages_map_file(use.fd, slot_file_offset(slot), SLOT_BYTES) : NULL;
    descriptor_done(use);
    bool rescued = has_events ? chunk && chunk_append(chunk, CHUNK_ANY_LENGTH) : is_read;
    pages_unmap(chunk, SLOT_BYTES);
    return rescued;
}

static void reclaim_slots_of(uint64_t dead_process, uint32_t first_slot) {
    bool died_unflushed = false;
    bool rescued_all = true;
    for (uint32_t slot = first_slot; slot < slot_count(); slot++) {
        struct slot_owner *owner = &pending.header->owners[slot];
        if (!SWAP_IF(owner->process, dead_process, process.key))
            continue;
        uint32_t pid = LOAD(owner->pid);
        STORE(owner->pid, 0);
        bool unflushed = !LOAD(owner->exiting);
        bool rescued = !unflushed || rescue_chunk(slot, dead_process);
        died_unflushed |= unflushed;
        rescued_all &= rescued;
        STORE(owner->exiting, 0);
        STORE(owner->pid, rescued ? 0 : pid);
        STORE(owner->process, rescued ? 0 : dead_process);
    }
    if (died_unflushed && rescued_all)
        trace_file_append(&(struct entry){.kind = ENTRY_SALVAGED, .process = dead_process});
}

static void reclaim_dead_slots(void) {
    uint64_t last_seen = 0;
    for (uint32_t slot = 0; slot < slot_count(); slot++) {
        struct slot_owner *owner = &pending.header->owners[slot];
        uint64_t key = LOAD(owner->process);
        if (key && key != process.key && key != last_seen && owner_is_dead(owner))
            reclaim_slots_of(key, slot);
        last_seen = key;
    }
}

static int claim_slot(void) {
    for (uint32_t slot = 0; slot < MAX_SLOTS; slot++) {
        struct slot_owner *owner = &pending.header->owners[slot];
        if (LOAD(owner->process) || !SWAP_IF(owner->process, 0, process.key))
            continue;
        STORE(owner->pid_namespace, process.pid_namespace);
        STORE(owner->pid, process.pid);
        for (uint32_t count; (count = LOAD(pending.header->slot_count)) <= slot;)
            SWAP_IF(pending.header->slot_count, count, slot + 1);
        return (int)slot;
    }
    return NO_SLOT;
}

static enum removal await_decision(void) {
    for (int i = 0; i < DECISION_TRIES && LOAD(pending.header->removal) == REMOVAL_DECIDING; i++)
        sleep_us(DECISION_WAIT_US);
    return LOAD(pending.header->removal);
}

void pending_file_enter(void) {
    pending.told_of_private_buffer = false;
    for (int i = 0; i < ENTER_TRIES && pending.header; i++) {
        reclaim_dead_slots();
        pending.unused_slot = claim_slot();
        if (await_decision() != REMOVAL_DONE)
            return;
        pending_file_open(pending.path, false);
    }
    pending.header = NULL;
}

struct slot_mapping {
    uint64_t offset;
    struct slot_chunk *chunk;
    int fd;
};

static void map_slot(void *context) {
    struct slot_mapping *mapping = context;
    struct stat status;
    struct descriptor_use use = descriptor_use(&pending.descriptor, &status);
    mapping->fd = use.fd;
    if (use.fd >= 0 && reserve_disk(use.fd, mapping->offset, SLOT_BYTES))
        mapping->chunk = pages_map_file(use.fd, mapping->offset, SLOT_BYTES);
    descriptor_done(use);
}

static struct slot_chunk *map_shared_slot(void) {
    if (!pending.header || process.exit_phase != NOT_EXITING)
        return NULL;
    int slot = atomic_exchange(&pending.unused_slot, NO_SLOT);
    if (slot == NO_SLOT && (slot = claim_slot()) == NO_SLOT)
        return NULL;
    if (trace_file_ring() && (uint32_t)slot >= trace_file_ring()->slot_limit)
        return NULL;
    struct slot_mapping mapping = {.offset = slot_file_offset((uint32_t)slot)};
    map_slot(&mapping);
    if (mapping.fd == -EMFILE)
        run_with_spare_descriptor(map_slot, &mapping);
    return mapping.chunk;
}

struct slot_chunk *pending_file_take_slot(void) {
    struct slot_chunk *chunk = map_shared_slot();
    if (chunk) {
        STORE(chunk->length[COLUMN_OPS], 0);
        return chunk;
    }
    chunk = pages_map(SLOT_BYTES);
    if (chunk && process.exit_phase == NOT_EXITING &&
        !atomic_exchange(&pending.told_of_private_buffer, true))
        trace_file_notice(NOTICE_PRIVATE_BUFFER, 1);
    return chunk;
}

bool pending_file_lacks_a_buffer(void) {
    return pending.told_of_private_buffer;
}

// A ring's stays, since it holds the position, which even an exiting process needs. `attach`
// removes its own.
static bool is_still_needed(void) {
    for (uint32_t slot = 0; slot < slot_count(); slot++) {
        struct slot_owner *owner = &pending.header->owners[slot];
        if (LOAD(owner->process) && !LOAD(owner->exiting))
            return true;
    }
    return LOAD(pending.header->loss.cause) != LOSS_NONE || trace_file_ring() || process.attachment;
}

void pending_file_leave(void) {
    if (!pending.header)
        return;
    reclaim_dead_slots();
    for (uint32_t slot = 0; slot < slot_count(); slot++)
        if (LOAD(pending.header->owners[slot].process) == process.key)
            STORE(pending.header->owners[slot].exiting, 1);
    while (!is_still_needed() && await_decision() == REMOVAL_NONE) {
        if (!SWAP_IF(pending.header->removal, REMOVAL_NONE, REMOVAL_DECIDING))
            continue;
        struct stat status = {0};
        // After a chroot or a rename, the path may be another trace's.
        bool removed =
            !is_still_needed() &&
            KERNEL(newfstatat, AT_FDCWD, pending.path, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_ino == pending.descriptor.file.inode &&
            KERNEL(unlinkat, AT_FDCWD, pending.path, 0) == 0;
        STORE(pending.header->removal, removed ? REMOVAL_DONE : REMOVAL_NONE);
        return;
    }
}
