// unit-tests [--list | FILE:TEST]: runs every CUnit test, lists them, or runs one.
#include "tests/unit/unit.h"

#include <CUnit/Basic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void register_test(const char *file, const char *name, CU_TestFunc test) {
    if (!CU_registry_initialized() && CU_initialize_registry() != CUE_SUCCESS)
        abort();
    CU_pSuite suite = CU_get_suite(basename(file));
    if (!suite)
        suite = CU_add_suite(basename(file), NULL, NULL);
    if (!CU_add_test(suite, name, test))
        abort();
}

static void list_tests(void) {
    for (CU_pSuite suite = CU_get_registry()->pSuite; suite; suite = suite->pNext)
        for (CU_pTest test = suite->pTest; test; test = test->pNext)
            printf("%s:%s\n", suite->pName, test->pName);
}

static CU_ErrorCode run_one(char *id) {
    CU_pSuite suite = CU_get_suite(strsep(&id, ":"));
    CU_pTest test = suite && id ? CU_get_test(suite, id) : NULL;
    if (!test) {
        fputs("no such test; see --list\n", stderr);
        return CUE_NOTEST;
    }
    return CU_basic_run_test(suite, test);
}

int main(int argc, char **argv) {
    CU_ErrorCode error = CUE_SUCCESS;
    if (argc < 2)
        error = CU_basic_run_tests();
    else if (strcmp(argv[1], "--list") == 0)
        list_tests();
    else
        error = run_one(argv[1]);
    int status = error != CUE_SUCCESS || CU_get_number_of_failure_records() > 0;
    CU_cleanup_registry();
    return status;
}
