#include "collector/stack/full_walk.h"

#include "collector/languages/hotspot.h"
#include "collector/stack/bare_code.h"
#include "collector/stack/guessed_rows.h"
#include "collector/stack/return_thunks.h"

#include <dwarf.h>

enum { MAX_OPERANDS = 8 };

// Failure sticks, so an expression is checked once, at its end.
struct operands {
    uintptr_t values[MAX_OPERANDS];
    size_t count;
    bool failed;
};

static bool read_register(const struct walk_registers *registers, unsigned number,
                          uintptr_t *value) {
    if (number >= CFI_REGISTER_COUNT || !(registers->known >> number & 1))
        return false;
    *value = registers->values[number];
    return true;
}

static void push(struct operands *operands, uintptr_t value) {
    if (operands->count < MAX_OPERANDS)
        operands->values[operands->count++] = value;
    else
        operands->failed = true;
}

static uintptr_t pop(struct operands *operands) {
    operands->failed |= operands->count == 0;
    return operands->count ? operands->values[--operands->count] : 0;
}

// The operations that compilers, linkers and the usual hand-written assembly use.
static void apply_binary(struct operands *operands, uint8_t code) {
    uintptr_t right = pop(operands);
    uintptr_t left = pop(operands);
    if (code == DW_OP_plus || code == DW_OP_minus)
        push(operands, code == DW_OP_plus ? left + right : left - right);
    else if (code == DW_OP_mul)
        push(operands, left * right);
    else if (code == DW_OP_and)
        push(operands, left & right);
    else if (code == DW_OP_shl)
        push(operands, left << (right & 63));
    else if (code == DW_OP_eq)
        push(operands, left == right);
    else if (code == DW_OP_ge)
        push(operands, (intptr_t)left >= (intptr_t)right);
    else
        operands->failed = true;
}

static bool evaluate(const uint8_t *cursor, const struct walk_registers *registers,
                     struct stack_window *window, uintptr_t cfa, uintptr_t *result) {
    struct operands operands = {.values = {cfa}, .count = 1};
    size_t size_bytes = cfi_take_unsigned(&cursor);
    for (const uint8_t *end = cursor + size_bytes; cursor < end && !operands.failed;) {
        uint8_t code = *cursor++;
        uintptr_t value = 0;
        if (code >= DW_OP_lit0 && code <= DW_OP_lit31) {
            push(&operands, code - DW_OP_lit0);
        } else if (code >= DW_OP_breg0 && code <= DW_OP_breg31) {
            operands.failed |= !read_register(registers, code - DW_OP_breg0, &value);
            push(&operands, value + (uintptr_t)cfi_take_signed(&cursor));
        } else if (code >= DW_OP_const1u && code <= DW_OP_const8s) {
            unsigned form = code - DW_OP_const1u;
            push(&operands, cfi_take_fixed(&cursor, 1U << form / 2, form % 2));
        } else if (code == DW_OP_deref) {
            bool loaded = window_load(window, pop(&operands), &value);
            operands.failed |= !loaded;
            push(&operands, value);
        } else if (code == DW_OP_deref_size) {
            size_t loaded_bytes = *cursor++;
            operands.failed |=
                loaded_bytes > sizeof value || !host_copy(&value, pop(&operands), loaded_bytes);
            push(&operands, value);
        } else if (code == DW_OP_dup) {
            value = pop(&operands);
            push(&operands, value);
            push(&operands, value);
        } else if (code == DW_OP_plus_uconst) {
            push(&operands, pop(&operands) + cfi_take_unsigned(&cursor));
        } else if (code == DW_OP_drop) {
            pop(&operands);
        } else {
            apply_binary(&operands, code);
        }
    }
    *result = pop(&operands);
    return !operands.failed;
}

static bool follow_rule(const struct cfi_row *row, struct cfi_rule rule,
                        const struct walk_registers *registers, struct stack_window *window,
                        uintptr_t cfa, uintptr_t *value) {
    switch (rule.place) {
    case CFI_AT_CFA_OFFSET:
        return window_load(window, cfa + (uintptr_t)rule.offset, value);
    case CFI_IS_CFA_OFFSET:
        *value = cfa + (uintptr_t)rule.offset;
        return true;
    case CFI_IS_REGISTER_OFFSET:
        if (!read_register(registers, rule.base_register, value))
            return false;
        *value += (uintptr_t)rule.offset;
        return true;
    case CFI_AT_EXPRESSION:
    case CFI_IS_EXPRESSION:
        return evaluate(row->expressions + rule.offset, registers, window, cfa, value) &&
               (rule.place == CFI_IS_EXPRESSION || window_load(window, *value, value));
    default:
        return false;
    }
}

