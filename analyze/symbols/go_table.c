#include "analyze/symbols/go_table.h"

#include "analyze/symbols/function_start.h"
#include "analyze/symbols/names.h"
#include "collector/format/varint.h"

enum { WORD_BYTES = 8, MAX_HEADER_BYTES = 256, MAX_INLINE_DEPTH = 100 };
// Places in the structs of Go's runtime: in words in pcHeader and moduledata, in bytes in _func.
enum {
    HEADER_COUNT = 1,
    HEADER_NAMES = 4,
    HEADER_UNITS,
    HEADER_FILES,
    HEADER_VALUES,
    HEADER_FUNCTIONS
};
enum { MODULE_CODE_START = 22 };
enum { FUNC_NAME = 4, FUNC_FILES = 20, FUNC_LINES = 24, FUNC_TABLE_COUNT = 28, FUNC_UNIT = 32 };
// Among the tables and the data that follow a _func.
enum { INLINE_INDEX_TABLE = 2, INLINE_TREE_DATA = 3 };

struct go_version {
    uint32_t magic;
    unsigned module_function_data;               // moduledata.gofunc
    unsigned func_bytes;                         // the last is the count of its data
    unsigned call_bytes, call_name, call_parent; // inlinedCall
};

static const struct go_version versions[] = {
    {0xfffffff0, 38, 40, 20, 12, 16}, // 1.18
    {0xfffffff1, 40, 44, 16, 4, 8},   // 1.20
};

// To the end of its segment.
static struct cursor cursor_at(const struct go_table *table, uint64_t address) {
    for (size_t i = 0; i < table->segments.count; i++) {
        const struct go_segment *segment = &table->segments.items[i];
        uint64_t offset = address - segment->address;
        if (offset < segment->contents.size)
            return cursor_over(segment->contents.bytes + offset, segment->contents.size - offset);
    }
    return cursor_over("", 0);
}

// 0 if it is not in the file.
static uint64_t number_at(const struct go_table *table, uint64_t address, size_t size_bytes) {
    struct cursor cursor = cursor_at(table, address);
    uint64_t value = 0;
    if (cursor_left(&cursor) >= size_bytes)
        memcpy(&value, cursor.at, size_bytes);
    return value;
}

static uint64_t word_at(const struct go_table *table, uint64_t address, uint64_t index) {
    return number_at(table, address + index * WORD_BYTES, WORD_BYTES);
}

static uint64_t half_at(const struct go_table *table, uint64_t address, uint64_t index) {
    return number_at(table, address + index * sizeof(uint32_t), sizeof(uint32_t));
}

// An offset that leads into the middle of a text comes from a layout that is not known.
static uint32_t text_at(const struct go_table *table, uint64_t texts, uint64_t offset,
                        struct string_table *strings) {
    struct cursor cursor = cursor_at(table, texts + offset);
    size_t length =
        strnlen((const char *)cursor.at,
                cursor_left(&cursor) < MAX_SYMBOL_BYTES ? cursor_left(&cursor) : MAX_SYMBOL_BYTES);
    return length && (!offset || !number_at(table, texts + offset - 1, 1))
               ? string_intern_bytes(strings, cursor.at, length)
               : NO_ID;
}

static bool take_module(struct go_table *table, uint64_t module) {
    uint64_t header = word_at(table, module, 0);
    table->names = header + word_at(table, header, HEADER_NAMES);
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (half_at(table, header, 0) == versions[i].magic &&
            number_at(table, header + 7, 1) == WORD_BYTES &&
            table->names == word_at(table, module, 1))
            table->version = &versions[i];
    if (!table->version)
        return false;
    table->instruction_bytes = number_at(table, header + 6, 1);
    table->function_count = word_at(table, header, HEADER_COUNT);
    table->units = header + word_at(table, header, HEADER_UNITS);
    table->files = header + word_at(table, header, HEADER_FILES);
    table->values = header + word_at(table, header, HEADER_VALUES);
    table->functions = header + word_at(table, header, HEADER_FUNCTIONS);
    table->code_start = word_at(table, module, MODULE_CODE_START);
    table->function_data = word_at(table, module, table->version->module_function_data);
    return true;
}

// The table has no section of its own in every kind of build. But the runtime's moduledata starts
// with two pointers to it, one just after the other.
void go_table_locate(struct go_table *table) {
    for (size_t i = 0; i < table->segments.count; i++) {
        const struct go_segment *segment = &table->segments.items[i];
        uint64_t words[2];
        for (uint64_t offset = -segment->address % WORD_BYTES;
             segment->is_writable && offset + sizeof words <= segment->contents.size;
             offset += WORD_BYTES) {
            memcpy(words, segment->contents.bytes + offset, sizeof words);
            if (words[1] - words[0] - 1 < MAX_HEADER_BYTES &&
                take_module(table, segment->address + offset))
                return;
        }
    }
}

