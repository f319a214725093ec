#include "collector/stack/bare_code.h"

#include "collector/languages/hotspot.h"
#include "collector/languages/runtime.h"
#include "collector/stack/v8_copies.h"

#include <string.h>

enum {
    WORD_BYTES = sizeof(uintptr_t),
    BEFORE_BYTES = 8, // the longest call fits
    AFTER_BYTES = 40,
    MAX_FRAME_BYTES = 1 << 20,
    MAX_UNPROVEN_WORDS = 128, // each may cost a system call
    MAX_LEAF_BYTES = 1024,
    MAX_CGOCALL_BYTES = 256,       // the frame of the function that leaves the goroutine's stack
    MAX_GOROUTINE_BYTES = 1 << 20, // of a deeper stack, the rest is read with a fiber's care
    GO_BUILD_ID_NOTE = 4,
};

#ifdef __x86_64__
#define KNOWS_INSTRUCTIONS true
#else
#define KNOWS_INSTRUCTIONS false // so a stack is cut at generated code
#endif

// Instructions.
#define PUSH_RBP "\x55"
#define POP_RBP "\x5d"
#define LEAVE "\xc9"
#define RET "\xc3"
#define RET_AND_POP "\xc2"
#define NOP "\x90"
#define PADDING "\xcc"
#define CALL "\xe8"
#define JUMP_IF_ABOVE "\x0f\x87" // a Java method polls just before it returns
#define LEA_TO_RSP "\x48\x8d"    // an operand follows
#define CALL_RCX "\xff\xd1"
#define ENDBR "\xf3\x0f\x1e\xfa"
#define ADD_TO_RSP "\x48\x83\xc4"   // a byte follows
#define SUB_FROM_RSP "\x48\x83\xec" // a byte follows
#define TOUCH_STACK "\x89\x84\x24"  // mov %eax, -N(%rsp), with which a Java method starts
#define RSP_TO_RBP "\x48\x89\xe5"   // mov has two encodings
#define RBP_FROM_RSP "\x48\x8b\xec"
#define RBP_NEAR_RSP "\x48\x8d\x6c\x24" // lea, as older Go has it
#define RBP_FAR_FROM_RSP "\x48\x8d\xac\x24"
// mov G(%rsp), %rdi; mov 8(%rdi), %rsi; sub DEPTH(%rsp), %rsi: Go's asmcgocall goes back.
#define LOAD_G "\x48\x8b\x7c\x24"
#define LOAD_STACK_TOP "\x48\x8b\x77\x08"
#define SUB_DEPTH "\x48\x2b\x74\x24"
#define SUB_DEPTH_AT_RSP "\x48\x2b\x34\x24"
#define CROSSCALL_RETURN ADD_TO_RSP "\x18\x48\x8b\x1c\x24" // and mov (%rsp), %rbx

#define STARTS_WITH(bytes, code) (memcmp(bytes, code, sizeof(code) - 1) == 0)
#define SEARCH(bytes, size, code) ((const uint8_t *)memmem(bytes, size, code, sizeof(code) - 1))

// The bytes around an instruction's start. Those that cannot be read are 0.
struct code {
    uint8_t bytes[BEFORE_BYTES + AFTER_BYTES];
};

static _Atomic(const struct link_map *) go_module;

// Returns the instruction's place in `code`, or NULL if there is no code.
static const uint8_t *read_code(uintptr_t address, struct code *code) {
    uintptr_t start = address - BEFORE_BYTES;
    if (address < SMALLEST_PAGE_BYTES)
        return NULL;
    if (host_copy(code->bytes, start, sizeof code->bytes))
        return code->bytes + BEFORE_BYTES;
    memset(code, 0, sizeof *code);
    uintptr_t page = page_start(address - 1), end = start + sizeof code->bytes;
    uintptr_t from = start > page ? start : page;
    end = end < page + SMALLEST_PAGE_BYTES ? end : page + SMALLEST_PAGE_BYTES;
    return host_copy(code->bytes + (from - start), from, end - from) ? code->bytes + BEFORE_BYTES
                                                                     : NULL;
}

static bool follows_direct_call(const uint8_t *at) {
    return STARTS_WITH(at - 5, CALL);
}

