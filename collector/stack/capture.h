// From a hook's frame to the id of its call stack. Three tiers, each for what the one before cannot
// do: the memo, a walk by cached rules, and the full walk. Takes no lock.
#ifndef COLLECTOR_STACK_CAPTURE_H
#define COLLECTOR_STACK_CAPTURE_H

#include "collector/stack/frames.h"
#include "collector/stack/full_walk.h"
#include "collector/stack/last_walk.h"
#include "collector/stack/memo.h"
#include "collector/stack/stack_tree.h"

struct stack_capture {
    struct frame_table frames;
    struct stack_tree tree;
    struct own_stack own_stack;
    _Atomic bool own_stack_has_shrunk;
    // The arrays below lie in `room`, which grows if a stack is deeper than `depth_capacity`.
    struct growing_pages room;
    uint32_t depth_capacity;
    struct walk_notes blank_notes; // for a walk to start with
    struct last_walk last_walk;
    struct memo_check *checks; // one for each load
    struct memo_split split;   // of the last walk that went on to a goroutine
    struct memo memo;
};

// False when there is no memory.
bool capture_start(struct stack_capture *capture);
void capture_release(struct stack_capture *capture);
// The stacks from now on are the calling thread's.
void capture_change_thread(struct stack_capture *capture);
// For any thread to call, before the host makes the range unreadable. If it returns true,
// capture_catch_up must come before the next stack.
bool capture_exclude(struct stack_capture *capture, struct address_range range);
// False if code has gone, and all that the capture has defined must be forgotten.
bool capture_catch_up(struct stack_capture *capture);

uint32_t capture_new_stack(struct stack_capture *capture, struct stream *stream,
                           const uintptr_t *hook_frame, struct memo_miss miss);
void capture_forget(struct stack_capture *capture);

struct return_slot {
    const uintptr_t *place; // NULL if the cached rules cannot tell
    uintptr_t address;
};

// The first place of a return address, on the stack above the hook, that is not below `lowest`.
struct return_slot capture_return_slot(struct stack_capture *capture, struct stream *stream,
                                       const uintptr_t *hook_frame, const uintptr_t *lowest);

// Whether another hook may be further up this stack, interrupted by a signal. Call it aside.
bool capture_may_be_inside_hook(struct stack_capture *capture);

// With SPANTRACE_UNWIND=check: writes the counts since the last call to the trace.
void capture_report_checks(void);
void capture_after_fork(void);
// Walks again if the JVM has replaced code that the stack has, and compares it if that is asked
// for.
uint32_t capture_reviewed_stack(struct stack_capture *capture, struct stream *stream,
                                const uintptr_t *hook_frame, uint32_t stack);

ALWAYS_INLINE uint32_t capture_stack(struct stack_capture *capture, struct stream *stream,
                                     const uintptr_t *hook_frame) {
    uint32_t stack = EMPTY_STACK;
    struct memo_miss miss;
    if (unlikely(!memo_find(&capture->memo, hook_frame, &stack, &miss)))
        stack = capture_new_stack(capture, stream, hook_frame, miss);
    if (unlikely(capture->frames.needs_review))
        stack = capture_reviewed_stack(capture, stream, hook_frame, stack);
    return stack;
}

ALWAYS_INLINE uint32_t capture_caller(struct stack_capture *capture, struct stream *stream,
                                      uintptr_t return_address) {
    return frame_find(&capture->frames, stream, return_address - 1)->id;
}

#endif
