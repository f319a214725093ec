// A packed record starts at a multiple of 4 bytes:
//
//   | its room, in words | a bit for each 8 bytes that are not all zero (3 bytes) |
//   | for each of those: the lengths of its two halves, 4 bits each, and then the halves |
#include "analyze/support/packed_array.h"

#include <endian.h>

enum { HEADER_BYTES = 4, GROUP_BYTES = 8 };

// Leaves out the high bytes that are zero. It stores all four, and returns how many count.
static unsigned pack_half(uint8_t *out, uint32_t half) {
    memcpy(out, &(uint32_t){htole32(half)}, sizeof half);
    return (63 - (unsigned)__builtin_clzll((uint64_t)half << 8 | 1)) / 8;
}

static size_t pack(uint8_t *out, const char *record, size_t record_bytes) {
    uint8_t *end = out + HEADER_BYTES;
    uint32_t header = 0;
    for (size_t group = 0; group < record_bytes / GROUP_BYTES; group++) {
        uint32_t halves[2];
        memcpy(halves, record + group * GROUP_BYTES, sizeof halves);
        unsigned first = pack_half(end + 1, halves[0]);
        unsigned second = pack_half(end + 1 + first, halves[1]);
        *end = (uint8_t)(first | second << 4);
        header |= (uint32_t)(*end != 0) << (8 + group);
        end += (*end != 0) + first + second;
    }
    memcpy(out, &header, sizeof header);
    return (size_t)(end - out);
}

static uint32_t unpack_half(const uint8_t *in, unsigned length) {
    uint32_t half;
    memcpy(&half, in, sizeof half);
    return le32toh(half) & (uint32_t)((UINT64_C(1) << 8 * length) - 1);
}

static void *unpack(const struct packed_array *array, size_t index, size_t record_bytes,
                    uint8_t *record) {
    memset(record, 0, record_bytes);
    uint32_t place = index < array->places.count ? array->places.items[index] : 0;
    if (!place)
        return record;
    const uint8_t *in = (const uint8_t *)&array->words.items[place + 1];
    for (uint32_t groups = array->words.items[place] >> 8; groups; groups &= groups - 1) {
        unsigned first = *in % 16, second = *in / 16;
        uint32_t halves[] = {unpack_half(in + 1, first), unpack_half(in + 1 + first, second)};
        memcpy(record + (size_t)__builtin_ctz(groups) * GROUP_BYTES, halves, sizeof halves);
        in += 1 + first + second;
    }
    return record;
}

// A record that outgrows its room gets a larger one with some to spare, and the old one is wasted.
static void store(struct packed_array *array, size_t index, const char *record,
                  size_t record_bytes) {
    uint32_t packed[MAX_PACKED_RECORD_BYTES / 2];
    size_t count = (pack((uint8_t *)packed, record, record_bytes) + 3) / sizeof *packed;
    uint32_t *place = ARRAY_AT(&array->places, index);
    size_t room = *place ? array->words.items[*place] & 0xff : 0;
    if (count > room) {
        room = count + room / 2;
        size_t end = (array->words.count ? array->words.count - 1 : 1) + room;
        if (end > UINT32_MAX)
            exit_out_of_memory();
        (void)ARRAY_AT(&array->words, end); // and one more, as unpacking reads past the end
        *place = (uint32_t)(end - room);
    }
    packed[0] |= (uint32_t)room;
    memcpy(&array->words.items[*place], packed, count * sizeof *packed);
}

static void start_packing(struct packed_array *array) {
    array->indexes = xcalloc(UNPACKED_RECORDS, sizeof *array->indexes);
    for (uint32_t i = 0; i < UNPACKED_RECORDS; i++)
        array->indexes[i] = i;
    array->plain_count = 0;
}

void *packed_array_unpack(struct packed_array *array, size_t index, size_t record_bytes) {
    array->count = index < array->count ? array->count : index + 1;
    if (!array->indexes) {
        array->unpacked =
            array_extend(array->unpacked, &array->plain_count, &array->capacity,
                         index < UNPACKED_RECORDS ? index + 1 : UNPACKED_RECORDS, record_bytes);
        if (index < UNPACKED_RECORDS)
            return array->unpacked + index * record_bytes;
        start_packing(array);
    }
    size_t slot = index % UNPACKED_RECORDS;
    char *record = array->unpacked + slot * record_bytes;
    if (array->indexes[slot] == index)
        return record;
    store(array, array->indexes[slot], record, record_bytes);
    array->indexes[slot] = (uint32_t)index;
    return unpack(array, index, record_bytes, (uint8_t *)record);
}

void *packed_array_copy(const struct packed_array *array, size_t index, size_t record_bytes,
                        void *copy) {
    size_t slot = index % UNPACKED_RECORDS;
    return array->indexes[slot] == index ? array->unpacked + slot * record_bytes
                                         : unpack(array, index, record_bytes, copy);
}

void packed_array_release(struct packed_array *array) {
    free(array->unpacked);
    free(array->indexes);
    free(array->places.items);
    free(array->words.items);
    *array = (struct packed_array){0};
}
