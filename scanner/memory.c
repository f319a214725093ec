// Reading the process's memory through the kernel, and finding the pages that are worth reading.
#include "scanner/state.h"

#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)
#define PAGE_IS_OF_FILE (UINT64_C(1) << 61)

static int open_in_folder(int folder, const char *name) {
    return (int)KERNEL(openat, folder, name, O_RDONLY | O_CLOEXEC);
}

void open_memory(struct scan *scan, int folder, const char *thread_folder, long tid) {
    scan->reader_tid = tid;
    scan->thread_folder = open_in_folder(folder, thread_folder);
    if (scan->thread_folder < 0)
        return scan_fail(scan, SCAN_CUT_SHORT, scan->thread_folder);
    // A process that has changed its user may open neither of these.
    scan->page_map = open_in_folder(scan->thread_folder, "pagemap");
    if (scan->request->is_under_filter)
        scan->memory_file = open_in_folder(scan->thread_folder, "mem");
}

void close_memory(struct scan *scan) {
    int *files[] = {&scan->thread_folder, &scan->page_map, &scan->memory_file};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        if (*files[i] >= 0)
            KERNEL(close, *files[i]);
        *files[i] = -1;
    }
}

size_t read_memory(struct scan *scan, void *to, uint64_t from, size_t size_bytes) {
    struct iovec target = {to, size_bytes}, source = {(void *)from, size_bytes};
    long result = -ENOSYS;
    if (scan->memory_file < 0)
        result = KERNEL(process_vm_readv, scan->reader_tid, &target, 1, &source, 1, 0);
    if (result == -ENOSYS && scan->memory_file < 0)
        scan->memory_file = open_in_folder(scan->thread_folder, "mem");
    if (scan->memory_file >= 0)
        result = KERNEL(pread64, scan->memory_file, to, size_bytes, from);
    // Those two mean a page that cannot be read, such as a device's.
    if (result <= 0 && result != -EFAULT && result != -EIO && size_bytes)
        scan_fail(scan, SCAN_CUT_SHORT, result ? result : ESRCH);
    return result > 0 ? (size_t)result : 0;
}

void read_page_starts(struct scan *scan, uint64_t (*to)[2], struct extent pages) {
    struct iovec sources[PAGE_BATCH];
    size_t count = 0;
    for (uint64_t page = pages.start; page < pages.end; page += scan->page_bytes)
        sources[count++] = (struct iovec){(void *)page, sizeof *to};
    struct iovec target = {to, count * sizeof *to};
    long got = scan->memory_file < 0
                   ? KERNEL(process_vm_readv, scan->reader_tid, &target, 1, sources, count, 0)
                   : 0;
    for (size_t i = got > 0 ? (size_t)got / sizeof *to : 0; i < count; i++)
        if (!read_whole(scan, to[i], (uint64_t)sources[i].iov_base, sizeof *to))
            to[i][0] = to[i][1] = 0;
}

void read_range_list(struct scan *scan, uint64_t address) {
    uint64_t count = 0;
    read_memory(scan, &count, address, sizeof count);
    count = count < MAX_LISTED_RANGES ? count : MAX_LISTED_RANGES;
    scan->listed.count = read_memory(scan, (void *)scan->listed.ranges, address + sizeof count,
                                     count * sizeof count) /
                         sizeof count;
}

static void find_used_pages(struct scan *scan, uint32_t flags, uint64_t start, size_t count,
                            uint8_t *is_used) {
    uint64_t entries[PAGE_BATCH] = {0};
    size_t size_bytes = count * sizeof *entries;
    long got = scan->page_map < 0 ? -1
                                  : KERNEL(pread64, scan->page_map, entries, size_bytes,
                                           start / scan->page_bytes * sizeof *entries);
    if (got == (long)size_bytes) {
        // In a private mapping, a page that is still the file's has never been written to.
        uint64_t unwritten = flags & REGION_IS_SHARED ? 0 : PAGE_IS_OF_FILE;
        for (size_t i = 0; i < count; i++)
            is_used[i] =
                entries[i] & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED) && !(entries[i] & unwritten);
    } else if (flags & REGION_IS_SHARED && !scan->request->folder) {
        // Reading a hole of shared memory would fill it.
        long result = KERNEL(mincore, start, count * scan->page_bytes, is_used);
        if (result < 0)
            scan_fail(scan, SCAN_CUT_SHORT, result);
    } else {
        memset(is_used, 1, count);
    }
}

void visit_used_pages(struct scan *scan, struct region region, run_visitor *visit, void *context) {
    uint64_t page_bytes = scan->page_bytes;
    for (uint64_t start = region.start & -page_bytes; start < region.end && scan_goes_on(scan);
         start += PAGE_BATCH * page_bytes) {
        uint8_t is_used[PAGE_BATCH] = {0};
        uint64_t count = (region.end - start + page_bytes - 1) / page_bytes;
        count = count < PAGE_BATCH ? count : PAGE_BATCH;
        find_used_pages(scan, region.flags, start, count, is_used);
        for (size_t first = 0, end = 0; first < count && scan_goes_on(scan); first = end + 1) {
            for (end = first; end < count && is_used[end] & 1;)
                end++;
            struct extent run = {start + first * page_bytes, start + end * page_bytes};
            run.start = run.start > region.start ? run.start : region.start;
            run.end = run.end < region.end ? run.end : region.end;
            if (run.start < run.end)
                visit(scan, run, context);
        }
    }
}

bool is_in_realloc(struct scan *scan, const struct scanned_thread *thread) {
    uint8_t mark = 0;
    if (thread->status == THREAD_STOPPED)
        read_memory(scan, &mark, thread->thread_pointer + scan->facts.realloc_mark_offset,
                    sizeof mark);
    return mark;
}
