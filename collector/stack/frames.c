#include "collector/stack/frames.h"

#include "collector/file/trace_file.h"
#include "collector/languages/known_code.h"
#include "collector/languages/perf_map.h"
#include "collector/stack/bare_code.h"
#include "collector/stack/guessed_rows.h"
#include "collector/stack/return_thunks.h"
#include "collector/stack/v8_copies.h"
#include "collector/system/aside.h"
#include "collector/system/kernel.h"

#include <dwarf.h>
#include <sys/auxv.h>

enum { FIRST_BITS = 8, WORD_BYTES = sizeof(uintptr_t) };

// Keeps an entry's place in the chain of those with its hash.
#define DROPPED_ADDRESS (UINTPTR_MAX - 1)

static size_t table_bytes(unsigned bits) {
    return sizeof(struct frame) << bits;
}

bool frame_table_start(struct frame_table *table) {
    table->bits = FIRST_BITS;
    table->modules.frames = table;
    table->needs_review = process.settings.unwind == UNWIND_CHECK;
    table->entries = pages_map(table_bytes(FIRST_BITS));
    return table->entries;
}

void frame_table_forget(struct frame_table *table) {
    memset(table->entries, 0, table_bytes(table->bits));
    table->count = table->thunk_count = 0;
    pages_release(&table->watched);
    module_table_forget(&table->modules);
}

void frame_table_release(struct frame_table *table) {
    pages_unmap(table->entries, table_bytes(table->bits));
    pages_release(&table->watched);
    pages_release(&table->modules.modules);
}

static bool grow(struct frame_table *table) {
    struct frame *entries = pages_map(table_bytes(table->bits + 1));
    if (!entries)
        return false;
    uint64_t mask = signals_block();
    struct frame *old_entries = table->entries;
    unsigned old_bits = table->bits;
    table->entries = entries;
    table->bits++;
    for (size_t i = 0; i < 1U << old_bits; i++)
        if (old_entries[i].address && old_entries[i].address != DROPPED_ADDRESS)
            *frame_locate(table, old_entries[i].address) = old_entries[i];
    pages_unmap(old_entries, table_bytes(old_bits));
    pages_note_touched(table_bytes(old_bits));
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
        return_address.place != CFI_AT_CFA_OFFSET)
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

bool frame_guess_row(uintptr_t address, struct cfi_row *row) {
    enum { ENTRY_POINT_BYTES = 48 };
    if (!range_holds(&process.loader_code, address) &&
        address - getauxval(AT_ENTRY) >= ENTRY_POINT_BYTES)
        return guess_row(address, row);
    // The loader's entry point, under every library's constructor, has no unwind data. Nor has that
    // of a program that was linked against an old C library, as conda's are.
    cfi_clear_row(row);
    row->rules.registers[CFI_RETURN_ADDRESS].place = CFI_UNDEFINED;
    return true;
}

struct bare_frame {
    struct frame *frame;
    const struct loaded_module *module;
    bool has_rule;
};

static void find_bare_rule(void *context) {
    struct bare_frame *bare = context;
    bare->has_rule = bare_find_rule(bare->frame, bare->module);
    if (bare->frame->rule == RULE_FRAME_POINTER)
        runtimes_announce(runtimes.flags);
}

static NOINLINE bool has_bare_rule(struct frame *frame, const struct loaded_module *module) {
    struct bare_frame bare = {frame, module, false};
    run_aside(find_bare_rule, &bare);
    return bare.has_rule;
}

static void set_rule_from_row(struct frame *frame, const struct cfi_row *row) {
    int64_t base_offset = 0, rbp_offset = 0;
    int64_t return_offset = row->rules.registers[CFI_RETURN_ADDRESS].offset;
    frame->rule = simplify(row, &base_offset, &rbp_offset);
    frame->base_offset = (int16_t)(base_offset / WORD_BYTES);
    frame->rbp_offset = (frame_offset)(rbp_offset / WORD_BYTES);
#ifndef __x86_64__
    frame->return_offset = (frame_offset)(return_offset / WORD_BYTES);
#endif
    if (frame->rule < RULE_OUTERMOST && (frame->base_offset * WORD_BYTES != base_offset ||
                                         frame->rbp_offset * WORD_BYTES != rbp_offset ||
                                         frame_return_offset(frame) * WORD_BYTES != return_offset))
        frame->rule = RULE_NEEDS_FULL_WALK;
}

static void find_rule(struct frame *frame, const struct loaded_module *module,
                      struct cfi_row *row) {
    if (cfi_find_row(module->eh_frame_header, frame->address, row) ||
        guess_signal_row(frame->address, row) ||
        (!has_bare_rule(frame, module) && frame_guess_row(frame->address, row)))
        set_rule_from_row(frame, row);
}

static bool make_room(struct frame_table *table) {
    if (table->count + table->thunk_count < 1U << (table->bits - 1) || grow(table))
        return true;
    trace_file_stop(LOSS_OUT_OF_MEMORY, 0);
    return false;
}

static const struct frame unknown = {.id = CUT_FRAME, .rule = RULE_NO_MODULE};
static const struct frame dropped = {DROPPED_ADDRESS, CUT_FRAME, .rule = RULE_NO_MODULE};

