#include "analyze/support/memory.h"
#include "collector/stream/writer.h"
#include "tests/unit/unit.h"

static struct writer *empty_writer(void) {
    struct writer *writer = xcalloc(1, sizeof *writer);
    writer->chunk = xcalloc(1, SLOT_BYTES);
    writer_start_chunk(writer, 0, 0, 1, 1);
    return writer;
}

static void destroy(struct writer *writer) {
    free(writer->chunk);
    free(writer);
}

static bool column_is(const struct writer *writer, enum column column, const char *bytes,
                      size_t size) {
    return writer->chunk->length[column] == size &&
           memcmp(writer_column_end(writer, column) - size, bytes, size) == 0;
}

TEST(the_example_in_the_format_header_is_what_the_writer_writes) {
    struct writer *writer = empty_writer();
    writer_put(writer, COLUMN_SITES, 7);
    writer_put(writer, COLUMN_SIZES, 40);
    writer_put_address(writer, 0x1000, SIDE_ALLOCATED);
    writer_commit(writer, OP_ALLOC);
    writer_put(writer, COLUMN_SITES, 3);
    writer_put_address(writer, 0x1000, SIDE_FREED);
    writer_commit(writer, OP_FREE);
    CU_ASSERT(column_is(writer, COLUMN_OPS, "\x01\x02", 2));
    CU_ASSERT(column_is(writer, COLUMN_RECENTS, "\x00\x01", 2));
    CU_ASSERT(column_is(writer, COLUMN_ADDRESSES, "\x80\x04", 2));
    CU_ASSERT(column_is(writer, COLUMN_SIZES, "\x28", 1));
    CU_ASSERT(column_is(writer, COLUMN_SITES, "\x07\x03", 2));
    destroy(writer);
}

TEST(the_branchless_varint_equals_the_plain_one_around_every_power_of_two) {
    for (unsigned bit = 0; bit < 64; bit++) {
        for (uint64_t value = (1ULL << bit) - 1; value != (1ULL << bit) + 2; value++) {
            uint8_t plain[MAX_VARINT_BYTES];
            uint8_t quick[MAX_VARINT_BYTES];
            size_t size = (size_t)(put_varint(plain, value) - plain);
            CU_ASSERT(store_varint(quick, value) == size && memcmp(plain, quick, size) == 0);
        }
    }
}

TEST(the_largest_events_stay_inside_their_columns) {
    struct writer *writer = empty_writer();
    for (uint32_t room; (room = writer_room(writer));) {
        for (uint32_t i = 0; i < room + EVENTS_PER_HOOK; i++) {
            writer_put(writer, COLUMN_SITES, UINT32_MAX);
            writer_put(writer, COLUMN_SITES, UINT32_MAX);
            writer_put(writer, COLUMN_SIZES, UINT64_MAX);
            writer_put_address(writer, hash_pair(i, room), SIDE_ALLOCATED);
            writer_put_step(writer, writer->ticks + (1ULL << 62));
            writer_put_time(writer, writer->ticks + (1ULL << 62));
            writer_commit(writer, OP_ALLOC | OP_POOL | OP_TIMED);
        }
    }
    CU_ASSERT(writer_event_count(writer) > 500);
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        CU_ASSERT(writer->chunk->length[column] <= slot_column_capacity(column));
    destroy(writer);
}
