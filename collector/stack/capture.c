#include "collector/stack/capture.h"

#include "collector/file/trace_file.h"
#include "collector/stack/libunwind_walk.h"
#include "collector/stack/rule_walk.h"
#include "collector/system/aside.h"

#include <sys/param.h>

enum { FIRST_DEPTH_CAPACITY = 56 }; // what fits 8 KiB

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
    if (unlikely(walk.notes.load_count == LOADS_PER_FRAME * capture->depth_capacity) &&
        capture->depth_capacity < MAX_STACK_DEPTH)
        end = WALK_TOO_DEEP; // some frames take three loads
    if (unlikely(end >= WALK_TOO_DEEP)) {
        if (end == WALK_TOO_DEEP) // for the next time
            make_room(capture, MIN(4 * capture->depth_capacity, MAX_STACK_DEPTH));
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
    struct call_addresses calls;
    libunwind_walk(&frames->modules, &calls);
    uint32_t stack = comparison->stack;
    for (size_t i = count_leading_own_frames(&calls); i < calls.count && stack; i++) {
        const struct frame *frame = frame_locate(frames, calls.addresses[i]);
        struct stack_node node = stack_tree_node(&comparison->capture->tree, stack);
        if (node.frame != frame->id && frame->rule != RULE_INTERPRETED)
            return;
        comparison->agrees =
            frame->rule >= RULE_GO || !module_find(&frames->modules, frame->address);
        if (comparison->agrees)
            return;
        stack = node.parent;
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
    bool has_dropped = false;
    while (stack && capture->frames.watched.start) {
        struct stack_node node = stack_tree_node(&capture->tree, stack);
        has_dropped |= frame_drop_if_stale(&capture->frames, node.frame);
        stack = node.parent;
    }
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
