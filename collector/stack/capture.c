#include "collector/stack/capture.h"

#include "collector/file/trace_file.h"
#include "collector/languages/hotspot.h"
#include "collector/stack/bare_code.h"
#include "collector/stack/libunwind_walk.h"
#include "collector/stack/return_thunks.h"
#include "collector/system/aside.h"

enum { FIRST_DEPTH_CAPACITY = 56 }; // what fits 8 KiB

enum walk_end { WALK_JOINED, WALK_WHOLE, WALK_CUT, WALK_TOO_DEEP, WALK_TOO_HARD };

// A walk by cached rules. It notes its loads, for the memo and for the next walk.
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

static _Atomic uint64_t checked_count;
static _Atomic uint64_t differing_count;

static bool make_room(struct stack_capture *capture, uint32_t depth_capacity) {
    size_t count = depth_capacity + 2, notes_bytes = count * WALK_NOTES_BYTES_PER_FRAME;
    size_t checks_bytes = count * LOADS_PER_FRAME * sizeof(struct memo_check) + MEMO_COPY_BYTES;
    if (!pages_reserve(&capture->room, 2 * notes_bytes + checks_bytes))
        return false;
    char *room = capture->room.start;
    capture->depth_capacity = depth_capacity;
    capture->blank_notes = walk_notes_in(room, count);
    last_walk_start(&capture->last_walk, room + notes_bytes, count);
    capture->checks = (struct memo_check *)(room + 2 * notes_bytes);
    return true;
}

bool capture_start(struct stack_capture *capture) {
    return frame_table_start(&capture->frames) && make_room(capture, FIRST_DEPTH_CAPACITY);
}

void capture_release(struct stack_capture *capture) {
    frame_table_release(&capture->frames);
    stack_tree_release(&capture->tree);
    pages_release(&capture->room);
    pages_release(&capture->memo.cells);
}

static void forget_walks(struct stack_capture *capture) {
    memo_forget(&capture->memo);
    last_walk_forget(&capture->last_walk);
}

// Earlier walks are checked without asking, which is safe only on the stack that they were on.
void capture_change_thread(struct stack_capture *capture) {
    own_stack_find(&capture->own_stack);
    forget_walks(capture);
}

bool capture_exclude(struct stack_capture *capture, struct address_range range) {
    if (!own_stack_exclude(&capture->own_stack, range))
        return false;
    capture->own_stack_has_shrunk = true;
    return true;
}

bool capture_catch_up(struct stack_capture *capture) {
    enum replaced_frames replaced = frame_table_drop_replaced(&capture->frames);
    if (atomic_exchange(&capture->own_stack_has_shrunk, false) || replaced)
        forget_walks(capture);
    return !module_table_is_stale(&capture->frames.modules) && replaced != ANY_REPLACED;
}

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

static void settle(void *context) {
    struct settling *settling = context;
    settling->frame->rule = bare_settle(settling->stack_pointer, settling->rbp, settling->window);
}

// Whether a function has a frame pointer is the same on every stack, so it is decided once.
static NOINLINE const struct frame *settled(struct stack_capture *capture, struct settling settling,
                                            uintptr_t address) {
    settling.frame = frame_locate(&capture->frames, address);
    if (settling.frame->rule == RULE_UNPROVEN)
        run_aside(settle, &settling);
    return settling.frame;
}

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
        frame->rule = settled(walk->capture, settling, frame->address)->rule;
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

static uint32_t intern_frame_ids(struct stack_capture *capture, struct stream *stream,
                                 uint32_t *frame_ids, uint32_t depth, bool cut) {
    if (cut)
        frame_ids[depth++] = CUT_FRAME;
    return stack_tree_intern(&capture->tree, stream, frame_ids, depth, NO_OUTER_FRAMES);
}

static size_t count_leading_own_frames(const struct call_addresses *calls) {
    size_t count = 0;
    while (count < calls->count && range_holds(&process.own_code, calls->addresses[count]))
        count++;
    return count;
}

// Without `hook_frame`, libunwind walks.
static void walk_slowly(struct stack_capture *capture, const uintptr_t *hook_frame,
                        struct call_addresses *calls) {
    if (!hook_frame || process.settings.unwind == UNWIND_LIBUNWIND)
        libunwind_walk(&capture->frames.modules, calls);
    else
        full_walk(hook_frame, window_at(&capture->own_stack, hook_frame), &capture->frames.modules,
                  calls);
}

struct slow_capture {
    struct stack_capture *capture;
    struct stream *stream;
    const uintptr_t *hook_frame;
    uint32_t stack;
};

