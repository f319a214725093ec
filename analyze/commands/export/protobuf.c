#include "analyze/commands/export/protobuf.h"

#include "collector/format/varint.h"

enum wire_type { WIRE_VARINT = 0, WIRE_BYTES = 2 };

static void append(struct message *message, const void *bytes, size_t size) {
    if (!size)
        return;
    message->bytes.items = array_reserve(message->bytes.items, &message->bytes.capacity,
                                         message->bytes.count + size, 1);
    memcpy(message->bytes.items + message->bytes.count, bytes, size);
    message->bytes.count += size;
}

void message_element(struct message *packed, uint64_t value) {
    uint8_t varint[MAX_VARINT_BYTES];
    append(packed, varint, put_varint(varint, value) - varint);
}

void message_number(struct message *message, unsigned field, uint64_t value) {
    message_element(message, field << 3 | WIRE_VARINT);
    message_element(message, value);
}

void message_bytes(struct message *message, unsigned field, const void *bytes, size_t size) {
    message_element(message, field << 3 | WIRE_BYTES);
    message_element(message, size);
    append(message, bytes, size);
}

void message_take(struct message *message, unsigned field, struct message *inner) {
    message_bytes(message, field, inner->bytes.items, inner->bytes.count);
    inner->bytes.count = 0;
}
