#include "collector/stack/capture.h"

#include "collector/file/trace_file.h"
#include "collector/stack/libunwind_walk.h"

enum walk_end { WALK_WHOLE, WALK_CUT, WALK_TOO_HARD };

// A walk by cached rules. It notes its loads for the memo.
struct rule_walk {
    struct stack_capture *capture;
    const uintptr_t *hook_frame;
    const uintptr_t *stack_pointer;
    const uintptr_t *rbp_place; // rbp is loaded only where a rule needs it: elsewhere it is data
    uint32_t depth;
    uint32_t check_count;
    bool repeatable;
};

static _Atomic uint64_t checked_count;
static _Atomic uint64_t differing_count;

ALWAYS_INLINE bool load_and_note(struct rule_walk *walk, const uintptr_t *place, uintptr_t *value) {
    if (unlikely(!safe_load(&walk->capture->readable, (uintptr_t)place, value)))
        return walk->repeatable = false;
    size_t words = ((uintptr_t)place - (uintptr_t)walk->hook_frame) / sizeof *place;
    if (likely(words <= UINT16_MAX && walk->check_count < MEMO_MAX_CHECKS))
        walk->capture->checks[walk->check_count++] = (struct memo_check){*value, (uint16_t)words};
    else
        walk->repeatable = false;
    return true;
}

ALWAYS_INLINE bool step_by_rule(struct rule_walk *walk, const struct frame *frame) {
    const uintptr_t *base = walk->stack_pointer + frame->base_offset;
    const uintptr_t *rbp_place = frame->rbp_offset ? base + frame->rbp_offset : walk->rbp_place;
    if (frame->rule != BASE_FROM_RSP) {
        uintptr_t rbp = 0;
        if (!load_and_note(walk, walk->rbp_place, &rbp))
            return false;
        base = (const uintptr_t *)rbp + frame->base_offset;
        rbp_place = frame->rbp_offset ? base + frame->rbp_offset : walk->rbp_place;
        if (unlikely(frame->rule == BASE_SAVED_NEAR_RBP)) {
            uintptr_t saved_base = 0;
            if (!load_and_note(walk, base, &saved_base))
                return false;
            base = (const uintptr_t *)saved_base;
            rbp_place = (const uintptr_t *)rbp + frame->rbp_offset;
        }
    }
    walk->rbp_place = rbp_place;
    walk->stack_pointer = base;
    return true;
}

ALWAYS_INLINE enum walk_end walk_by_rules(struct rule_walk *walk, struct stream *stream) {
    struct stack_capture *capture = walk->capture;
    const struct walked_frame *earlier = capture->walks[capture->last_walk];
    struct walked_frame *walked = capture->walks[!capture->last_walk];
    for (;;) {
        uintptr_t return_address = 0;
        if (!load_and_note(walk, walk->stack_pointer - 1, &return_address))
            return WALK_CUT;
        if (unlikely(!return_address))
            return WALK_WHOLE;
        if (unlikely(walk->depth == MAX_STACK_DEPTH))
            return WALK_CUT;
        // The outer frames are mostly the last walk's, whose rules are in a row and not all over a
        // table.
        while (earlier->stack_pointer && earlier->stack_pointer < walk->stack_pointer)
            earlier++;
        const struct frame *frame = &earlier->frame;
        if (frame->address != return_address - 1 || !frame->address)
            frame = frame_find(&capture->frames, stream, return_address - 1);
        walked[walk->depth] = (struct walked_frame){walk->stack_pointer, *frame};
        if (walk->depth || !range_holds(&process.own_code, return_address))
            capture->frame_ids[walk->depth++] = frame->id;
        if (unlikely(frame->rule >= RULE_OUTERMOST)) {
            if (frame->rule == RULE_NEEDS_FULL_WALK)
                return WALK_TOO_HARD;
            return frame->rule == RULE_OUTERMOST ? WALK_WHOLE : WALK_CUT;
        }
        if (!step_by_rule(walk, frame))
            return WALK_CUT;
    }
}

static uint32_t intern_frame_ids(struct stack_capture *capture, struct stream *stream,
                                 uint32_t depth, bool cut) {
    if (cut)
        capture->frame_ids[depth++] = CUT_FRAME;
    return stack_tree_intern(&capture->tree, stream, capture->frame_ids, depth);
}