static bool step(const struct cfi_row *row, struct walk_registers *registers,
                 struct stack_window *window) {
    uintptr_t cfa = 0;
    if (!follow_rule(row, row->rules.cfa, registers, window, 0, &cfa))
        return false;
    struct walk_registers caller = *registers;
    caller.values[CFI_RSP] = cfa;
    caller.known &= ~register_bit(CFI_RETURN_ADDRESS);
    for (unsigned number = 0; number < CFI_REGISTER_COUNT; number++) {
        struct cfi_rule rule = row->rules.registers[number];
        if (rule.place == CFI_UNCHANGED)
            continue;
        bool found = follow_rule(row, rule, registers, window, cfa, &caller.values[number]);
        caller.known = (caller.known & ~register_bit(number)) | (uint64_t)found << number;
    }
    if (CFI_RETURN_COLUMN != (int)CFI_RETURN_ADDRESS && !row->is_signal_frame)
        caller.known &= ~register_bit(CFI_RETURN_COLUMN); // the call has overwritten it
    caller.values[CFI_RETURN_ADDRESS] = without_signature(caller.values[CFI_RETURN_ADDRESS]);
    *registers = caller;
    return caller.known >> CFI_RETURN_ADDRESS & 1;
}

enum step_end { STEPPED, AT_OUTERMOST, STUCK };

// The frame's rule says nothing of the other registers. May put a method in the place of `address`.
static enum step_end step_bare(struct frame frame, struct walk_registers *registers,
                               struct stack_window *window, uintptr_t *address) {
    enum { WORD_BYTES = sizeof(uintptr_t) };
    uintptr_t stack_pointer = registers->values[CFI_RSP], rbp = registers->values[CFI_RBP];
    uint64_t known = registers->known & register_bit(CFI_RBP);
    if (frame.rule == RULE_OUTERMOST)
        return AT_OUTERMOST;
    if (frame.rule != BASE_FROM_RSP && !known)
        return STUCK;
    if (frame.rule == RULE_UNPROVEN)
        frame.rule = bare_settle(stack_pointer, rbp, *window);
    if (frame.rule > RULE_OUTERMOST) {
        if (frame.rule == RULE_NO_MODULE ||
            !bare_is_frame_pointer(&frame, stack_pointer, rbp, window))
            return STUCK;
        frame.base_offset = 2;
        frame.rbp_offset = -2;
    }
    uintptr_t method = 0;
    if (frame.rule == RULE_INTERPRETED &&
        window_load(window, rbp + (uintptr_t)HOTSPOT_METHOD_SLOT * WORD_BYTES, &method))
        *address = method | INTERPRETED_METHOD;
    uintptr_t base = (frame.rule == BASE_FROM_RSP ? stack_pointer : rbp) +
                     (uintptr_t)frame.base_offset * WORD_BYTES;
    if (frame.rbp_offset)
        known = (uint64_t)window_load(window, base + (uintptr_t)frame.rbp_offset * WORD_BYTES,
                                      &registers->values[CFI_RBP])
                << CFI_RBP;
    registers->values[CFI_RSP] = base;
    registers->known = known | register_bit(CFI_RSP) | register_bit(CFI_RETURN_ADDRESS);
    uintptr_t *return_address = &registers->values[CFI_RETURN_ADDRESS];
    return window_load(window, base - WORD_BYTES, return_address) && *return_address ? STEPPED
                                                                                     : STUCK;
}

// Finding a rule costs system calls, so one that is known is used.
static bool find_bare_rule(struct frame_table *frames, const struct loaded_module *module,
                           struct frame *frame) {
    const struct frame *known = frames ? frame_locate(frames, frame->address) : NULL;
    if (!known || !known->address || (module && known->rule < RULE_GO) ||
        frame_drop_if_stale(frames, known->id))
        return bare_find_rule(frame, module);
    *frame = *known;
    return true;
}

