// Which words of a stack may be loaded. Unwind data can be wrong, as under a switch of stacks that
// has none, and then a walk runs into memory that the host may unmap at any time, by any means.
//
// So only two kinds of page are read directly: those of the thread's own stack, and those on which
// this very walk has found a frame. The kernel copies any other word. Takes no lock.
#ifndef COLLECTOR_STACK_STACK_WINDOW_H
#define COLLECTOR_STACK_STACK_WINDOW_H

#include "collector/system/host_memory.h"

// The stack that the thread was created with. How far down it reaches is found out as needed.
struct own_stack {
    uintptr_t top;
    uintptr_t checked_from;  // the pages from here to `top` could be read
    _Atomic uintptr_t floor; // nothing below is ours to read; other threads may raise it
};

// Call this one in the first thread, at the start.
void own_stack_note_first_thread(void);
void own_stack_find(struct own_stack *own);
// The host is about to make these addresses unreadable. True if that takes pages away.
bool own_stack_exclude(struct own_stack *own, struct address_range range);
bool own_stack_extend_to(struct own_stack *own, uintptr_t address);

struct stack_window {
    struct address_range direct;
    bool is_own_stack; // and the walk has not left it
    bool is_unproven;  // a word was copied, and no frame has been found since
};

ALWAYS_INLINE struct stack_window window_at(struct own_stack *own, const uintptr_t *hook_frame) {
    uintptr_t start = (uintptr_t)hook_frame;
    if (likely(start < own->top && start >= own->floor) &&
        (likely(start >= own->checked_from) || own_stack_extend_to(own, start)))
        return (struct stack_window){{start, own->top - start}, .is_own_stack = true};
    // The hook's own return address is the word after its frame.
    uintptr_t end = page_start((uintptr_t)(hook_frame + 1)) + SMALLEST_PAGE_BYTES;
    return (struct stack_window){.direct = {start, end - start}};
}

ALWAYS_INLINE bool window_load(struct stack_window *window, uintptr_t address, uintptr_t *value) {
    if (unlikely(address % sizeof *value))
        return false;
    if (likely(range_holds(&window->direct, address))) {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no window holds 0
        *value = *(const uintptr_t *)address;
        return true;
    }
    uintptr_t copy = 0;
    window->is_own_stack = false;
    window->is_unproven = true;
    bool copied = host_copy(&copy, address, sizeof copy);
    *value = copy;
    return copied;
}

// The word at `slot` has turned out to be a return address into a module.
ALWAYS_INLINE void window_note_frame(struct stack_window *window, uintptr_t slot) {
    if (likely(!window->is_unproven))
        return;
    window->is_unproven = false;
    struct address_range *direct = &window->direct;
    if (page_start(slot) == direct->start + direct->size)
        direct->size += SMALLEST_PAGE_BYTES;
    else if (!range_holds(direct, slot))
        *direct = (struct address_range){page_start(slot), SMALLEST_PAGE_BYTES};
}

#endif
