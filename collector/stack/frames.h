// For each code address seen in a stack: its id in the stream, and one small rule that leads to its
// caller. Takes no lock. A new address may cost system calls.
#ifndef COLLECTOR_STACK_FRAMES_H
#define COLLECTOR_STACK_FRAMES_H

#include "collector/languages/hotspot.h"
#include "collector/stack/cfi.h"
#include "collector/stack/modules.h"

// How to find the frame's base, which is its caller's rsp.
enum frame_rule {
    BASE_FROM_RSP,
    BASE_FROM_RBP,
    BASE_SAVED_NEAR_RBP, // a frame that realigned the stack; `rbp_offset` is from rbp
    RULE_OUTERMOST,
    RULE_MISSING,
    RULE_NEEDS_FULL_WALK,
    // In code without unwind tables, with the frame pointer: see bare_code.h.
    RULE_GO,
    RULE_GO_SWITCH, // the offsets are from rsp, to the goroutine and to the depth of its stack
    RULE_NO_MODULE, // from here on, the address is no proof that the walk has found a frame
    RULE_UNPROVEN,  // the first stack that has the frame will tell
    RULE_FRAME_POINTER,
    RULE_INTERPRETED,
};

#ifdef __x86_64__
typedef int8_t frame_offset;
#else
typedef int16_t frame_offset; // GCC saves registers at the bottom of a frame
#endif

struct frame {
    uintptr_t address; // 0 in an empty entry
    uint32_t id;
    int16_t base_offset;     // in words
    frame_offset rbp_offset; // in words, from the base to the caller's rbp; 0 if it is unchanged
    uint8_t rule;
#ifndef __x86_64__
    frame_offset return_offset;
#endif
};

// In words, from the base to the return address.
ALWAYS_INLINE int frame_return_offset(const struct frame *frame) {
#ifdef __x86_64__
    (void)frame;
    return -1;
#else
    return frame->return_offset;
#endif
}

struct watched_frame {
    struct witness witness;
    uintptr_t address;
};

struct frame_table {
    struct frame *entries;
    unsigned bits;
    uint32_t count;
    uint32_t thunk_count;         // further entries, which have no id of their own
    uint64_t replacements_seen;   // of generated code
    struct growing_pages watched; // by id, as far as there are witnesses
    bool needs_review;            // each stack does: it has watched frames, or is to be compared
    struct module_table modules;
    struct cfi_row row; // of the frame being added
};

bool frame_table_start(struct frame_table *table);
void frame_table_forget(struct frame_table *table);
void frame_table_release(struct frame_table *table);
// For code that has no unwind tables, and no rule of bare_code.h.
bool frame_guess_row(uintptr_t address, struct cfi_row *row);

enum replaced_frames { NONE_REPLACED, SOME_REPLACED, ANY_REPLACED };

// Drops the frames whose code a runtime has replaced. With ANY_REPLACED it could not tell which.
enum replaced_frames frame_table_drop_replaced(struct frame_table *table);
const struct frame *frame_add(struct frame_table *table, struct stream *stream, uintptr_t address);

// Drops the frame if its witness has changed, and says so.
bool frame_drop_if_stale(struct frame_table *table, uint32_t id);

// The address's entry, or the empty one where it belongs.
ALWAYS_INLINE struct frame *frame_locate(const struct frame_table *table, uintptr_t address) {
    uint32_t index = hash_to_bits(address, table->bits);
    while (unlikely(table->entries[index].address != address) && table->entries[index].address)
        index = (index + 1) & ((1U << table->bits) - 1);
    return &table->entries[index];
}

// The pointer holds until the next call.
ALWAYS_INLINE const struct frame *frame_find(struct frame_table *table, struct stream *stream,
                                             uintptr_t address) {
    const struct frame *frame = frame_locate(table, address);
    return likely(frame->address) ? frame : frame_add(table, stream, address);
}

#endif
