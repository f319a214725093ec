// From a hook's frame to the id of its call stack. Three tiers, each for what the one before cannot
// do: the memo, a walk by cached rules, and the full walk. Takes no lock.
#ifndef COLLECTOR_STACK_CAPTURE_H
#define COLLECTOR_STACK_CAPTURE_H

#include "collector/stack/frames.h"
#include "collector/stack/full_walk.h"
#include "collector/stack/memo.h"
#include "collector/stack/stack_tree.h"

// The frame of the function that this is written in, which must not end in a tail call.
#define HOOK_FRAME ((const uintptr_t *)__builtin_frame_address(0))
#define HOOK_CALLER ((uintptr_t)__builtin_return_address(0))

struct walked_frame {
    const uintptr_t *stack_pointer;
    struct frame frame;
};

// Large, and resident only as far as stacks are deep and varied.
struct stack_capture {
    struct frame_table frames;
    struct readable_pages readable;
    struct stack_tree tree;
    // The last walk by rules and the one in progress, innermost first; each ends with a zero entry.
    bool last_walk;
    struct walked_frame walks[2][MAX_STACK_DEPTH + 1];
    uint32_t frame_ids[MAX_STACK_DEPTH + 1];
    struct memo_check checks[MEMO_MAX_CHECKS];
    struct call_addresses calls;
    struct memo memo;
};

uint32_t capture_new_stack(struct stack_capture *capture, struct stream *stream,
                           const uintptr_t *hook_frame, struct memo_miss miss);
void capture_forget(struct stack_capture *capture);

// The first place of a return address, on the stack above the hook, that is not below `lowest`.
// NULL if the cached rules cannot tell.
const uintptr_t *capture_return_slot(struct stack_capture *capture, struct stream *stream,
                                     const uintptr_t *hook_frame, const uintptr_t *lowest);

// Whether another hook may be further up this stack, interrupted by a signal.
bool capture_may_be_inside_hook(struct stack_capture *capture);

// With SPANTRACE_UNWIND=check: writes the counts since the last call to the trace.
void capture_report_checks(void);
void capture_after_fork(void);
uint32_t capture_checked_stack(struct stack_capture *capture, struct stream *stream,
                               uint32_t stack);

ALWAYS_INLINE uint32_t capture_stack(struct stack_capture *capture, struct stream *stream,
                                     const uintptr_t *hook_frame) {
    uint32_t stack = EMPTY_STACK;
    struct memo_miss miss;
    if (unlikely(!memo_find(&capture->memo, hook_frame, &stack, &miss)))
        stack = capture_new_stack(capture, stream, hook_frame, miss);
    if (unlikely(process.settings.unwind == UNWIND_CHECK))
        stack = capture_checked_stack(capture, stream, stack);
    return stack;
}

ALWAYS_INLINE uint32_t capture_caller(struct stack_capture *capture, struct stream *stream,
                                      uintptr_t return_address) {
    return frame_find(&capture->frames, stream, return_address - 1)->id;
}

#endif
