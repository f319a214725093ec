#include "collector/stack/cfi.h"

#include "collector/system/host_memory.h"

#include <dwarf.h>
#include <string.h>

enum { MAX_TABLE_HEADER_BYTES = 20, ENTRY_LENGTH_BYTES = 4 };
enum { OPERAND_MASK = 0x3f, POINTER_FORMAT_MASK = 0x0f };

// What the entries of many functions share: DWARF's CIE.
struct common_entry {
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t return_column;
    uint8_t pointer_encoding;
    bool has_augmentation;
    bool is_signal_frame;
    const uint8_t *program;
    const uint8_t *end;
};

struct interpreter {
    const struct common_entry *common;
    struct cfi_row *row;
    uintptr_t address;
    size_t remembered_count;
};

uint64_t cfi_take_fixed(const uint8_t **cursor, size_t size_bytes, bool is_signed) {
    uint64_t value = 0;
    memcpy(&value, *cursor, size_bytes);
    *cursor += size_bytes;
    unsigned spare_bits = 64 - 8 * (unsigned)size_bytes;
    return is_signed ? (uint64_t)((int64_t)(value << spare_bits) >> spare_bits) : value;
}

static uint64_t take_encoded(const uint8_t **cursor, uint8_t encoding) {
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? (uintptr_t)*cursor : 0;
    bool is_signed = encoding & DW_EH_PE_signed;
    switch (encoding & 0x07) {
    case DW_EH_PE_uleb128:
        return base + (is_signed ? (uint64_t)cfi_take_signed(cursor) : cfi_take_unsigned(cursor));
    case DW_EH_PE_udata2:
        return base + cfi_take_fixed(cursor, 2, is_signed);
    case DW_EH_PE_udata4:
        return base + cfi_take_fixed(cursor, 4, is_signed);
    default:
        return base + cfi_take_fixed(cursor, 8, is_signed);
    }
}

