// Sorts the process's memory into what is read, what is a root, and what may hold blocks. When in
// doubt memory is a root: that can hide a leak, but never makes a held block look lost.
#include "scanner/state.h"

#include <stdlib.h>

enum { MAX_GUARD_BYTES = 1 << 20 };

struct mapping {
    struct extent extent;
    const char *permissions;
    uint64_t offset, inode;
    const char *name;
};

struct map_reader {
    uint64_t guard_end;
    struct extent module_data; // of the last module
    struct extent libc_data;
};

size_t region_at(const struct scan *scan, uint64_t address) {
    size_t low = 0;
    for (size_t high = scan->region_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (scan->regions[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool insert_region(struct scan *scan, size_t index, struct region region) {
    if (scan->region_count == MAX_REGIONS) {
        scan_fail(scan, SCAN_CUT_SHORT, E2BIG);
        return false;
    }
    struct region *place = &scan->regions[index];
    memmove(place + 1, place, (scan->region_count++ - index) * sizeof *place);
    *place = region;
    return true;
}

// Returns the index of the first region that starts at or after the address.
static size_t split_at(struct scan *scan, uint64_t address) {
    size_t index = region_at(scan, address);
    struct region *region = &scan->regions[index];
    if (index == scan->region_count || region->start >= address ||
        !insert_region(scan, index, *region))
        return index;
    region[0].end = region[1].start = address;
    region[1].flags &= ~(uint32_t)REGION_FOLLOWS_GUARD;
    return index + 1;
}

void mark_regions(struct scan *scan, struct extent extent, uint32_t flags) {
    if (extent.start >= extent.end)
        return;
    size_t first = split_at(scan, extent.start & -(uint64_t)SCAN_WORD_BYTES);
    size_t end = split_at(scan, (extent.end + SCAN_WORD_BYTES - 1) & -(uint64_t)SCAN_WORD_BYTES);
    for (size_t i = first; i < end; i++)
        scan->regions[i].flags |= flags;
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// Reading from a device can change it.
static bool is_device(const char *name) {
    return starts_with(name, "/sys/") || starts_with(name, "anon_inode:") ||
           starts_with(name, "[v") ||
           (starts_with(name, "/dev/") && !starts_with(name, "/dev/zero") &&
            !starts_with(name, "/dev/shm/") && !starts_with(name, "/dev/hugepages/"));
}

static bool is_libc(const char *path) {
    const char *name = strrchr(path, '/');
    return name && (starts_with(name, "/libc.so") || starts_with(name, "/libc-2."));
}

static void add_mapping(struct scan *scan, struct map_reader *reader, struct mapping mapping) {
    struct extent extent = mapping.extent;
    const char *permissions = mapping.permissions;
    bool follows_guard = reader->guard_end == extent.start;
    bool is_shared = permissions[3] == 's', is_anonymous = !mapping.inode && !is_shared;
    if (starts_with(permissions, "---") && extent.end - extent.start <= MAX_GUARD_BYTES)
        reader->guard_end = extent.end;
    if (permissions[0] != 'r' || is_device(mapping.name))
        return;
    if (mapping.inode && mapping.offset == 0 && !is_shared &&
        extent.start >= reader->module_data.end) {
        reader->module_data = describe_module(scan, extent.start, mapping.name);
        if (is_libc(mapping.name))
            reader->libc_data = reader->module_data;
    }
    // The program may protect its memory once it has filled it in.
    bool is_module_data =
        extent.start < reader->module_data.end && extent.end > reader->module_data.start;
    if (permissions[1] != 'w' && !is_anonymous && !is_module_data)
        return;
    uint32_t flags = (is_shared ? REGION_IS_SHARED : 0) | (is_anonymous ? REGION_IS_ANONYMOUS : 0) |
                     (follows_guard ? REGION_FOLLOWS_GUARD : 0) |
                     (strcmp(mapping.name, "[stack]") == 0 ? REGION_IS_FIRST_STACK : 0);
    insert_region(scan, scan->region_count, (struct region){extent.start, extent.end, flags});
    // Without randomized addresses, the heap's mapping begins with the executable's variables.
    if (is_module_data) {
        mark_regions(scan, reader->module_data, REGION_IS_MODULE_DATA);
        extent.start = reader->module_data.end;
    }
    if (strcmp(mapping.name, "[heap]") == 0)
        mark_regions(scan, extent,
                     REGION_HAS_BLOCKS | (scan->facts.program_uses_brk ? 0 : REGION_OF_ALLOCATOR));
}

// 7f00-7f10 rw-p 00000000 08:01 1234   /name
static struct mapping parse_mapping(char *line) {
    struct mapping mapping = {.extent.start = strtoull(line, &line, 16)};
    mapping.extent.end = strtoull(line + 1, &line, 16);
    mapping.permissions = line + 1;
    mapping.offset = strtoull(line + sizeof " rw-p", &line, 16);
    mapping.inode = strtoull(line + 1 + strcspn(line + 1, " "), &line, 10);
    mapping.name = line + strspn(line, " ");
    return mapping;
}

static void read_mappings(struct scan *scan, struct map_reader *reader) {
    long file = KERNEL(openat, scan->thread_folder, "maps", O_RDONLY | O_CLOEXEC);
    char *text = (char *)scan->columns[0];
    long got = file;
    for (size_t kept = 0;
         file >= 0 && (got = KERNEL(read, file, text + kept, COLUMN_BYTES - kept)) > 0;) {
        char *line = text, *end = text + kept + got;
        for (char *line_end; (line_end = memchr(line, '\n', (size_t)(end - line)));
             line = line_end + 1) {
            *line_end = '\0';
            add_mapping(scan, reader, parse_mapping(line));
        }
        kept = (size_t)(end - line);
        memmove(text, line, kept);
    }
    if (got < 0 || scan->region_count == 0)
        scan_fail(scan, SCAN_CUT_SHORT, got < 0 ? got : ESRCH);
    if (file >= 0)
        KERNEL(close, file);
}

static void mark_listed(struct scan *scan, uint64_t list, uint32_t flags) {
    read_range_list(scan, list);
    for (size_t i = 0; i < scan->listed.count; i++) {
        uint64_t range = scan->listed.ranges[i];
        mark_regions(scan, (struct extent){listed_start(range), listed_end(range)}, flags);
    }
}

// With the recorder's ranges in `scan->listed`.
static void leave_tracers_stack(struct scan *scan, struct scanned_thread *thread,
                                struct extent *used) {
    uint64_t pointer = thread->stack_pointer & -(uint64_t)SCAN_WORD_BYTES;
    for (size_t i = 0; i < scan->listed.count; i++) {
        uint64_t end = listed_end(scan->listed.ranges[i]);
        if (pointer >= listed_start(scan->listed.ranges[i]) && pointer < end) {
            *used = (struct extent){pointer, end};
            read_memory(scan, &thread->stack_pointer, end - OWN_STACK_LINK_BYTES,
                        sizeof thread->stack_pointer);
        }
    }
}

static bool has_thread_data(const struct scan *scan, struct extent extent) {
    for (size_t i = 0; i < scan->thread_count; i++)
        if (scan->threads[i].status != THREAD_GONE &&
            scan->threads[i].thread_pointer - extent.start < extent.end - extent.start)
            return true;
    return false;
}

// The stack that a thread was created with, if the address is on it. A fiber's stack is not one:
// what lies below its pointer may be anything.
static struct extent own_stack_at(const struct scan *scan, uint64_t address,
                                  uint64_t thread_pointer) {
    size_t index = region_at(scan, address);
    const struct region *region = &scan->regions[index];
    if (index == scan->region_count || region->start > address)
        return (struct extent){0};
    if (region->flags & REGION_IS_FIRST_STACK)
        return (struct extent){region->start, region->end};
    // glibc puts a guard below a thread's stack, and the thread's data at its top.
    bool is_threads = region->flags & REGION_FOLLOWS_GUARD &&
                      !(region->flags & REGION_HAS_BLOCKS) && !scan->facts.has_unguarded_stacks &&
                      address < thread_pointer && thread_pointer < region->end &&
                      !has_thread_data(scan, (struct extent){region->start, thread_pointer});
    return is_threads ? (struct extent){region->start, thread_pointer} : (struct extent){0};
}

static void mark_stack(struct scan *scan, const struct scanned_thread *thread) {
    uint64_t pointer = thread->stack_pointer & -(uint64_t)SCAN_WORD_BYTES;
    struct extent stack = own_stack_at(scan, pointer, thread->thread_pointer);
    if (!stack.end)
        return;
    mark_regions(scan, (struct extent){stack.start, pointer}, REGION_IS_SKIPPED);
    mark_regions(scan, (struct extent){pointer, stack.end}, REGION_IS_STACK);
}

// glibc keeps the stacks of ended threads for new ones.
static void mark_ended_stacks(struct scan *scan) {
    uint64_t pointers[ENDED_THREAD_SLOTS];
    if (!scan->facts.thread_data_bytes || scan->request->is_raced ||
        !read_whole(scan, pointers, scan->facts.ended_threads, sizeof pointers))
        return;
    for (size_t i = 0; i < ENDED_THREAD_SLOTS; i++) {
        uint64_t pointer = pointers[i], data = pointer - scan->facts.thread_data_bytes;
        uint64_t header[3]; // on x86-64 its first and third words point to itself
        if (!pointer || has_thread_data(scan, (struct extent){pointer, pointer + 1}) ||
            !read_whole(scan, header, pointer, sizeof header) || header[0] != pointer ||
            header[2] != pointer)
            continue;
        struct extent stack = own_stack_at(scan, data, pointer);
        if (stack.end == pointer)
            mark_regions(scan, (struct extent){stack.start, data}, REGION_IS_SKIPPED);
    }
}

void find_regions(struct scan *scan) {
    struct map_reader reader = {0};
    read_mappings(scan, &reader);
    const struct scan_facts *facts = &scan->facts;
    mark_regions(scan, (struct extent){facts->library_start, facts->library_end},
                 REGION_IS_SKIPPED);
    mark_listed(scan, facts->tracer_ranges, REGION_IS_SKIPPED);
    for (size_t i = 0; i < scan->thread_count; i++) {
        leave_tracers_stack(scan, &scan->threads[i], &scan->threads[i].aside[0]);
        leave_tracers_stack(scan, &scan->threads[i], &scan->threads[i].aside[1]);
    }
    mark_listed(scan, facts->allocator_ranges, REGION_HAS_BLOCKS | REGION_OF_ALLOCATOR);
    for (size_t i = 0; i < scan->thread_count; i++)
        if (scan->threads[i].status != THREAD_GONE)
            mark_stack(scan, &scan->threads[i]);
    mark_ended_stacks(scan);
    mark_main_arena(scan, reader.libc_data);
    mark_other_arenas(scan);
    mark_mapped_chunks(scan);
    for (size_t i = 0; i < scan->region_count && facts->has_unlisted_arenas; i++)
        if (is_unclaimed(scan->regions[i]))
            scan->regions[i].flags |= REGION_HAS_BLOCKS;
}
