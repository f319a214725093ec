#include "preload/guards.h"

#include "collector/file/pending_file.h"
#include "collector/lifecycle.h"
#include "collector/recorder.h"
#include "collector/system/descriptor_numbers.h"

#include <sys/mman.h>

// Newer than some headers.
enum { ADVICE_INSTALL_GUARD = 102, RANGE_ONLY_MARKS_FOR_EXEC = 4 };

bool guard_refuses_unmapping(const void *start, size_t size) {
    struct address_range range = {(uintptr_t)start, size};
    return range_contains(process.own_code, range) || range_contains(process.loader_code, range) ||
           range_contains(pending_file_header_range(), range) || recorders_have_buffer_at(range);
}

void guard_unmapping(const void *start, size_t size) {
    struct address_range range = {(uintptr_t)start, size};
    lifecycle_notice_fork();
    module_parts_forget(range);
    if (process.recording)
        recorders_exclude(range);
}

void guard_mapping(const void *start, size_t size, int flags) {
    if (flags & MAP_FIXED)
        guard_unmapping(start, size);
}

void guard_protection(const void *start, size_t size, int protection) {
    if (!(protection & (PROT_READ | PROT_WRITE)))
        guard_unmapping(start, size);
}

void guard_advice(const void *start, size_t size, int advice) {
    if (advice == ADVICE_INSTALL_GUARD || advice == MADV_DONTFORK)
        guard_unmapping(start, size);
}

int guarded_close(int fd, int (*real_close)(int fd)) {
    numbers_begin_host_call();
    int result = number_survives_close(fd) ? 0 : real_close(fd);
    numbers_end_host_call();
    return result;
}

int guarded_close_range(unsigned first, unsigned last, int flags,
                        int (*real_close_range)(unsigned first, unsigned last, int flags)) {
    if (first > last || flags & RANGE_ONLY_MARKS_FOR_EXEC)
        return real_close_range(first, last, flags);
    numbers_begin_host_call();
    int result = 0;
    for (int ours; result == 0 && (ours = numbers_first_survivor(first, last)) >= 0;) {
        if ((unsigned)ours > first)
            result = real_close_range(first, (unsigned)ours - 1, flags);
        first = (unsigned)ours + 1;
    }
    if (result == 0 && first <= last)
        result = real_close_range(first, last, flags);
    numbers_end_host_call();
    return result;
}

void guard_begin_replacing(int fd) {
    numbers_begin_host_call();
    number_vacate(fd);
}

void guard_end_replacing(void) {
    numbers_end_host_call();
}
