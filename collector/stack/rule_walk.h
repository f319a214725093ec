// Walks a stack by the cached rules, and notes its loads for the memo and for the next walk. It is
// inlined, so that its state stays in registers. Takes no lock.
#ifndef COLLECTOR_STACK_RULE_WALK_H
#define COLLECTOR_STACK_RULE_WALK_H

#include "collector/stack/bare_code.h"
#include "collector/stack/capture.h"
#include "collector/stack/return_thunks.h"

enum walk_end { WALK_JOINED, WALK_WHOLE, WALK_CUT, WALK_TOO_DEEP, WALK_TOO_HARD };

struct rule_walk {
    struct stack_capture *capture;
    const uintptr_t *hook_frame; // or the first frame on a goroutine's stack: checks count from it
    const uintptr_t *stack_pointer;
    const uintptr_t *return_place;
    const uintptr_t *rbp_place; // rbp is loaded only where a rule needs it: elsewhere it is data
    struct stack_window window;
    struct walk_notes notes;
    // The next point of the last walk that this one may arrive at; in the end, where it has joined.
    struct walk_point *joint;
    bool repeatable;
};

ALWAYS_INLINE struct rule_walk walk_from(struct stack_capture *capture,
                                         const uintptr_t *hook_frame) {
    return (struct rule_walk){capture,
                              hook_frame,
                              hook_callers_rsp(hook_frame),
                              hook_frame + MEMO_RETURN_PLACE,
                              hook_frame,
                              .window = window_at(&capture->own_stack, hook_frame),
                              .notes = capture->blank_notes};
}

ALWAYS_INLINE bool load_and_note(struct rule_walk *walk, const uintptr_t *place, uintptr_t *value) {
    if (unlikely(!window_load(&walk->window, (uintptr_t)place, value)))
        return walk->repeatable = false;
    struct walk_notes *notes = &walk->notes;
    if (likely(notes->load_count < LOADS_PER_FRAME * walk->capture->depth_capacity))
        notes->loads[notes->load_count++] = (struct walk_load){place, *value};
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
    walk->return_place = base + frame_return_offset(frame);
    return true;
}

struct settling {
    struct frame *frame;
    uintptr_t stack_pointer;
    uintptr_t rbp;
    struct stack_window window;
};

// Whether a function has a frame pointer is the same on every stack, so it is decided once.
const struct frame *settled_frame(struct stack_capture *capture, struct settling settling,
                                  uintptr_t address);

ALWAYS_INLINE void split_at_goroutine(struct rule_walk *walk, const struct frame *frame,
                                      uintptr_t rbp) {
    uintptr_t goroutine = 0;
    load_and_note(walk, walk->stack_pointer + frame->base_offset, &goroutine);
    walk->repeatable &= walk->window.is_own_stack;
    walk->capture->split =
        (struct memo_split){walk->notes.load_count, (uint16_t)(walk->rbp_place - walk->hook_frame)};
    walk->joint = walk->capture->last_walk.end;
    walk->hook_frame = (const uintptr_t *)rbp;
}

ALWAYS_INLINE bool step_by_frame_pointer(struct rule_walk *walk, struct stream *stream,
                                         struct frame *frame) {
    uintptr_t stack_pointer = (uintptr_t)walk->stack_pointer, rbp = 0, method = 0;
    if (!load_and_note(walk, walk->rbp_place, &rbp))
        return false;
    if (frame->rule == RULE_UNPROVEN) {
        struct settling settling = {NULL, stack_pointer, rbp, walk->window};
        frame->rule = settled_frame(walk->capture, settling, frame->address)->rule;
        walk->repeatable = false; // the next walk may not load rbp
    }
    if (frame->rule == RULE_GO_SWITCH)
        split_at_goroutine(walk, frame, rbp);
    struct stack_window window = walk->window; // a copy, so that the walk can stay in registers
    bool is_sound =
        frame->rule != RULE_NO_MODULE && bare_is_frame_pointer(frame, stack_pointer, rbp, &window);
    walk->window = window;
    if (!is_sound) {
        walk->repeatable &= frame->rule != RULE_GO_SWITCH; // it has made loads that are not noted
        return false;
    }
    walk->rbp_place = (const uintptr_t *)rbp;
    walk->return_place = walk->rbp_place + 1;
    walk->stack_pointer = walk->rbp_place + 2;
    if (frame->rule != RULE_INTERPRETED)
        return true;
    if (!load_and_note(walk, walk->rbp_place + HOTSPOT_METHOD_SLOT, &method))
        return false;
    walk->notes.frame_ids[walk->notes.depth - 1] =
        frame_find(&walk->capture->frames, stream, method | INTERPRETED_METHOD)->id;
    return true;
}

