#include "collector/stack/stack_window.h"

#include "collector/state/process_state.h"
#include "collector/system/kernel.h"

#include <pthread.h>
#include <sys/resource.h>

// Deeper than this, a stack is read with the care that a fiber's gets.
enum { MAX_OWN_STACK_BYTES = 1 << 30 };

extern void *__libc_stack_end;

static __thread bool is_first_thread;
static uintptr_t first_stack_bytes;

void own_stack_note_first_thread(void) {
    is_first_thread = kernel_tid() == process.pid;
    // The kernel places no other mapping within this limit.
    first_stack_bytes = soft_limit(RLIMIT_STACK);
}

void own_stack_find(struct own_stack *own) {
    if (process.was_loaded_late) // by whichever thread
        is_first_thread = kernel_tid() == process.pid;
    // glibc puts a thread's descriptor at the top of its stack. Below the stack is a guard page,
    // unless the program has asked for none.
    uintptr_t top = is_first_thread ? (uintptr_t)__libc_stack_end : (uintptr_t)pthread_self();
    uintptr_t size_bytes = is_first_thread ? first_stack_bytes : process.unguarded_stack_bytes;
    if (!size_bytes || size_bytes > MAX_OWN_STACK_BYTES)
        size_bytes = MAX_OWN_STACK_BYTES;
    own->top = top & -sizeof top;
    own->checked_from = page_start(top);
    own->floor = top > size_bytes ? top - size_bytes + SMALLEST_PAGE_BYTES : 0;
}

bool own_stack_extend_to(struct own_stack *own, uintptr_t address) {
    while (own->checked_from > address) {
        uintptr_t page = own->checked_from - SMALLEST_PAGE_BYTES;
        if (!host_is_readable(&(struct checked_pages){0}, (const void *)page, 1)) {
            own_stack_exclude(own, (struct address_range){page, SMALLEST_PAGE_BYTES});
            return false;
        }
        own->checked_from = page;
    }
    return true;
}

bool own_stack_exclude(struct own_stack *own, struct address_range range) {
    uintptr_t end = page_start(range.start + range.size + SMALLEST_PAGE_BYTES - 1);
    uintptr_t floor = own->floor;
    if (range.start >= own->top || !range.size)
        return false;
    while (floor < end && !atomic_compare_exchange_weak(&own->floor, &floor, end)) {
    }
    return floor < end && end > own->checked_from;
}
