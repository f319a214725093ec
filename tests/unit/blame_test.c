#include "analyze/model/blame.h"
#include "analyze/model/pattern.h"
#include "tests/unit/unit.h"

TEST(patterns_are_substrings_with_stars_and_anchors) {
    CU_ASSERT(pattern_matches("b*d", "abcde"));
    CU_ASSERT(pattern_matches("^a*b$", "abab"));
    CU_ASSERT(pattern_matches("^ab$", "ab"));
    CU_ASSERT(pattern_matches("v[i]?", "v[i]?"));
    CU_ASSERT(!pattern_matches("^ab$", "abab"));
    CU_ASSERT(!pattern_matches("^b", "ab"));
    CU_ASSERT(!pattern_matches("ab*b$", "ab"));
    CU_ASSERT(!pattern_matches("*", NULL));
}

TEST(wrappers_are_known_by_the_words_of_their_names) {
    const char *wrappers[] = {"xmalloc",           "g_malloc0",
                              "PyMem_RawRealloc",  "sqlite3Malloc",
                              "ngx_alloc",         "xstrdup",
                              "operator new[]",    "Arena::Allocate",
                              "ztrycalloc_usable", "llvm::BumpPtrAllocatorImpl::StartNewSlab"};
    const char *others[] = {"main",         "preallocate_rows", "prealloc",
                            "list_dealloc", "allocate_session", "malloc_test::run"};
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        CU_ASSERT(is_allocator_wrapper(wrappers[i]));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        CU_ASSERT(!is_allocator_wrapper(others[i]));
}

TEST(runtime_modules_are_known_by_their_file_names) {
    CU_ASSERT(is_runtime_module("/lib/x86_64-linux-gnu/libc.so.6"));
    CU_ASSERT(is_runtime_module("/usr/lib/libstdc++.so.6.0.30"));
    CU_ASSERT(!is_runtime_module("/usr/lib/libcurl.so.4"));
    CU_ASSERT(!is_runtime_module("/opt/libc.so.d/app"));
}
