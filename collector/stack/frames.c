#include "collector/stack/frames.h"

#include "collector/file/trace_file.h"
#include "collector/stack/cfi.h"
#include "collector/system/kernel.h"

#include <dwarf.h>
#include <link.h>

enum { FIRST_BITS = 8, WORD_BYTES = sizeof(uintptr_t) };

static size_t table_bytes(unsigned bits) {
    return sizeof(struct frame) << bits;
}

bool frame_table_start(struct frame_table *table) {
    table->bits = FIRST_BITS;
    table->entries = pages_map(table_bytes(FIRST_BITS));
    return table->entries;
}

void frame_table_forget(struct frame_table *table) {
    memset(table->entries, 0, table_bytes(table->bits));
    table->count = 0;
    table->modules.count = 0;
}

static bool grow(struct frame_table *table) {
    struct frame *entries = pages_map(table_bytes(table->bits + 1));
    if (!entries)
        return false;
    uint64_t mask = signals_block();
    struct frame_table old = *table;
    table->entries = entries;
    table->bits++;
    for (size_t i = 0; i < 1U << old.bits; i++)
        if (old.entries[i].address)
            *frame_locate(table, old.entries[i].address) = old.entries[i];
    pages_unmap(old.entries, table_bytes(old.bits));
    pages_note_touched(table_bytes(old.bits));
    signals_restore(mask);
    return true;
}

// Matches the expression "rbp + offset", followed by a load if `loads` is set.
static bool is_near_rbp(const uint8_t *expression, bool loads, int64_t *offset) {
    size_t size_bytes = cfi_take_unsigned(&expression);
    const uint8_t *end = expression + size_bytes;
    if (size_bytes < 2 || *expression++ != DW_OP_breg0 + CFI_RBP)
        return false;
    *offset = cfi_take_signed(&expression);
    return expression + loads == end && (!loads || *expression == DW_OP_deref);
}

static enum frame_rule simplify(const struct cfi_row *row, int64_t *base_offset,
                                int64_t *rbp_offset) {
    struct cfi_rule cfa = row->rules.cfa;
    struct cfi_rule rbp = row->rules.registers[CFI_RBP];
    struct cfi_rule return_address = row->rules.registers[CFI_RETURN_ADDRESS];
    if (return_address.place == CFI_UNDEFINED)
        return RULE_OUTERMOST;
    if (row->is_signal_frame || row->rules.registers[CFI_RSP].place != CFI_UNCHANGED ||
        return_address.place != CFI_AT_CFA_OFFSET || return_address.offset != -WORD_BYTES)
        return RULE_NEEDS_FULL_WALK;
    if (cfa.place == CFI_IS_EXPRESSION && rbp.place == CFI_AT_EXPRESSION &&
        is_near_rbp(row->expressions + cfa.offset, true, base_offset) &&
        is_near_rbp(row->expressions + rbp.offset, false, rbp_offset))
        return BASE_SAVED_NEAR_RBP;
    if (cfa.place != CFI_IS_REGISTER_OFFSET ||
        (rbp.place != CFI_UNCHANGED && (rbp.place != CFI_AT_CFA_OFFSET || rbp.offset == 0)))
        return RULE_NEEDS_FULL_WALK;
    *base_offset = cfa.offset;
    *rbp_offset = rbp.offset;
    if (cfa.base_register == CFI_RSP)
        return BASE_FROM_RSP;
    return cfa.base_register == CFI_RBP ? BASE_FROM_RBP : RULE_NEEDS_FULL_WALK;
}

static void find_rule(struct frame *frame, const struct dl_find_object *module) {
    struct cfi_row row;
    if (!cfi_find_row(module->dlfo_eh_frame, frame->address, &row)) {
        // The loader's entry point, under every library's constructor, has no unwind data.
        if (range_holds(&process.loader_code, frame->address))
            frame->rule = RULE_OUTERMOST;
        return;
    }
    int64_t base_offset = 0;
    int64_t rbp_offset = 0;
    frame->rule = simplify(&row, &base_offset, &rbp_offset);
    frame->base_offset = (int16_t)(base_offset / WORD_BYTES);
    frame->rbp_offset = (int8_t)(rbp_offset / WORD_BYTES);
    if (frame->base_offset * WORD_BYTES != base_offset ||
        frame->rbp_offset * WORD_BYTES != rbp_offset)
        frame->rule = RULE_NEEDS_FULL_WALK;
}

const struct frame *frame_add(struct frame_table *table, struct stream *stream, uintptr_t address) {
    static const struct frame unknown = {.id = CUT_FRAME, .rule = RULE_MISSING};
    if (!address)
        return &unknown;
    if (table->count >= 1U << (table->bits - 1) && !grow(table)) {
        trace_file_stop(LOSS_OUT_OF_MEMORY, 0);
        return &unknown;
    }
    struct frame frame = {.address = address, .rule = RULE_MISSING};
    uint32_t module_id = NO_MODULE;
    uintptr_t load_bias = 0;
    struct dl_find_object module;
    if (_dl_find_object((void *)address, &module) == 0) {
        module_id = module_intern(&table->modules, stream, &module);
        load_bias = module_id == NO_MODULE ? 0 : module.dlfo_link_map->l_addr;
        if (process.settings.unwind != UNWIND_LIBUNWIND)
            find_rule(&frame, &module);
    }
    frame.id = ++table->count;
    uint8_t *out = put_varint(put_varint(stream_record_start(stream), frame.id), module_id);
    stream_define(stream, RECORD_FRAME, put_varint(out, address - load_bias));
    struct frame *entry = frame_locate(table, address);
    *entry = frame;
    return entry;
}
