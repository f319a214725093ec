#include "analyze/symbols/names.h"
#include "analyze/symbols/packed_symbols.h"
#include "analyze/symbols/range_index.h"
#include "tests/unit/unit.h"

static void expect_name(char *actual, const char *expected) {
    if (strcmp(actual, expected) != 0)
        fprintf(stderr, "got '%s', expected '%s'\n", actual, expected);
    CU_ASSERT_STRING_EQUAL(actual, expected);
    free(actual);
}

TEST(cpp_and_both_rust_manglings_are_demangled) {
    expect_name(readable_name("_ZN4shop4Cart3addEi"), "shop::Cart::add(int)");
    expect_name(readable_name("_Z4makeIiEPT_v"), "make<int>()");
    expect_name(readable_name("_ZN4shop4cart3add17h0123456789abcdefE"), "shop::cart::add");
    expect_name(readable_name("_RNvNtCs1234_4shop4cart3add"), "shop::cart::add");
    expect_name(readable_name("_Znot mangled"), "_Znot mangled");
    expect_name(readable_name("i"), "i");
}

// As Clang 18 and later mangle them.
TEST(constrained_templates_are_demangled) {
    expect_name(readable_name("_Z4growIiTnNSt9enable_ifIXsr3BigIT_EE5valueEiE4typeELi0EEvS1_"),
                "grow<int, 0>(int)");
    expect_name(readable_name("_Z4growITk3BigiEvT_"), "grow<int>(int)");
    expect_name(readable_name("_Z4growIiEvT_Q3BigIS0_E"), "grow<int>(int)");
}

TEST(a_local_function_does_not_start_with_its_owners_return_type) {
    expect_name(readable_name("_ZZ4makeIiESsvENKUlvE_clEv"),
                "make<int>()::'lambda'()::operator()() const");
}

TEST(clones_and_versions_fold_into_their_function) {
    expect_name(readable_name("parse.part.0.isra.0.cold"), "parse");
    expect_name(readable_name("_ZL5parsei.constprop.0"), "parse(int)");
    expect_name(readable_name("parse.llvm.123456"), "parse");
    expect_name(readable_name("fopen@@GLIBC_2.2.5"), "fopen");
    expect_name(readable_name("sort.partition"), "sort.partition");
}

TEST(variables_have_the_names_of_the_source) {
    expect_name(readable_variable_name("_ZN3app8sessionsB5cxx11E"), "app::sessions");
    expect_name(readable_variable_name("_ZZ3getB5cxx11vE5cacheB5cxx11"), "get()::cache");
    expect_name(readable_variable_name("_ZN3OneIiE8instanceE"), "One<int>::instance");
    expect_name(readable_variable_name("count.12"), "count");
    expect_name(readable_variable_name("count.3.lto_priv.0"), "count");
    expect_name(readable_variable_name("main.count"), "main.count");
}

TEST(a_symbol_that_expands_without_bound_is_cut) {
    // Each argument is a pair of two of the one before it: 2^34 in the end.
    char symbol[1024] = "_Z1f1PIiiE";
    for (const char *id = "0123456789ABCDEFGHIJKLMNOPQRSTUVWX"; *id; id++)
        snprintf(symbol + strlen(symbol), 16, "S_IS%c_S%c_E", *id, *id);
    char *name = readable_name(symbol);
    CU_ASSERT_EQUAL(strlen(name), MAX_SYMBOL_BYTES);
    CU_ASSERT_NSTRING_EQUAL(name, "f(P<int, int>, P<P<int, int>", 28);
    free(name);
}

