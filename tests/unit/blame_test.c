#include "analyze/model/naming/blame.h"
#include "analyze/model/naming/library_names.h"
#include "analyze/model/naming/wrappers.h"
#include "analyze/symbols/function_pattern.h"
#include "analyze/symbols/names.h"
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

static bool matches_function(const char *pattern, const char *name) {
    char *short_name = shortened_name(name);
    bool matches = pattern_matches_function(pattern, &(struct function){0, name, short_name, true});
    free(short_name);
    return matches;
}

TEST(patterns_reach_parameters_only_by_spelling_them_out) {
    const char *name = "ast::parse<Box<Box<int>>>(Sema&, Box<char>) const";
    const char *matching[] = {"parse",       "^ast::parse$",         "parse<Box",
                              "^ast*(Sema&", "parse*(Sema*) const$", "parse<Box<Box<int> > >(Sema"};
    const char *others[] = {"Sema", "Box", "Box<char>", "parse*Sema", "const", "parse<int"};
    for (size_t i = 0; i < COUNT_OF(matching); i++)
        CU_ASSERT(matches_function(matching[i], name));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        CU_ASSERT(!matches_function(others[i], name));
}

static bool is_standard(const char *name) {
    char *short_name = shortened_name(name);
    bool result = is_standard_library_function(&(struct function){0, name, short_name, true}, NULL);
    free(short_name);
    return result;
}

TEST(the_standard_libraries_are_known_by_name_even_when_it_stays_mangled) {
    const char *standard[] = {"_ZNSt6vectorI4ItemE4growI?",
                              "_ZNKRSs4copyI?",
                              "_ZZSt4sortI?",
                              "_ZN9__gnu_cxx5__ops?",
                              "_RINvMs0_NtCs12aB_5alloc5slice?",
                              "<[u8]>::repeat",
                              "<[shop::Item]>::to_vec",
                              "<str>::to_uppercase",
                              "<*const shop::Item>::read",
                              "<&str as core::convert::Into<alloc::string::String>>::into",
                              "<shop::Item as <[_]>::to_vec_in::ConvertVec>::to_vec",
                              "<alloc::vec::Vec<(u8, shop::Item)>>::push",
                              "alloc::vec::from_elem::<(u8, u8)>",
                              "<shop::Item as alloc::string::ToString>::to_string"};
    const char *own[] = {"_ZN4shop4growISt6vectorI?",
                         "_Z4StopI?",
                         "_RINvCs12aB_4shop4fillNtCs34_5alloc?",
                         "<shop::Item>::new",
                         "<[u8] as shop::Pack>::pack",
                         "<alloc::vec::Vec<u8> as shop::Pack>::pack",
                         "<shop::Item as core::clone::Clone>::clone",
                         "core::load(int)",
                         "core::Box::operator()(int) const"};
    for (size_t i = 0; i < COUNT_OF(standard); i++)
        CU_ASSERT(is_standard(standard[i]));
    for (size_t i = 0; i < COUNT_OF(own); i++)
        CU_ASSERT(!is_standard(own[i]));
}

TEST(wrappers_are_known_by_the_words_of_their_names) {
    const char *wrappers[] = {"xmalloc",           "g_malloc0",
                              "PyMem_RawRealloc",  "sqlite3Malloc",
                              "ngx_alloc",         "xstrdup",
                              "operator new[]",    "Arena::Allocate",
                              "palloc0",           "MemoryContextAllocZero",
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

TEST(a_modules_path_tells_whose_it_is) {
    static const struct {
        const char *path;
        enum origin origin;
    } modules[] = {
        {"/lib/x86_64-linux-gnu/libc.so.6", ORIGIN_RUNTIME},
        {"/lib/x86_64-linux-gnu/libcrypto.so.3", ORIGIN_LIBRARY},
        {"/usr/lib64/libz.so.1", ORIGIN_LIBRARY},
        {"/usr/local/lib/libevent.so", ORIGIN_LIBRARY},
        {"/srv/env/lib/python3.11/site-packages/numpy.libs/libopenblas.so", ORIGIN_LIBRARY},
        {"/usr/bin/git", ORIGIN_PROGRAM},
        {"/usr/lib/postgresql/15/bin/postgres", ORIGIN_PROGRAM},
        {"/usr/lib/x86_64-linux-gnu/libruby-3.1.so.3.1", ORIGIN_PROGRAM},
        {"/usr/lib/postgresql/15/lib/hstore.so", ORIGIN_PLUGIN},
        {"/usr/lib/jvm/java-17/lib/server/libjvm.so", ORIGIN_PLUGIN},
        {"/opt/python/lib/python3.11/lib-dynload/_ssl.cpython-311.so", ORIGIN_PLUGIN},
        {"/usr/src/app/server", ORIGIN_USER},
        {"/opt/shop/lib/libcart.so", ORIGIN_USER},
        {"/library/build/app", ORIGIN_USER},
    };
    struct string_table programs = {0};
    string_intern(&programs, "ruby");
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        CU_ASSERT(module_origin(&programs, modules[i].path) == modules[i].origin);
    string_table_release(&programs);
}