// The opcode 0xff with the extension 2, and an operand of the length that its mode asks for.
static bool follows_indirect_call(const uint8_t *at) {
    for (int length = 2; length < BEFORE_BYTES; length++) {
        const uint8_t *call = at - length;
        int mode = call[1] >> 6, base = call[1] & 7;
        bool has_index = mode != 3 && base == 4;
        bool is_absolute = mode == 0 && (has_index ? call[2] & 7 : base) == 5;
        int displacement_bytes = mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0;
        if (call[0] == 0xff && (call[1] >> 3 & 7) == 2 &&
            length == 2 + has_index + displacement_bytes)
            return true;
    }
    return false;
}

static bool follows_call(const uint8_t *at) {
    return follows_direct_call(at) || follows_indirect_call(at);
}

static bool is_return_address(uintptr_t word) {
    struct code code;
    const uint8_t *at = read_code(word, &code);
    return at && follows_call(at);
}

static bool set_rule(struct frame *frame, enum frame_rule rule, int base_offset, int rbp_offset) {
    *frame = (struct frame){frame->address, frame->id, (int16_t)base_offset, (int8_t)rbp_offset,
                            .rule = (uint8_t)rule};
    return true;
}

// Code that is about to return shows where its return address is. Python's trampolines all do.
static bool read_epilogue(struct frame *frame, const uint8_t *at) {
    int words = 1;
    if (STARTS_WITH(at, LEAVE RET))
        return set_rule(frame, BASE_FROM_RBP, 2, -2);
    if (STARTS_WITH(at, ADD_TO_RSP) && at[3] <= INT8_MAX && at[3] % WORD_BYTES == 0) {
        words += at[3] / WORD_BYTES;
        at += 4;
    }
    if (STARTS_WITH(at, POP_RBP RET))
        return set_rule(frame, BASE_FROM_RSP, words + 1, -2);
    return STARTS_WITH(at, RET) && set_rule(frame, BASE_FROM_RSP, words, 0);
}

static bool read_go_switch(struct frame *frame, const uint8_t *at) {
    enum { SEARCHED_BYTES = 24 }; // position-independent code first finds its thread's data
    const uint8_t *load = SEARCH(at, SEARCHED_BYTES, LOAD_G);
    if (!load || !STARTS_WITH(load + 5, LOAD_STACK_TOP) ||
        !(STARTS_WITH(load + 9, SUB_DEPTH) || STARTS_WITH(load + 9, SUB_DEPTH_AT_RSP)))
        return false;
    return set_rule(frame, RULE_GO_SWITCH, load[4] / WORD_BYTES,
                    STARTS_WITH(load + 9, SUB_DEPTH) ? load[13] / WORD_BYTES : 0);
}

// The runtime's assembly functions at which a stack begins, and which leave anything in rbp.
static bool is_go_root(const uint8_t *at) {
    // Each starts 8 bytes before the return address, and has a "?" for any byte.
    static const char *const roots[] = {
        "???????" NOP CALL "????" NOP PADDING, // goexit, which is only pretended to have called
        "???" CALL "????" RET PADDING,         // mstart
        "?????\x41\xff\xd4\x58",               // mcall: call *%r12; pop %rax
        "?????\x41\xff\xd4" NOP "\x58",
        "???" CALL "????\x48\x8d\x05????\x50" CALL,           // rt0_go, before it starts main
        "??????\xff\xd0\x48\x8d\x0d????\x48\x8b\x01\x48\x05", // and before its stack guard
    };
    for (size_t i = 0; i < sizeof roots / sizeof *roots; i++) {
        const char *wanted = roots[i];
        for (const uint8_t *byte = at - BEFORE_BYTES;
             *wanted == '?' || (*wanted && (uint8_t)*wanted == *byte); byte++)
            wanted++;
        if (!*wanted)
            return true;
    }
    return false;
}