static void walk_and_intern(void *context) {
    struct slow_capture *slow = context;
    struct call_addresses calls;
    uint32_t frame_ids[MAX_STACK_DEPTH + 1];
    walk_slowly(slow->capture, slow->hook_frame, &calls);
    size_t next = count_leading_own_frames(&calls);
    uint32_t depth = 0;
    while (next < calls.count && depth < MAX_STACK_DEPTH)
        frame_ids[depth++] =
            frame_find(&slow->capture->frames, slow->stream, calls.addresses[next++])->id;
    slow->stack = intern_frame_ids(slow->capture, slow->stream, frame_ids, depth,
                                   calls.cut || next < calls.count);
}

static NOINLINE uint32_t capture_slowly(struct stack_capture *capture, struct stream *stream,
                                        const uintptr_t *hook_frame) {
    struct slow_capture slow = {capture, stream, hook_frame, EMPTY_STACK};
    run_aside(walk_and_intern, &slow);
    return slow.stack;
}

// False if a load lies where the memo cannot say.
static bool make_checks(struct memo_check *checks, const struct walk_load *loads, uint32_t count,
                        const uintptr_t *origin) {
    size_t all_words = 0;
    for (uint32_t i = 0; i < count; i++) {
        size_t words = ((uintptr_t)loads[i].place - (uintptr_t)origin) / sizeof *origin;
        checks[i] = (struct memo_check){loads[i].value, (uint16_t)words};
        all_words |= words;
    }
    return all_words <= UINT16_MAX;
}

// Most stacks of a compiler come only once, and would push the others out of the memo. So one that
// is cheap to walk again goes there the second time.
static uint32_t keep_and_intern(struct stack_capture *capture, struct stream *stream,
                                const struct walk_notes *inner, struct walk_point *joint,
                                const uintptr_t *hook_frame, struct memo_miss miss) {
    struct last_walk *last = &capture->last_walk;
    struct outer_frames known = {last->stack, (uint32_t)(last->end - joint)};
    last_walk_keep(last, inner, joint);
    const struct walk_notes *whole = &last->notes;
    uint32_t last_id = capture->tree.last_id;
    last->stack = stack_tree_intern(&capture->tree, stream, whole->frame_ids, whole->depth, known);
    if (last->stack <= last_id &&
        make_checks(capture->checks, whole->loads, whole->load_count, hook_frame))
        memo_add_and_join(&capture->memo, hook_frame, miss, capture->checks, whole->load_count,
                          last->stack);
    return last->stack;
}

uint32_t capture_new_stack(struct stack_capture *capture, struct stream *stream,
                           const uintptr_t *hook_frame, struct memo_miss miss) {
    if (process.settings.unwind == UNWIND_LIBUNWIND)
        return capture_slowly(capture, stream, hook_frame);
    struct rule_walk walk = walk_from(capture, hook_frame);
    bool began_on_own_stack = walk.window.is_own_stack;
    if (unlikely(!began_on_own_stack)) {
        uint32_t stack = EMPTY_STACK;
        struct memo_miss careful_miss;
        if (memo_find_carefully(&capture->memo, hook_frame, &stack, &careful_miss))
            return stack;
        miss = careful_miss;
    } else if (unlikely(capture->split.first_count)) {
        uint32_t stack = EMPTY_STACK;
        if (memo_find_split(&capture->memo, hook_frame, &stack))
            return stack;
    }
    walk.repeatable = true;
    walk.joint = began_on_own_stack ? capture->last_walk.notes.points : capture->last_walk.end;
    enum walk_end end = walk_by_rules(&walk, stream);
    if (unlikely(end >= WALK_TOO_DEEP)) {
        if (end == WALK_TOO_DEEP)
            make_room(capture, MAX_STACK_DEPTH); // for the next time
        return capture_slowly(capture, stream, hook_frame);
    }
    struct walk_notes notes = walk.notes;
    bool is_split = walk.hook_frame != hook_frame;
    bool stayed_on_own_stack = began_on_own_stack && walk.window.is_own_stack && !is_split;
    if (likely(end != WALK_CUT && walk.repeatable && stayed_on_own_stack))
        return keep_and_intern(capture, stream, &notes,
                               end == WALK_JOINED ? walk.joint : capture->last_walk.end, hook_frame,
                               miss);
    uint32_t stack =
        intern_frame_ids(capture, stream, notes.frame_ids, notes.depth, end == WALK_CUT);
    struct memo_check *checks = capture->checks;
    uint32_t count = notes.load_count, first = is_split ? capture->split.first_count : count;
    if (!walk.repeatable || walk.window.is_unproven ||
        !make_checks(checks, notes.loads, first, hook_frame) ||
        !make_checks(checks + first, notes.loads + first, count - first, walk.hook_frame))
        return stack;
    if (is_split)
        memo_add_split(&capture->memo, hook_frame, capture->split, checks, count, stack);
    else if (stayed_on_own_stack)
        memo_add_and_join(&capture->memo, hook_frame, miss, checks, count, stack);
    else if (walk.window.is_own_stack == began_on_own_stack)
        memo_add(&capture->memo, miss, checks, count, stack);
    return stack;
}

