#include "analyze/support/pattern.h"
#include "analyze/support/string_table.h"
#include "tests/unit/unit.h"

TEST(id_map_keeps_every_key_as_it_grows) {
    struct id_map map = {0};
    CU_ASSERT_EQUAL(id_map_find(&map, 0), NO_ID);
    for (uint32_t i = 0; i < 10000; i++)
        CU_ASSERT_EQUAL(id_map_intern(&map, id_pair(i, 0), i), i);
    for (uint32_t i = 0; i < 10000; i++)
        CU_ASSERT_EQUAL(id_map_intern(&map, id_pair(i, 0), 77777), i);
    CU_ASSERT_EQUAL(id_map_find(&map, id_pair(0, 1)), NO_ID);
    id_map_release(&map);
}

TEST(id_map_finds_the_rest_after_removals) {
    struct id_map map = {0};
    id_map_remove(&map, 1);
    for (uint32_t i = 0; i < 10000; i++)
        id_map_set(&map, (uint64_t)i * i, i);
    for (uint32_t i = 0; i < 20000; i += 3)
        id_map_remove(&map, (uint64_t)i * i);
    for (uint32_t i = 0; i < 10000; i++)
        CU_ASSERT_EQUAL(id_map_find(&map, (uint64_t)i * i), i % 3 ? i : NO_ID);
    CU_ASSERT_EQUAL(map.count, 6666);
    id_map_release(&map);
}

TEST(strings_are_equal_by_content) {
    struct string_table table = {0};
    uint32_t id = string_intern(&table, "parse");
    CU_ASSERT_EQUAL(string_intern_bytes(&table, "parser", 5), id);
    CU_ASSERT_NOT_EQUAL(string_intern(&table, "parser"), id);
    CU_ASSERT_STRING_EQUAL(string_text(&table, id), "parse");
    CU_ASSERT_EQUAL(string_find(&table, "pars"), NO_ID);
    string_table_release(&table);
}

TEST(array_grows_with_zeroed_items) {
    ARRAY(int) numbers = {0};
    ARRAY_PUSH(&numbers, 7);
    *ARRAY_AT(&numbers, 1000) = 9;
    CU_ASSERT_EQUAL(numbers.count, 1001);
    CU_ASSERT_EQUAL(numbers.items[0], 7);
    CU_ASSERT_EQUAL(numbers.items[999], 0);
    free(numbers.items);
}

TEST(a_search_takes_a_pattern_and_still_finds_its_own_text) {
    CU_ASSERT(pattern_matches_as(MATCH_AS_SEARCH, "^PAR*e$", "parse"));
    CU_ASSERT(!pattern_matches("^PAR*e$", "parse"));
    CU_ASSERT(pattern_matches_as(MATCH_AS_SEARCH, "5$", "pay 5$ now"));
    CU_ASSERT(!pattern_matches("5$", "pay 5$ now"));
    CU_ASSERT(pattern_matches("5\\$", "pay 5$ now"));
    CU_ASSERT(pattern_matches("operator\\*", "operator*") &&
              !pattern_matches("operator\\*", "operator+"));
    CU_ASSERT(pattern_matches("a\\b\\", "a\\b\\"));
}