static bool find_rule_in_module(struct frame *frame, const struct loaded_module *module,
                                const uint8_t *at) {
    if (range_holds(&runtimes.v8_code, frame->address))
        return set_rule(frame, RULE_FRAME_POINTER, 0, 0);
    const uint8_t *note = NULL;
    bool is_switch = read_go_switch(frame, at);
    if (!is_switch && module->link_map != go_module &&
        !module_note(module->link_map, "Go", GO_BUILD_ID_NOTE, &note))
        return false;
    go_module = module->link_map;
    if (is_switch)
        return true;
    // From Go 1.21, crosscall2 saves rbp twice, one word apart.
    if (STARTS_WITH(at, CROSSCALL_RETURN) && SEARCH(at, AFTER_BYTES, ADD_TO_RSP "\x30" POP_RBP RET))
        return set_rule(frame, BASE_FROM_RBP, 3, -2);
    return set_rule(frame, is_go_root(at) ? RULE_OUTERMOST : RULE_GO, 0, 0);
}

bool bare_find_rule(struct frame *frame, const struct loaded_module *module) {
    struct code code;
    const uint8_t *at = KNOWS_INSTRUCTIONS ? read_code(frame->address + 1, &code) : NULL;
    if (module)
        return at && find_rule_in_module(frame, module, at);
    switch (at ? hotspot_classify(frame->address) : HOTSPOT_WITHOUT_FRAME_POINTER) {
    case HOTSPOT_INTERPRETER:
        return set_rule(frame, RULE_INTERPRETED, 0, 0);
    case HOTSPOT_WITH_FRAME_POINTER:
        return set_rule(frame, RULE_FRAME_POINTER, 0, 0);
    case HOTSPOT_WITHOUT_FRAME_POINTER:
        return set_rule(frame, RULE_NO_MODULE, 0, 0);
    default:
        if (runtimes.v8_code.size)
            return set_rule(frame, RULE_FRAME_POINTER, 0, 0);
        return (follows_call(at) && read_epilogue(frame, at)) ||
               set_rule(frame, RULE_UNPROVEN, 0, 0);
    }
}

static bool sets_frame_pointer(const uint8_t *bytes, size_t size_bytes) {
    return SEARCH(bytes, size_bytes, RSP_TO_RBP) || SEARCH(bytes, size_bytes, RBP_FROM_RSP) ||
           SEARCH(bytes, size_bytes, RBP_NEAR_RSP) || SEARCH(bytes, size_bytes, RBP_FAR_FROM_RSP);
}

// Whether the word on top of the stack is the function's own return address, and not one that an
// earlier call has left in its frame.
static bool is_frameless(uintptr_t address, uintptr_t top_word) {
    struct code code;
    const uint8_t *at = read_code(top_word, &code);
    if (!at)
        return false;
    // Most of V8's builtins have no frame, and they reach each other by jumps.
    if (range_holds(&runtimes.v8_code, v8_original_code(address)))
        return follows_call(at);
    int32_t distance = 0;
    memcpy(&distance, at - sizeof distance, sizeof distance);
    uintptr_t entry = top_word + (uintptr_t)(intptr_t)distance;
    uint8_t passed[MAX_LEAF_BYTES];
    return follows_direct_call(at) && address - entry <= sizeof passed &&
           host_copy(passed, entry, address - entry) &&
           !sets_frame_pointer(passed, address - entry);
}

// V8 drops arguments by "pop %r10; lea ..., %rsp; push %r10; ret".
int bare_return_register(uintptr_t address) {
    enum { PUSH = 0x50, HIGH_REGISTER = 0x41, TO_RSP = 0x24, WITH_BYTE = 0x40 };
    static const int8_t dwarf_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5};
    struct code code;
    const uint8_t *at = runtimes.v8_code.size ? read_code(address, &code) : NULL;
    if (!at)
        return -1;
    if (STARTS_WITH(at, LEA_TO_RSP) && (at[2] & ~WITH_BYTE) == TO_RSP)
        at += at[2] & WITH_BYTE ? 5 : 4;
    bool is_high = *at == HIGH_REGISTER;
    at += is_high;
    if ((*at & ~7) != PUSH || !STARTS_WITH(at + 1, RET))
        return -1;
    return is_high ? 8 + (*at & 7) : dwarf_numbers[*at & 7];
}

