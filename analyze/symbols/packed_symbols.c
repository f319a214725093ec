#include "analyze/symbols/packed_symbols.h"

#include "analyze/read/cursor.h"
#include "analyze/symbols/names.h"
#include "collector/format/container.h"
#include "collector/format/varint.h"

// With these an address takes under 8 MiB, however long its names are.
enum { MAX_PACKED_FRAMES = 250, MAX_PACKED_TEXT_BYTES = MAX_SYMBOL_BYTES };

static void write_number(struct packed_symbols_writer *writer, uint64_t value) {
    uint8_t bytes[MAX_VARINT_BYTES];
    const uint8_t *end = put_varint(bytes, value);
    for (const uint8_t *at = bytes; at < end; at++)
        ARRAY_PUSH(&writer->plain, *at);
}

static void write_bytes(struct packed_symbols_writer *writer, const void *bytes, size_t size) {
    write_number(writer, size);
    for (size_t i = 0; i < size; i++)
        ARRAY_PUSH(&writer->plain, ((const uint8_t *)bytes)[i]);
}

static void write_text(struct packed_symbols_writer *writer, const char *text) {
    write_bytes(writer, text, text ? strnlen(text, MAX_PACKED_TEXT_BYTES) : 0);
}

static void write_shared_text(struct packed_symbols_writer *writer, const char *text) {
    uint32_t next = (uint32_t)writer->texts.count + 1;
    uint32_t number = id_map_intern(&writer->texts, (uintptr_t)text, next);
    write_number(writer, number == next ? 0 : number);
    if (number == next)
        write_text(writer, text);
}

void packed_symbols_begin(struct packed_symbols_writer *writer,
                          const struct module_identity *module, const char *warning) {
    write_text(writer, module->path);
    write_bytes(writer, module->build_id, module->build_id_bytes);
    write_number(writer, module->file_bytes);
    write_number(writer, module->file_mtime_ns);
    write_text(writer, warning);
}

void packed_symbols_add(struct packed_symbols_writer *writer, uint64_t address,
                        struct source_frames frames) {
    size_t count = frames.count < MAX_PACKED_FRAMES ? frames.count : MAX_PACKED_FRAMES;
    write_number(writer, address);
    write_number(writer, count);
    for (size_t i = 0; i < count; i++) {
        const struct source_frame *frame = &frames.items[i + 1 < count ? i : frames.count - 1];
        write_shared_text(writer, frame->function->name);
        write_number(writer, frame->function->is_named);
        write_shared_text(writer, frame->file);
        write_number(writer, frame->line);
    }
}

void packed_variables_add(struct packed_symbols_writer *writer, struct variable variable,
                          struct declaration declaration) {
    write_number(writer, variable.start);
    write_number(writer, variable.size_bytes);
    write_shared_text(writer, variable.name);
    write_shared_text(writer, declaration.file);
    write_number(writer, declaration.line);
}

void packed_symbols_writer_release(struct packed_symbols_writer *writer) {
    free(writer->plain.items);
    id_map_release(&writer->texts);
    *writer = (struct packed_symbols_writer){0};
}

struct parser {
    struct cursor cursor;
    struct string_table *strings;
    ARRAY(uint32_t) texts;
};

// NO_ID for an empty text.
static uint32_t read_text(struct parser *parser) {
    struct byte_range text = cursor_text(&parser->cursor);
    if (text.size > MAX_PACKED_TEXT_BYTES || memchr(text.bytes, '\0', text.size))
        text.size = cursor_fail(&parser->cursor);
    return text.size ? string_intern_bytes(parser->strings, text.bytes, text.size) : NO_ID;
}

static uint32_t read_shared_text(struct parser *parser) {
    uint64_t number = cursor_varint(&parser->cursor);
    if (number > parser->texts.count) {
        cursor_fail(&parser->cursor);
        return NO_ID;
    }
    if (number)
        return parser->texts.items[number - 1];
    uint32_t id = read_text(parser);
    ARRAY_PUSH(&parser->texts, id);
    return id;
}

static const char *text_or_null(const struct parser *parser, uint32_t id) {
    return id == NO_ID ? NULL : string_text(parser->strings, id);
}

static void read_module(struct parser *parser, struct packed_symbols *packed) {
    uint32_t path = read_text(parser);
    struct byte_range build_id = cursor_text(&parser->cursor);
    if (build_id.size > MAX_BUILD_ID_BYTES)
        cursor_fail(&parser->cursor);
    packed->module.path = path == NO_ID ? "" : string_text(parser->strings, path);
    packed->module.build_id = build_id.bytes;
    packed->module.build_id_bytes = build_id.size;
    packed->module.file_bytes = cursor_varint(&parser->cursor);
    packed->module.file_mtime_ns = cursor_varint(&parser->cursor);
    packed->warning = text_or_null(parser, read_text(parser));
}

static void read_address(struct parser *parser, struct packed_symbols *packed) {
    struct packed_address entry = {.first_frame = (uint32_t)packed->frames.count};
    entry.address = cursor_varint(&parser->cursor);
    entry.frame_count = cursor_varint32(&parser->cursor);
    if (entry.frame_count == 0 || entry.frame_count > MAX_PACKED_FRAMES)
        cursor_fail(&parser->cursor);
    for (uint32_t i = 0; i < entry.frame_count && !parser->cursor.failed; i++) {
        struct packed_frame frame;
        frame.name = read_shared_text(parser);
        frame.is_named = cursor_varint(&parser->cursor) & 1;
        frame.file = read_shared_text(parser);
        frame.line = cursor_varint32(&parser->cursor);
        if (frame.name == NO_ID)
            cursor_fail(&parser->cursor);
        ARRAY_PUSH(&packed->frames, frame);
    }
    ARRAY_PUSH(&packed->addresses, entry);
}

static void read_variable(struct parser *parser, struct packed_symbols *packed) {
    struct packed_variable entry;
    entry.variable.start = cursor_varint(&parser->cursor);
    entry.variable.size_bytes = cursor_varint(&parser->cursor);
    entry.variable.name = text_or_null(parser, read_shared_text(parser));
    entry.declaration.file = text_or_null(parser, read_shared_text(parser));
    entry.declaration.line = cursor_varint32(&parser->cursor);
    if (!entry.variable.name ||
        entry.variable.start + entry.variable.size_bytes <= entry.variable.start)
        cursor_fail(&parser->cursor);
    ARRAY_PUSH(&packed->variables, entry);
}

static bool parse(struct packed_symbols *packed, const void *plain, size_t plain_bytes,
                  struct string_table *strings,
                  void (*read_item)(struct parser *parser, struct packed_symbols *packed)) {
    *packed = (struct packed_symbols){0};
    if (plain_bytes == 0 || plain_bytes > MAX_PLAIN_BYTES)
        return false;
    struct parser parser = {.cursor = cursor_over(plain, plain_bytes), .strings = strings};
    read_module(&parser, packed);
    while (cursor_left(&parser.cursor))
        read_item(&parser, packed);
    free(parser.texts.items);
    return !parser.cursor.failed;
}

bool packed_symbols_parse(struct packed_symbols *packed, const void *plain, size_t plain_bytes,
                          struct string_table *strings) {
    return parse(packed, plain, plain_bytes, strings, read_address);
}

bool packed_variables_parse(struct packed_symbols *packed, const void *plain, size_t plain_bytes,
                            struct string_table *strings) {
    return parse(packed, plain, plain_bytes, strings, read_variable);
}

void packed_symbols_release(struct packed_symbols *packed) {
    free(packed->variables.items);
    free(packed->addresses.items);
    free(packed->frames.items);
}