// The entry of the last function that starts at or before the address.
static const uint8_t *search_table(const uint8_t *header, uintptr_t address) {
    if (!module_part_is_readable(header, MAX_TABLE_HEADER_BYTES) || header[0] != 1 ||
        header[2] == DW_EH_PE_omit || header[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return NULL;
    const uint8_t *cursor = header + 4;
    take_encoded(&cursor, header[1]);
    size_t count = take_encoded(&cursor, header[2]);
    const struct {
        int32_t function;
        int32_t entry;
    } *table = (const void *)cursor;
    intptr_t wanted = (intptr_t)(address - (uintptr_t)header);
    if (count == 0 || table->function > wanted)
        return NULL;
    for (bool is_checked = false; count > 1;) {
        size_t half = count / 2;
        if (!is_checked) {
            is_checked = count * sizeof *table <= SMALLEST_PAGE_BYTES;
            if (!module_part_is_readable(&table[is_checked ? 0 : half],
                                         (is_checked ? count : 1) * sizeof *table))
                return NULL;
        }
        table += table[half].function <= wanted ? half : 0;
        count -= half;
    }
    return header + table->entry;
}

// Returns the entry's end, or NULL if it cannot be read or has the 64-bit form, which no linker
// writes here.
static const uint8_t *take_length(const uint8_t **cursor) {
    if (!module_part_is_readable(*cursor, ENTRY_LENGTH_BYTES))
        return NULL;
    uint64_t length = cfi_take_fixed(cursor, ENTRY_LENGTH_BYTES, false);
    return length != UINT32_MAX && module_part_is_readable(*cursor, length) ? *cursor + length
                                                                            : NULL;
}

static bool read_common_entry(const uint8_t *cursor, struct common_entry *common) {
    *common = (struct common_entry){.end = take_length(&cursor)};
    if (!common->end)
        return false;
    const char *augmentation = (const char *)cursor + 5; // after the id and the version
    cursor = (const uint8_t *)augmentation + strlen(augmentation) + 1;
    common->code_factor = cfi_take_unsigned(&cursor);
    common->data_factor = cfi_take_signed(&cursor);
    common->return_column = cfi_take_unsigned(&cursor);
    if (common->return_column >= CFI_REGISTER_COUNT)
        return false;
    common->program = cursor;
    common->has_augmentation = augmentation[0] == 'z';
    if (!common->has_augmentation)
        return augmentation[0] == '\0';
    size_t size_bytes = cfi_take_unsigned(&cursor);
    common->program = cursor + size_bytes;
    for (const char *letter = augmentation + 1; *letter; letter++) {
        if (*letter == 'S') {
            common->is_signal_frame = true;
            continue;
        }
        if (*letter == 'B' || *letter == 'G') // AArch64: the key that signs, and tagged stacks
            continue;
        uint8_t encoding = *cursor++;
        if (*letter == 'R')
            common->pointer_encoding = encoding;
        else if (*letter == 'P')
            take_encoded(&cursor, encoding);
        else if (*letter != 'L')
            return false;
    }
    return true;
}

static void set_rule(struct interpreter *state, uint64_t number, enum cfi_place place,
                     int64_t offset) {
    if (number < CFI_REGISTER_COUNT)
        state->row->rules.registers[number] = (struct cfi_rule){place, 0, (int32_t)offset};
}

static void restore_rule(struct interpreter *state, uint64_t number) {
    if (number < CFI_REGISTER_COUNT)
        state->row->rules.registers[number] = state->row->initial.registers[number];
}

static int32_t skip_expression(const struct interpreter *state, const uint8_t **cursor) {
    int32_t offset = (int32_t)(*cursor - state->row->expressions);
    size_t size_bytes = cfi_take_unsigned(cursor);
    *cursor += size_bytes;
    return offset;
}

static bool run_register_instruction(struct interpreter *state, uint8_t code,
                                     const uint8_t **cursor) {
    uint64_t number = cfi_take_unsigned(cursor);
    int64_t factor = state->common->data_factor;
    switch (code) {
    case DW_CFA_offset_extended:
    case DW_CFA_val_offset:
        set_rule(state, number, code == DW_CFA_val_offset ? CFI_IS_CFA_OFFSET : CFI_AT_CFA_OFFSET,
                 (int64_t)cfi_take_unsigned(cursor) * factor);
        return true;
    case DW_CFA_offset_extended_sf:
    case DW_CFA_val_offset_sf:
        set_rule(state, number,
                 code == DW_CFA_val_offset_sf ? CFI_IS_CFA_OFFSET : CFI_AT_CFA_OFFSET,
                 cfi_take_signed(cursor) * factor);
        return true;
    case DW_CFA_restore_extended:
        restore_rule(state, number);
        return true;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        set_rule(state, number, code == DW_CFA_undefined ? CFI_UNDEFINED : CFI_UNCHANGED, 0);
        return true;
    case DW_CFA_register: {
        struct cfi_rule rule = {CFI_IS_REGISTER_OFFSET, (uint8_t)cfi_take_unsigned(cursor), 0};
        if (number < CFI_REGISTER_COUNT)
            state->row->rules.registers[number] = rule;
        return true;
    }
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        set_rule(state, number, code == DW_CFA_expression ? CFI_AT_EXPRESSION : CFI_IS_EXPRESSION,
                 skip_expression(state, cursor));
        return true;
    default:
        return false;
    }
}

static bool run_instruction(struct interpreter *state, uint8_t code, const uint8_t **cursor) {
    struct cfi_rule *cfa = &state->row->rules.cfa;
    if (code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_sf || code == DW_CFA_def_cfa_register) {
        cfa->place = CFI_IS_REGISTER_OFFSET;
        cfa->base_register = (uint8_t)cfi_take_unsigned(cursor);
    }
    switch (code) {
    case DW_CFA_nop:
    case DW_CFA_GNU_window_save: // on AArch64: the return address is signed, or no longer
    case DW_CFA_def_cfa_register:
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_offset:
        cfa->offset = (int32_t)cfi_take_unsigned(cursor);
        return true;
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_offset_sf:
        cfa->offset = (int32_t)(cfi_take_signed(cursor) * state->common->data_factor);
        return true;
    case DW_CFA_def_cfa_expression:
        *cfa = (struct cfi_rule){CFI_IS_EXPRESSION, 0, skip_expression(state, cursor)};
        return true;
    case DW_CFA_remember_state:
        if (state->remembered_count == CFI_MAX_REMEMBERED_STATES)
            return false;
        state->row->remembered[state->remembered_count++] = state->row->rules;
        return true;
    case DW_CFA_restore_state:
        if (state->remembered_count == 0)
            return false;
        state->row->rules = state->row->remembered[--state->remembered_count];
        return true;
    case DW_CFA_GNU_args_size:
        cfi_take_unsigned(cursor);
        return true;
    default:
        return run_register_instruction(state, code, cursor);
    }
}

static bool run_program(struct interpreter *state, const uint8_t *cursor, const uint8_t *end,
                        uintptr_t wanted) {
    const struct common_entry *common = state->common;
    while (cursor < end && state->address <= wanted) {
        uint8_t code = *cursor++;
        uint8_t operand = code & OPERAND_MASK;
        if (code >= DW_CFA_restore)
            restore_rule(state, operand);
        else if (code >= DW_CFA_offset)
            set_rule(state, operand, CFI_AT_CFA_OFFSET,
                     (int64_t)cfi_take_unsigned(&cursor) * common->data_factor);
        else if (code >= DW_CFA_advance_loc)
            state->address += operand * common->code_factor;
        else if (code >= DW_CFA_advance_loc1 && code <= DW_CFA_advance_loc4)
            state->address += cfi_take_fixed(&cursor, 1U << (code - DW_CFA_advance_loc1), false) *
                              common->code_factor;
        else if (code == DW_CFA_set_loc)
            state->address = take_encoded(&cursor, common->pointer_encoding);
        else if (!run_instruction(state, code, &cursor))
            return false;
    }
    return true;
}

bool cfi_find_row(const void *eh_frame_header, uintptr_t address, struct cfi_row *row) {
    const uint8_t *cursor = eh_frame_header ? search_table(eh_frame_header, address) : NULL;
    const uint8_t *end = cursor ? take_length(&cursor) : NULL;
    if (!end)
        return false;
    const uint8_t *common_start = cursor;
    common_start -= cfi_take_fixed(&cursor, 4, false);
    struct common_entry common;
    if (!read_common_entry(common_start, &common))
        return false;
    struct address_range function;
    function.start = take_encoded(&cursor, common.pointer_encoding);
    function.size = take_encoded(&cursor, common.pointer_encoding & POINTER_FORMAT_MASK);
    if (!range_holds(&function, address))
        return false;
    if (common.has_augmentation) {
        size_t size_bytes = cfi_take_unsigned(&cursor);
        cursor += size_bytes;
    }

    cfi_clear_row(row);
    row->expressions = cursor;
    row->is_signal_frame = common.is_signal_frame;
    struct interpreter state = {.common = &common, .row = row, .address = function.start};
    if (!run_program(&state, common.program, common.end, address))
        return false;
    row->initial = row->rules;
    if (!run_program(&state, cursor, end, address))
        return false;
    struct cfi_rule *rules = row->rules.registers;
    if (common.return_column != CFI_RETURN_ADDRESS)
        rules[CFI_RETURN_ADDRESS] =
            rules[common.return_column].place == CFI_UNCHANGED
                ? (struct cfi_rule){CFI_IS_REGISTER_OFFSET, (uint8_t)common.return_column, 0}
                : rules[common.return_column];
    return true;
}