struct return_slot capture_return_slot(struct stack_capture *capture, struct stream *stream,
                                       const uintptr_t *hook_frame, const uintptr_t *lowest) {
    struct rule_walk walk = walk_from(capture, hook_frame);
    uintptr_t return_address = 0;
    while (window_load(&walk.window, (uintptr_t)(walk.stack_pointer - 1), &return_address)) {
        const uintptr_t *stack_pointer = walk.stack_pointer;
        if (stack_pointer > lowest)
            return (struct return_slot){stack_pointer - 1, return_address};
        const struct frame *frame = frame_find(&capture->frames, stream, return_address - 1);
        if (frame->rule >= RULE_OUTERMOST)
            break;
        window_note_frame(&walk.window, (uintptr_t)(stack_pointer - 1));
        if (!step_by_rule(&walk, frame) || walk.stack_pointer <= stack_pointer)
            break;
    }
    return (struct return_slot){0};
}

void capture_forget(struct stack_capture *capture) {
    frame_table_forget(&capture->frames);
    stack_tree_forget(&capture->tree);
    forget_walks(capture);
}

bool capture_may_be_inside_hook(struct stack_capture *capture) {
    struct call_addresses calls;
    walk_slowly(capture, HOOK_FRAME, &calls);
    for (size_t i = count_leading_own_frames(&calls); i < calls.count; i++)
        if (range_holds(&process.own_code, calls.addresses[i]))
            return true;
    return calls.cut;
}

struct comparison {
    struct stack_capture *capture;
    uint32_t stack;
    bool agrees;
};

// libunwind guesses or gives up in bare code, so only the frames before that can be compared.
static void compare_up_to_bare_code(void *context) {
    struct comparison *comparison = context;
    struct frame_table *frames = &comparison->capture->frames;
    const struct stack_node *nodes = comparison->capture->tree.nodes.start;
    struct call_addresses calls;
    libunwind_walk(&frames->modules, &calls);
    uint32_t stack = comparison->stack;
    for (size_t i = count_leading_own_frames(&calls); i < calls.count && stack; i++) {
        const struct frame *frame = frame_locate(frames, calls.addresses[i]);
        if (nodes[stack].frame != frame->id && frame->rule != RULE_INTERPRETED)
            return;
        comparison->agrees =
            frame->rule >= RULE_GO || !module_find(&frames->modules, frame->address);
        if (comparison->agrees)
            return;
        stack = nodes[stack].parent;
    }
}

// Equal stacks have equal ids, so this checks the memo, the rules and the tree at once.
static NOINLINE void compare_with_libunwind(struct stack_capture *capture, struct stream *stream,
                                            uint32_t stack) {
    checked_count++;
    struct comparison comparison = {capture, stack, capture_slowly(capture, stream, NULL) == stack};
    if (!comparison.agrees)
        run_aside(compare_up_to_bare_code, &comparison);
    differing_count += !comparison.agrees;
}

static bool drop_stale_frames(struct stack_capture *capture, uint32_t stack) {
    const struct stack_node *nodes = capture->tree.nodes.start;
    bool has_dropped = false;
    for (; stack && capture->frames.watched.start; stack = nodes[stack].parent)
        has_dropped |= frame_drop_if_stale(&capture->frames, nodes[stack].frame);
    return has_dropped;
}

uint32_t capture_reviewed_stack(struct stack_capture *capture, struct stream *stream,
                                const uintptr_t *hook_frame, uint32_t stack) {
    if (drop_stale_frames(capture, stack)) {
        forget_walks(capture);
        stack = capture_new_stack(capture, stream, hook_frame,
                                  (struct memo_miss){(uintptr_t)hook_frame, 0});
    }
    if (process.settings.unwind == UNWIND_CHECK)
        compare_with_libunwind(capture, stream, stack);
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
