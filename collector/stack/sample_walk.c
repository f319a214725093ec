#include "collector/stack/sample_walk.h"

#include "collector/stack/return_thunks.h"

#include <sys/auxv.h>

struct frame_ids {
    uint32_t count;
    uint32_t items[MAX_STACK_DEPTH + 1];
};

static struct address_range vdso;

void sample_walk_start(void) {
    uintptr_t start = getauxval(AT_SYSINFO_EHDR);
    if (start)
        vdso = module_range_of((const void *)start);
}

// Unlike a hook's frame, an interrupted stack pointer may point anywhere.
static struct stack_window window_of(const struct walk_registers *registers,
                                     struct own_stack *own) {
    struct stack_window window = window_at(own, (const uintptr_t *)registers->values[CFI_RSP]);
    return window.is_own_stack ? window : (struct stack_window){0};
}

// A hook lies between the program and the function that it has called. The vDSO has no file to
// give it names, so its time goes to its caller, such as clock_gettime.
static bool is_left_out(uintptr_t address) {
    return range_holds(&process.own_code, address) || range_holds(&vdso, address);
}

// With the rules that allocations have cached too. False if a frame needs more than those.
static bool walk_from_registers(struct stack_capture *capture, struct stream *stream,
                                const struct walk_registers *registers, struct frame_ids *ids) {
    struct stack_window window = window_of(registers, &capture->own_stack);
    uintptr_t address = registers->values[CFI_RETURN_ADDRESS];
    uintptr_t stack_pointer = registers->values[CFI_RSP], rbp = registers->values[CFI_RBP];
    // Without unwind tables, a cached rule holds only at a call.
    const struct known_module *module = module_find(&capture->frames.modules, address);
    if (!module || !cfi_find_row(module->loaded.eh_frame_header, address, &capture->frames.row))
        return false;
    for (size_t depth = 0; depth < MAX_STACK_DEPTH; depth++) {
        const struct frame *frame = frame_find(&capture->frames, stream, address);
        if (!is_left_out(behind_thunk(address + 1)))
            ids->items[ids->count++] = frame->id;
        if (frame->rule != BASE_FROM_RSP && frame->rule != BASE_FROM_RBP)
            return frame->rule == RULE_OUTERMOST;
        if (window.is_unproven && module_find(&capture->frames.modules, address))
            window_note_frame(&window, stack_pointer - sizeof address);
        stack_pointer = (frame->rule == BASE_FROM_RSP ? stack_pointer : rbp) +
                        (uintptr_t)frame->base_offset * sizeof address;
        uintptr_t rbp_place = stack_pointer + (uintptr_t)frame->rbp_offset * sizeof address;
        if ((frame->rbp_offset && !window_load(&window, rbp_place, &rbp)) ||
            !window_load(&window, stack_pointer - sizeof address, &address) || !address)
            return false;
        address--;
    }
    return false;
}

void walk_interrupted(const struct walk_registers *registers, struct own_stack *own,
                      struct module_table *modules, struct call_addresses *calls) {
    full_walk_from(*registers, true, window_of(registers, own), modules, calls);
}

uint32_t intern_calls(struct stack_capture *capture, struct stream *stream,
                      const struct call_addresses *calls) {
    struct frame_ids ids;
    size_t next = 0;
    for (ids.count = 0; next < calls->count && ids.count < MAX_STACK_DEPTH; next++)
        if (!is_left_out(calls->addresses[next]))
            ids.items[ids.count++] =
                frame_find(&capture->frames, stream, calls->addresses[next])->id;
    if (calls->cut || next < calls->count)
        ids.items[ids.count++] = CUT_FRAME;
    return stack_tree_intern(&capture->tree, stream, ids.items, ids.count, NO_OUTER_FRAMES);
}

uint32_t capture_interrupted(struct stack_capture *capture, struct stream *stream,
                             const struct walk_registers *registers) {
    union {
        struct frame_ids ids;
        struct call_addresses calls;
    } walk;
    walk.ids.count = 0;
    if (walk_from_registers(capture, stream, registers, &walk.ids))
        return stack_tree_intern(&capture->tree, stream, walk.ids.items, walk.ids.count,
                                 NO_OUTER_FRAMES);
    walk_interrupted(registers, &capture->own_stack, &capture->frames.modules, &walk.calls);
    return intern_calls(capture, stream, &walk.calls);
}