// `row` comes as that of the frame before, and leaves as this one's.
static enum step_end step_anywhere(struct frame_table *frames, const struct loaded_module *module,
                                   uintptr_t *address, struct cfi_row *row,
                                   struct walk_registers *registers, struct stack_window *window) {
    bool is_interrupted = row->is_signal_frame;
    bool has_row = module && cfi_find_row(module->eh_frame_header, *address, row);
    if (!has_row || row->is_signal_frame)
        has_row |= guess_signal_row(*address, row);
    if (!has_row) {
        struct frame frame = {.address = *address};
        if (find_bare_rule(frames, module, &frame)) {
            cfi_clear_row(row);
            int holder = is_interrupted ? bare_return_register(*address) : -1;
            if (holder >= 0) // the caller is found by rbp, so the stack pointer may stay too low
                return read_register(registers, (unsigned)holder,
                                     &registers->values[CFI_RETURN_ADDRESS]) &&
                               registers->values[CFI_RETURN_ADDRESS]
                           ? STEPPED
                           : STUCK;
            if (is_interrupted)
                bare_allow_for_interruption(&frame, registers->values[CFI_RSP], window);
            row->rules.registers[CFI_RETURN_ADDRESS] = (struct cfi_rule){CFI_AT_CFA_OFFSET, 0, -8};
            return step_bare(frame, registers, window, address);
        }
        if (!frame_guess_row(*address, row))
            return STUCK;
    }
    if (row->rules.registers[CFI_RETURN_ADDRESS].place == CFI_UNDEFINED)
        return AT_OUTERMOST;
    return step(row, registers, window) ? STEPPED : STUCK;
}

void full_walk_from(struct walk_registers registers, bool interrupted, struct stack_window window,
                    struct module_table *modules, struct call_addresses *calls) {
    struct cfi_row row = {.is_signal_frame = interrupted};
    calls->cut = false;
    for (calls->count = 0; registers.values[CFI_RETURN_ADDRESS];) {
        if (!row.is_signal_frame)
            registers.values[CFI_RETURN_ADDRESS] =
                behind_thunk(registers.values[CFI_RETURN_ADDRESS]);
        uintptr_t address = registers.values[CFI_RETURN_ADDRESS] - !row.is_signal_frame;
        calls->addresses[calls->count++] = address;
        const struct known_module *module = module_find(modules, address);
        // After a call, the return address lay in the frame that has been left.
        struct cfi_rule return_rule = row.rules.registers[CFI_RETURN_ADDRESS];
        if (module && return_rule.place == CFI_AT_CFA_OFFSET &&
            row.rules.registers[CFI_RSP].place == CFI_UNCHANGED)
            window_note_frame(&window, registers.values[CFI_RSP] + (uintptr_t)return_rule.offset);
        enum step_end end =
            step_anywhere(modules->frames, module ? &module->loaded : NULL,
                          &calls->addresses[calls->count - 1], &row, &registers, &window);
        calls->cut = end == STUCK || (end == STEPPED && calls->count == WALK_CAPACITY);
        if (calls->cut || end == AT_OUTERMOST)
            return;
    }
}

void full_walk(const uintptr_t *hook_frame, struct stack_window window,
               struct module_table *modules, struct call_addresses *calls) {
    struct walk_registers registers = {
        .values = {[CFI_RBP] = hook_frame[0],
                   [CFI_RSP] = (uintptr_t)hook_callers_rsp(hook_frame),
                   [CFI_RETURN_ADDRESS] = hook_frame[1]},
        .known = register_bit(CFI_RBP) | register_bit(CFI_RSP) | register_bit(CFI_RETURN_ADDRESS),
    };
    full_walk_from(registers, false, window, modules, calls);
}

bool full_walk_step(struct walk_registers *registers) {
    uintptr_t address = behind_thunk(registers->values[CFI_RETURN_ADDRESS]) - 1;
    struct stack_window window = {.direct = {registers->values[CFI_RSP], SMALLEST_PAGE_BYTES}};
    struct loaded_module module;
    struct cfi_row row = {0};
    return module_locate(address, &module) && cfi_find_row(module.eh_frame_header, address, &row) &&
           !row.is_signal_frame && step(&row, registers, &window);
}