static void define_in_module(struct frame_table *table, struct stream *stream,
                             struct known_module *module, uint32_t frame_id, uintptr_t address) {
    uint32_t id = module_id(&table->modules, stream, module);
    uint8_t *out = put_varint(put_varint(stream_record_start(stream), frame_id), id);
    stream_define(stream, RECORD_FRAME, put_varint(out, address - module->loaded.link_map->l_addr));
}

// Without a witness, the perf map must tell when the code is replaced.
static void watch(struct frame_table *table, const struct frame *frame, struct witness witness) {
    if (!witness.place) {
        known_code_add(frame->address);
    } else if (pages_reserve(&table->watched, (frame->id + 1) * sizeof(struct watched_frame))) {
        ((struct watched_frame *)table->watched.start)[frame->id] =
            (struct watched_frame){witness, frame->address};
        table->needs_review = true;
    }
}

struct generated_frame {
    struct frame_table *table;
    struct stream *stream;
    struct frame *frame;
};

// An address names code only for a while, so the record says how far the perf map had got.
static void define_generated(void *context) {
    const struct generated_frame *generated = context;
    struct frame *frame = generated->frame;
    bool is_method = frame->address & INTERPRETED_METHOD;
    runtimes.has_generated_code = true;
    runtimes_announce(runtimes.flags);
    if (!is_method && process.settings.unwind != UNWIND_LIBUNWIND)
        bare_find_rule(frame, NULL);
    uintptr_t original = v8_original_code(frame->address);
    struct known_module *module =
        original == frame->address ? NULL : module_find(&generated->table->modules, original);
    if (module) {
        define_in_module(generated->table, generated->stream, module, frame->id, original);
        return;
    }
    char bytes[MAX_NAME_BYTES / 2];
    struct text name = text_in(bytes, sizeof bytes);
    // Before the address is known, or its own line would count as replacing it.
    uint64_t position = perf_map_catch_up();
    if (is_method)
        hotspot_name_method(frame->address ^ INTERPRETED_METHOD, &name);
    else
        watch(generated->table, frame, hotspot_name_code(frame->address, &name));
    uint8_t *out = put_varint(stream_record_start(generated->stream), frame->id);
    out = put_varint(put_varint(put_varint(out, NO_MODULE), frame->address), position);
    stream_define(generated->stream, RECORD_FRAME, put_text(out, name.bytes, name.length));
}

static const struct frame *add(struct frame_table *table, struct stream *stream,
                               uintptr_t address) {
    if (!address || !make_room(table))
        return &unknown;
    struct frame frame = {.address = address, .id = ++table->count, .rule = RULE_NO_MODULE};
    struct known_module *module = module_find(&table->modules, address);
    if (module) {
        define_in_module(table, stream, module, frame.id, address);
        frame.rule = RULE_MISSING;
        if (process.settings.unwind != UNWIND_LIBUNWIND)
            find_rule(&frame, &module->loaded, &table->row);
    } else {
        run_aside(define_generated, &(struct generated_frame){table, stream, &frame});
        if (guess_signal_row(address, &table->row)) // without a vDSO
            frame.rule = RULE_NEEDS_FULL_WALK;
    }
    struct frame *entry = frame_locate(table, address);
    *entry = frame;
    return entry;
}

// A thunk gets a copy of its call site's entry.
const struct frame *frame_add(struct frame_table *table, struct stream *stream, uintptr_t address) {
    uintptr_t call_site = behind_thunk(address + 1) - 1;
    const struct frame *known = frame_locate(table, call_site);
    if (!known->address)
        known = add(table, stream, call_site);
    if (call_site == address || !known->address)
        return known;
    struct frame frame = *known;
    if (!make_room(table))
        return &unknown;
    frame.address = address;
    table->thunk_count++;
    struct frame *entry = frame_locate(table, address);
    *entry = frame;
    return entry;
}

static void drop(struct frame_table *table, struct frame *frame) {
    // A thunk's copy is found only by its id.
    uint32_t id = frame->id;
    for (size_t i = 0; table->thunk_count && i < 1U << table->bits; i++)
        if (table->entries[i].id == id)
            table->entries[i] = dropped;
    *frame = dropped;
}

bool frame_drop_if_stale(struct frame_table *table, uint32_t id) {
    if (id >= table->watched.size_bytes / sizeof(struct watched_frame))
        return false;
    const struct watched_frame *watched = (const struct watched_frame *)table->watched.start + id;
    if (!watched->witness.place || *watched->witness.place == watched->witness.value)
        return false;
    struct frame *frame = frame_locate(table, watched->address);
    if (frame->id == id)
        drop(table, frame);
    return true;
}

enum replaced_frames frame_table_drop_replaced(struct frame_table *table) {
    enum replaced_frames replaced = NONE_REPLACED;
    uint64_t number = table->replacements_seen;
    table->replacements_seen = known_code_replaced_count();
    for (; table->count && number < table->replacements_seen; number++) {
        uintptr_t address = known_code_replaced(number);
        if (!address)
            return ANY_REPLACED;
        struct frame *frame = frame_locate(table, address);
        if (!frame->address)
            continue;
        drop(table, frame);
        replaced = SOME_REPLACED;
    }
    return replaced;
}