static size_t count_leading_own_frames(const struct call_addresses *calls) {
    size_t count = 0;
    while (count < calls->count && range_holds(&process.own_code, calls->addresses[count]))
        count++;
    return count;
}

static uint32_t intern_calls(struct stack_capture *capture, struct stream *stream) {
    const struct call_addresses *calls = &capture->calls;
    size_t next = count_leading_own_frames(calls);
    uint32_t depth = 0;
    while (next < calls->count && depth < MAX_STACK_DEPTH)
        capture->frame_ids[depth++] =
            frame_find(&capture->frames, stream, calls->addresses[next++])->id;
    return intern_frame_ids(capture, stream, depth, calls->cut || next < calls->count);
}

static void walk_slowly(struct stack_capture *capture, const uintptr_t *hook_frame) {
    if (process.settings.unwind == UNWIND_LIBUNWIND)
        libunwind_walk(&capture->calls);
    else
        full_walk(hook_frame, &capture->readable, &capture->calls);
}

uint32_t capture_new_stack(struct stack_capture *capture, struct stream *stream,
                           const uintptr_t *hook_frame, struct memo_miss miss) {
    struct rule_walk walk = {capture, hook_frame, hook_frame + 2, hook_frame, .repeatable = true};
    enum walk_end end =
        process.settings.unwind == UNWIND_LIBUNWIND ? WALK_TOO_HARD : walk_by_rules(&walk, stream);
    capture->last_walk = !capture->last_walk;
    capture->walks[capture->last_walk][walk.depth] = (struct walked_frame){0};
    if (end == WALK_TOO_HARD) {
        walk_slowly(capture, hook_frame);
        return intern_calls(capture, stream);
    }
    uint32_t stack = intern_frame_ids(capture, stream, walk.depth, end == WALK_CUT);
    if (walk.repeatable)
        memo_add(&capture->memo, miss, capture->checks, walk.check_count, stack);
    return stack;
}

const uintptr_t *capture_return_slot(struct stack_capture *capture, struct stream *stream,
                                     const uintptr_t *hook_frame, const uintptr_t *lowest) {
    struct rule_walk walk = {capture, hook_frame, hook_frame + 2, hook_frame, .repeatable = false};
    uintptr_t return_address = 0;
    while (safe_load(&capture->readable, (uintptr_t)(walk.stack_pointer - 1), &return_address)) {
        const uintptr_t *stack_pointer = walk.stack_pointer;
        if (stack_pointer > lowest)
            return stack_pointer - 1;
        const struct frame *frame = frame_find(&capture->frames, stream, return_address - 1);
        if (frame->rule >= RULE_OUTERMOST || !step_by_rule(&walk, frame) ||
            walk.stack_pointer <= stack_pointer)
            break;
    }
    return NULL;
}

void capture_forget(struct stack_capture *capture) {
    frame_table_forget(&capture->frames);
    stack_tree_forget(&capture->tree);
    memo_forget(&capture->memo);
    capture->walks[capture->last_walk][0] = (struct walked_frame){0};
    capture->readable = (struct readable_pages){0};
}

bool capture_may_be_inside_hook(struct stack_capture *capture) {
    const struct call_addresses *calls = &capture->calls;
    walk_slowly(capture, HOOK_FRAME);
    for (size_t i = count_leading_own_frames(calls); i < calls->count; i++)
        if (range_holds(&process.own_code, calls->addresses[i]))
            return true;
    return calls->cut;
}

// Equal stacks have equal ids, so this checks the memo, the rules and the tree at once.
uint32_t capture_checked_stack(struct stack_capture *capture, struct stream *stream,
                               uint32_t stack) {
    libunwind_walk(&capture->calls);
    checked_count++;
    if (intern_calls(capture, stream) != stack)
        differing_count++;
    return stack;
}

void capture_report_checks(void) {
    if (process.settings.unwind != UNWIND_CHECK)
        return;
    trace_file_notice(NOTICE_STACKS_CHECKED, atomic_exchange(&checked_count, 0));
    trace_file_notice(NOTICE_STACKS_DIFFERED, atomic_exchange(&differing_count, 0));
}

void capture_after_fork(void) {
    checked_count = differing_count = 0;
}