TEST(short_names_lose_parameters_and_template_arguments_only) {
    static const char *const cases[][2] = {
        {"std::vector<std::pair<int, int> >::push_back(int const&) &&", "std::vector::push_back"},
        {"(anonymous namespace)::load[abi:cxx11](int)", "(anonymous namespace)::load"},
        {"run(int)::{lambda(char)#2}::operator()(char) const", "run::{lambda#2}::operator()"},
        {"std::operator<< <char>(std::ostream&, char)", "std::operator<<"},
        {"Box<int>::operator->() const", "Box::operator->"},
        {"Box::operator><int>(int)", "Box::operator>"},
        {"operator new[](unsigned long)", "operator new[]"},
        {"call<void (*)(int), (1>2)>(int)", "call"},
        {"call<&Box::operator<>(int)", "call"},
        {"<alloc::vec::Vec<T> as core::ops::Drop>::drop",
         "<alloc::vec::Vec as core::ops::Drop>::drop"},
        {"core::ptr::drop_in_place::<fn() -> u8>", "core::ptr::drop_in_place"},
        {"run(int)::'lambda'(char)::operator()(char) const", "run::{lambda#1}::operator()"},
        {"run()::'lambda9'<typename $T>($T)::operator()<int>(int)", "run::{lambda#11}::operator()"},
        {"Box::'unnamed'::get()", "Box::{unnamed type#1}::get"},
        {"std::operator<<<char>(std::ostream&, char)", "std::operator<<"},
        {"std::operator<<int>(Box<int>, Box<int>)", "std::operator<"},
        {"Box::operator<(Box const&) const", "Box::operator<"},
        {"Box::operator<<(int)", "Box::operator<<"},
        {"Box::operator&=(int)", "Box::operator&="},
        {"If<N < 2, M >= 3>::get()", "If::get"},
        {"cut<std::pair<...", "cut"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_name(shortened_name(cases[i][0]), cases[i][1]);
}

TEST(ranges_give_the_highest_rank_and_nothing_in_gaps) {
    struct range_index index = {0};
    range_index_add(&index, 300, 310, 3, 0);
    range_index_add(&index, 120, 130, 2, 1);
    range_index_add(&index, 100, 200, 1, 0);
    range_index_sort(&index);
    static const uint32_t cases[][2] = {{99, NO_ID},  {100, 1}, {125, 2},    {130, 1},
                                        {200, NO_ID}, {309, 3}, {310, NO_ID}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CU_ASSERT_EQUAL(range_index_find(&index, cases[i][0]), cases[i][1]);
    range_index_release(&index);
}

TEST(packed_symbols_answer_in_place_of_files_unless_cut) {
    static const uint8_t entry[] = "\x04/app\x01\xab\x00\x00\x00"
                                   "\x10\x02"
                                   "\x00\x04grow\x01\x00\x03z.c\x03"
                                   "\x00\x04main\x01\x02\x07";
    enum { MODULE_BYTES = 10 };
    struct symbolizer *symbolizer = symbolizer_create(NULL);
    struct error error;
    for (size_t size = MODULE_BYTES + 1; size < sizeof entry - 1; size++)
        CU_ASSERT_FALSE(symbolizer_add_packed(symbolizer, entry, size, &error));
    CU_ASSERT_TRUE(symbolizer_add_packed(symbolizer, entry, sizeof entry - 1, &error));

    uint32_t module = symbolizer_add_module(
        symbolizer, &(struct module_identity){"/app", (const uint8_t *)"\xab", 1, 0, 0});
    struct source_frames frames = symbolizer_frames(symbolizer, module, 0x10);
    CU_ASSERT_PTR_NULL(symbolizer_module_warning(symbolizer, module));
    CU_ASSERT_EQUAL_FATAL(frames.count, 2);
    CU_ASSERT_STRING_EQUAL(frames.items[0].function->name, "grow");
    CU_ASSERT_TRUE(frames.items[0].is_inlined);
    CU_ASSERT_STRING_EQUAL(frames.items[1].file, "z.c");
    CU_ASSERT_EQUAL(frames.items[1].line, 7);
    CU_ASSERT_STRING_EQUAL(symbolizer_function(symbolizer, module, 0x11)->name, "app+0x11");
    symbolizer_destroy(symbolizer);
}

TEST(packed_variables_answer_for_their_whole_extent_unless_cut) {
    static const uint8_t entry[] = "\x04/app\x01\xab\x00\x00\x00"
                                   "\x20\x30\x00\x05table\x00\x03z.c\x09";
    enum { MODULE_BYTES = 10 };
    struct symbolizer *symbolizer = symbolizer_create(NULL);
    struct error error;
    for (size_t size = MODULE_BYTES + 1; size < sizeof entry - 1; size++)
        CU_ASSERT_FALSE(symbolizer_add_packed_variables(symbolizer, entry, size, &error));
    CU_ASSERT_TRUE(symbolizer_add_packed_variables(symbolizer, entry, sizeof entry - 1, &error));

    uint32_t module = symbolizer_add_module(
        symbolizer, &(struct module_identity){"/app", (const uint8_t *)"\xab", 1, 0, 0});
    struct variable found = symbolizer_variable(symbolizer, module, 0x4f);
    CU_ASSERT_EQUAL_FATAL(found.start, 0x20);
    CU_ASSERT_STRING_EQUAL(found.name, "table");
    CU_ASSERT_STRING_EQUAL(symbolizer_declaration(symbolizer, module, 0x20).file, "z.c");
    CU_ASSERT_EQUAL(symbolizer_declaration(symbolizer, module, 0x20).line, 9);
    CU_ASSERT_PTR_NULL(symbolizer_variable(symbolizer, module, 0x1f).name);
    CU_ASSERT_PTR_NULL(symbolizer_variable(symbolizer, module, 0x50).name);
    CU_ASSERT_PTR_NULL(symbolizer_variable(symbolizer, module, THREAD_LOCAL_BASE + 0x20).name);
    symbolizer_destroy(symbolizer);
}
