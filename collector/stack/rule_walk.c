#include "collector/stack/rule_walk.h"

#include "collector/system/aside.h"

static void settle(void *context) {
    struct settling *settling = context;
    settling->frame->rule = bare_settle(settling->stack_pointer, settling->rbp, settling->window);
}

const struct frame *settled_frame(struct stack_capture *capture, struct settling settling,
                                  uintptr_t address) {
    settling.frame = frame_locate(&capture->frames, address);
    if (settling.frame->rule == RULE_UNPROVEN)
        run_aside(settle, &settling);
    return settling.frame;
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