void go_table_load(struct go_table *table, const struct elf_file *file) {
    enum { MAX_SEGMENTS = 32 };
    if (!elf_file_is_go(file))
        return;
    GElf_Phdr segment;
    for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(file->elf, i, &segment); i++) {
        const uint8_t *bytes = segment.p_type == PT_LOAD
                                   ? bytes_at(file->elf, segment.p_vaddr, segment.p_filesz)
                                   : NULL;
        if (bytes)
            ARRAY_PUSH(&table->segments, (struct go_segment){segment.p_vaddr,
                                                             {bytes, segment.p_filesz},
                                                             segment.p_flags & PF_W});
    }
    go_table_locate(table);
}

void go_table_release(struct go_table *table) {
    ARRAY_RELEASE(&table->segments);
}

// A table of values is a row of pairs: a change of the value, and the length of code that has it.
// `offset` is from the function's start. Negative if there is no value.
static int32_t value_at(const struct go_table *table, uint64_t values, uint64_t offset) {
    struct cursor cursor = cursor_at(table, table->values + values);
    uint32_t value = UINT32_MAX;
    for (uint64_t reached = 0; values && !cursor.failed;) {
        uint64_t change = cursor_varint(&cursor);
        if (!change && reached)
            break;
        value += (uint32_t)unzigzag(change);
        reached += cursor_varint(&cursor) * table->instruction_bytes;
        if (offset < reached)
            return (int32_t)value;
    }
    return -1;
}

static struct debug_frame place_at(const struct go_table *table, uint64_t func, uint64_t offset,
                                   struct string_table *strings) {
    int32_t file = value_at(table, half_at(table, func + FUNC_FILES, 0), offset);
    int32_t line = value_at(table, half_at(table, func + FUNC_LINES, 0), offset);
    if (file < 0 || line < 0)
        return (struct debug_frame){NO_ID, NO_ID, 0};
    uint64_t path =
        half_at(table, table->units, half_at(table, func + FUNC_UNIT, 0) + (uint32_t)file);
    return (struct debug_frame){NO_ID, text_at(table, table->files, path, strings), (uint32_t)line};
}

// The address of the entry for the call that was inlined at `offset`, or 0.
static uint64_t inlined_call_at(const struct go_table *table, uint64_t func, uint64_t offset) {
    uint64_t tables = func + table->version->func_bytes;
    uint64_t table_count = half_at(table, func + FUNC_TABLE_COUNT, 0);
    if (table_count <= INLINE_INDEX_TABLE || number_at(table, tables - 1, 1) <= INLINE_TREE_DATA)
        return 0;
    int32_t index = value_at(table, half_at(table, tables, INLINE_INDEX_TABLE), offset);
    uint64_t tree = half_at(table, tables, table_count + INLINE_TREE_DATA);
    return index < 0 || tree == UINT32_MAX
               ? 0
               : table->function_data + tree + (uint64_t)index * table->version->call_bytes;
}

// The index is a row of pairs, a start and the place of a _func, and then the end of the code.
static uint64_t find_func(const struct go_table *table, uint64_t *offset) {
    if (table->function_count > UINT32_MAX || *offset < half_at(table, table->functions, 0) ||
        *offset >= half_at(table, table->functions, 2 * table->function_count))
        return 0;
    uint64_t low = 0;
    for (uint64_t high = table->function_count; low + 1 < high;) {
        uint64_t middle = low + (high - low) / 2;
        *(half_at(table, table->functions, 2 * middle) <= *offset ? &low : &high) = middle;
    }
    *offset -= half_at(table, table->functions, 2 * low);
    return table->functions + half_at(table, table->functions, 2 * low + 1);
}

bool go_table_find(const struct go_table *table, uint64_t address, struct string_table *strings,
                   debug_frames *frames) {
    uint64_t offset = address - table->code_start;
    uint64_t func = table->version ? find_func(table, &offset) : 0;
    uint32_t name =
        func ? text_at(table, table->names, half_at(table, func + FUNC_NAME, 0), strings) : NO_ID;
    if (name == NO_ID)
        return false;
    for (int depth = 0; depth < MAX_INLINE_DEPTH; depth++) {
        uint64_t call = inlined_call_at(table, func, offset);
        struct debug_frame frame = place_at(table, func, offset, strings);
        if (call)
            frame.name = text_at(table, table->names,
                                 half_at(table, call + table->version->call_name, 0), strings);
        if (frame.name == NO_ID)
            break;
        ARRAY_PUSH(frames, frame);
        offset = half_at(table, call + table->version->call_parent, 0);
    }
    struct debug_frame outermost = place_at(table, func, offset, strings);
    outermost.name = name;
    ARRAY_PUSH(frames, outermost);
    return true;
}
