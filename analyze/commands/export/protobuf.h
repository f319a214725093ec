// Encodes protobuf messages. Fields may come in any order and repeated ones may be interleaved, so
// a large message can be written out a field at a time.
#ifndef ANALYZE_COMMANDS_EXPORT_PROTOBUF_H
#define ANALYZE_COMMANDS_EXPORT_PROTOBUF_H

#include "analyze/support/memory.h"

#include <stdint.h>

// All zero is an empty message. Release it with free(message.bytes.items).
struct message {
    ARRAY(uint8_t) bytes;
};

// An element of a packed field, whose elements are gathered in a message of their own.
void message_element(struct message *packed, uint64_t value);
void message_number(struct message *message, unsigned field, uint64_t value);
void message_bytes(struct message *message, unsigned field, const void *bytes, size_t size);
// Adds an inner message or a packed field, and empties `inner` for its next use.
void message_take(struct message *message, unsigned field, struct message *inner);

#endif
