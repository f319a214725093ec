// Declares CUnit tests that register themselves. Each tests/unit/*_test.c is one suite:
//
//     TEST(empty_map_finds_nothing) {
//         CU_ASSERT_EQUAL(id_map_find(&(struct id_map){0}, 1), NO_ID);
//     }
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include <CUnit/CUnit.h>

void register_test(const char *file, const char *name, CU_TestFunc test);

#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void) {                               \
        register_test(__FILE__, #name, name);                                                      \
    }                                                                                              \
    static void name(void)

#endif
