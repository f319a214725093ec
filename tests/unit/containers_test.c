#include "analyze/support/ordering.h"
#include "analyze/support/packed_array.h"
#include "analyze/support/pair_index.h"
#include "collector/system/compiler.h"
#include "tests/unit/unit.h"

struct record {
    uint64_t words[5];
};

// A third of the words are 0, and the others have any length.
static uint64_t some_word(uint64_t seed) {
    uint64_t bits = hash_pair(seed, 1);
    return bits % 3 ? hash_pair(seed, 2) >> bits % 64 : 0;
}

TEST(packed_records_equal_plain_ones_through_random_changes) {
    enum { COUNT = 3 * UNPACKED_RECORDS };
    struct record *plain = xcalloc(COUNT, sizeof *plain);
    struct packed_array packed = {0};
    for (uint64_t round = 0; round < 4ULL * COUNT; round++) {
        size_t index = hash_pair(round, 3) % (round < COUNT ? round + 1 : COUNT), word = round % 5;
        PACKED_AT(&packed, struct record, index)->words[word] = plain[index].words[word] =
            some_word(round);
    }
    size_t wrong_count = 0;
    for (size_t i = 0; i < packed.count; i++) {
        struct record record = PACKED_VALUE(&packed, struct record, i);
        wrong_count += memcmp(&record, &plain[i], sizeof record) != 0;
    }
    CU_ASSERT(packed.count > 2ULL * UNPACKED_RECORDS && wrong_count == 0);
    packed_array_release(&packed);
    free(plain);
}

TEST(pairs_get_the_ids_that_a_hash_table_gives) {
    struct pair_index index = {0};
    struct id_map map = {0};
    size_t wrong_count = 0;
    for (uint64_t round = 0; round < 100000; round++) {
        uint32_t first = hash_pair(round / 2, 1) % 60, second = hash_pair(round / 3, 2) % 700;
        wrong_count +=
            pair_find(&index, first, second) != id_map_find(&map, id_pair(first, second));
        wrong_count += pair_intern(&index, first, second) !=
                       id_map_intern(&map, id_pair(first, second), map.count);
    }
    CU_ASSERT(wrong_count == 0 && index.count == map.count);
    CU_ASSERT_EQUAL(pair_find(&index, 1, NO_ID), NO_ID);
    pair_index_release(&index);
    id_map_release(&map);
}

TEST(ids_with_equal_keys_keep_their_order) {
    uint32_t *ids = order_by_keys(NULL, 5, (const uint32_t[]){4, 3, 2, 1, 0});
    ids = order_by_keys(ids, 5, (const uint32_t[]){7, 0, 7, 2, 0});
    CU_ASSERT(memcmp(ids, (const uint32_t[]){4, 1, 3, 2, 0}, 5 * sizeof *ids) == 0);
    free(ids);
}