void bare_allow_for_interruption(struct frame *frame, uintptr_t stack_pointer,
                                 struct stack_window *window) {
    struct code code;
    const uint8_t *at = read_code(frame->address, &code);
    uintptr_t top_word = 0;
    if (!at || frame->rule == RULE_NO_MODULE || read_epilogue(frame, at) ||
        (STARTS_WITH(at, CALL_RCX) && read_epilogue(frame, at + 2)))
        return;
    if (STARTS_WITH(at - 1, PUSH_RBP RSP_TO_RBP) || STARTS_WITH(at - 1, PUSH_RBP RBP_FROM_RSP)) {
        set_rule(frame, BASE_FROM_RSP, 2, 0);
        return;
    }
    bool is_at_edge = STARTS_WITH(at, PUSH_RBP) || STARTS_WITH(at, ENDBR) ||
                      STARTS_WITH(at, TOUCH_STACK) || STARTS_WITH(at, RET_AND_POP) ||
                      STARTS_WITH(at, SUB_FROM_RSP "\x08" CALL_RCX) ||
                      STARTS_WITH(at - 1, POP_RBP) ||
                      (STARTS_WITH(at, JUMP_IF_ABOVE) && STARTS_WITH(at + 6, RET));
    if (window_load(window, stack_pointer, &top_word) &&
        (is_at_edge ? is_return_address(top_word) : is_frameless(frame->address, top_word)))
        set_rule(frame, BASE_FROM_RSP, 1, 0);
    else if (frame->rule < RULE_OUTERMOST) // it was read from the bytes of no instruction
        set_rule(frame, RULE_UNPROVEN, 0, 0);
    else if (frame->rule == RULE_GO_SWITCH || frame->rule == RULE_OUTERMOST)
        set_rule(frame, RULE_GO, 0, 0);
}

// Had the function no frame pointer, its true return address would lie below rbp.
enum frame_rule bare_settle(uintptr_t stack_pointer, uintptr_t rbp, struct stack_window window) {
    uintptr_t word = 0;
    if (rbp - stack_pointer > MAX_UNPROVEN_WORDS * WORD_BYTES)
        return RULE_NO_MODULE;
    for (uintptr_t place = stack_pointer; place < rbp; place += WORD_BYTES)
        if (!window_load(&window, place, &word) ||
            (!range_holds(&window.direct, word) && is_return_address(word)))
            return RULE_NO_MODULE;
    return window_load(&window, rbp + WORD_BYTES, &word) && is_return_address(word)
               ? RULE_FRAME_POINTER
               : RULE_NO_MODULE;
}

// asmcgocall keeps the goroutine, and how deep its stack was. That stack stays in place until the
// call returns, and Go never unmaps its heap. But a call back into Go may have moved it meanwhile,
// and rbp then points into the old one.
static bool enter_goroutine(const struct frame *frame, uintptr_t stack_pointer, uintptr_t rbp,
                            struct stack_window *window) {
    uintptr_t goroutine = 0, depth_bytes = 0;
    if (!window_load(window, stack_pointer + (uintptr_t)frame->base_offset * WORD_BYTES,
                     &goroutine) ||
        !window_load(window, stack_pointer + (uintptr_t)frame->rbp_offset * WORD_BYTES,
                     &depth_bytes) ||
        goroutine % WORD_BYTES || !module_part_is_readable((const void *)goroutine, 2 * WORD_BYTES))
        return false;
    uintptr_t low = ((const uintptr_t *)goroutine)[0], top = ((const uintptr_t *)goroutine)[1];
    struct address_range used = {top - depth_bytes, depth_bytes};
    if (used.start < low || !range_holds(&used, rbp) || rbp - used.start > MAX_CGOCALL_BYTES)
        return false;
    used.size = used.size < MAX_GOROUTINE_BYTES ? used.size : MAX_GOROUTINE_BYTES;
    *window = (struct stack_window){.direct = used};
    return module_part_is_readable((const void *)used.start, used.size);
}

bool bare_is_frame_pointer(const struct frame *frame, uintptr_t stack_pointer, uintptr_t rbp,
                           struct stack_window *window) {
    if (frame->rule == RULE_GO_SWITCH)
        return enter_goroutine(frame, stack_pointer, rbp, window);
    // Go's chain leads from one stack to another, where C has called back.
    return frame->rule == RULE_GO ? rbp != 0 : rbp - stack_pointer <= MAX_FRAME_BYTES;
}