// Whether the rest of the walk would be the last one's. Points up to a load that has changed are
// passed over, so that no load is checked twice.
ALWAYS_INLINE bool joins_last_walk(struct rule_walk *walk) {
    while (walk->joint->stack_pointer < walk->stack_pointer)
        walk->joint++;
    const struct walk_point *point = walk->joint, *end = walk->capture->last_walk.end;
    if (point->stack_pointer != walk->stack_pointer || point->rbp_place != walk->rbp_place ||
        point == end || point->first_load->place != walk->return_place || !walk->repeatable ||
        !walk->window.is_own_stack)
        return false;
    const struct walk_load *change = last_walk_first_change(point->first_load);
    size_t capacity = walk->capture->depth_capacity;
    if (change == end->first_load && walk->notes.depth + (size_t)(end - point) <= capacity &&
        walk->notes.load_count + (size_t)(change - point->first_load) <= LOADS_PER_FRAME * capacity)
        return true;
    while (walk->joint < end && walk->joint->first_load <= change)
        walk->joint++;
    return false;
}

ALWAYS_INLINE enum walk_end walk_by_rules(struct rule_walk *walk, struct stream *stream) {
    struct stack_capture *capture = walk->capture;
    struct walk_notes *notes = &walk->notes;
    for (struct frame frame = {0};;) {
        if (notes->depth && joins_last_walk(walk))
            return WALK_JOINED;
        notes->points[notes->depth] = (struct walk_point){walk->stack_pointer, walk->rbp_place,
                                                          notes->loads + notes->load_count};
        uintptr_t return_address = 0;
        if (!load_and_note(walk, walk->return_place, &return_address))
            return WALK_CUT;
#ifndef __x86_64__
        if (notes->load_count == 1) // the memo must check the caller's rsp too
            load_and_note(walk, walk->hook_frame + 2, &(uintptr_t){0});
        return_address = without_signature(return_address);
#endif
        // Only unwind tables can say that 0 is a return address.
        if (unlikely(!return_address))
            return frame.rule > RULE_OUTERMOST ? WALK_CUT : WALK_WHOLE;
        if (unlikely(notes->depth == capture->depth_capacity))
            return notes->depth == MAX_STACK_DEPTH ? WALK_CUT : WALK_TOO_DEEP;
        frame = *frame_find(&capture->frames, stream, return_address - 1);
        if (notes->depth || !range_holds(&process.own_code, behind_thunk(return_address)))
            notes->frame_ids[notes->depth++] = frame.id;
        if (unlikely(walk->window.is_unproven) && frame.rule < RULE_NO_MODULE)
            window_note_frame(&walk->window, (uintptr_t)walk->return_place);
        if (unlikely(frame.rule >= RULE_OUTERMOST)) {
            if (frame.rule == RULE_NEEDS_FULL_WALK)
                return WALK_TOO_HARD;
            if (frame.rule < RULE_GO || frame.rule == RULE_NO_MODULE)
                return frame.rule == RULE_OUTERMOST ? WALK_WHOLE : WALK_CUT;
            if (!step_by_frame_pointer(walk, stream, &frame))
                return WALK_CUT;
        } else if (!step_by_rule(walk, &frame)) {
            return WALK_CUT;
        }
    }
}

#endif
