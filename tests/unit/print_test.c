#include "analyze/present/output/json.h"
#include "analyze/present/output/output_file.h"
#include "analyze/support/memory.h"
#include "analyze/support/text.h"
#include "analyze/support/units.h"
#include "tests/unit/unit.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Frees `text`.
static bool is(char *text, const char *expected) {
    bool equal = strcmp(text, expected) == 0;
    if (!equal)
        fprintf(stderr, "got '%s', not '%s'\n", text, expected);
    free(text);
    return equal;
}

TEST(numbers_have_three_digits_and_round_into_the_next_unit) {
    CU_ASSERT_STRING_EQUAL(format_bytes(1023).text, "1023 B");
    CU_ASSERT_STRING_EQUAL(format_bytes(1536).text, "1.50 KiB");
    CU_ASSERT_STRING_EQUAL(format_bytes(1024 * 1024 - 1).text, "1.00 MiB");
    CU_ASSERT_STRING_EQUAL(format_bytes(UINT64_MAX).text, "16.0 EiB");
    CU_ASSERT_STRING_EQUAL(format_duration(999999).text, "1.00 ms");
    CU_ASSERT_STRING_EQUAL(format_duration(245000000000).text, "4m05s");
    CU_ASSERT_STRING_EQUAL(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    CU_ASSERT_STRING_EQUAL(format_change(-2048, format_bytes).text, "-2.00 KiB");
}

TEST(sizes_and_durations_are_read_whole_or_refused) {
    uint64_t value;
    CU_ASSERT(parse_size("512K", &value) && value == 524288);
    CU_ASSERT(parse_size("1.5 MiB", &value) && value == 1572864);
    CU_ASSERT(parse_duration("0.026233s", &value) && value == 26233000);
    CU_ASSERT(parse_duration("2", &value) && value == 2000000000);
    const char *bad[] = {"", "-1", "K", "1e3", "0x10", "nan", "1.2.3", "5 parsecs", "99999999999T"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CU_ASSERT(!parse_size(bad[i], &value) && !parse_duration(bad[i], &value) &&
                  !parse_count(bad[i], &value));
}

TEST(controls_and_invalid_bytes_are_escaped) {
    CU_ASSERT(is(text_escape("\033[0m\n\xc2\x9b\xff é"), "\\x1b[0m\\n\\u009b\\xff é"));
    // An overlong form, a surrogate, a code point past U+10FFFF, and a cut character.
    CU_ASSERT(is(text_escape("\xc0\x80\xed\xa0\x80\xf4\x90\x80\x80\xe6\x97"),
                 "\\xc0\\x80\\xed\\xa0\\x80\\xf4\\x90\\x80\\x80\\xe6\\x97"));
    CU_ASSERT(is(text_quote_for_shell("it's $x"), "'it'\\''s $x'"));
}

TEST(a_wide_character_is_never_split) {
    CU_ASSERT_EQUAL(text_width("a日本"), 5);
    CU_ASSERT(is(text_shorten("日本語", 4), "日…"));
}

TEST(a_long_name_loses_its_least_telling_parts_first) {
    const char *name = "app::Table<std::pair<int, long>>::operator<<(char const*)";
    CU_ASSERT(is(text_shorten_name(name, 80), name));
    CU_ASSERT(is(text_shorten_name(name, 50), "app::Table<std::pair<int, long>>::operator<<(…)"));
    CU_ASSERT(is(text_shorten_name(name, 40), "app::Table<std::pair<…>>::operator<<(…)"));
    CU_ASSERT(is(text_shorten_name(name, 30), "app::Table<…>::operator<<(…)"));
    CU_ASSERT(is(text_shorten_name(name, 15), "…operator<<(…)"));
    for (size_t width = 0; width < 60; width++) {
        char *shorter = text_shorten_name(name, width);
        CU_ASSERT(text_width(shorter) <= width);
        free(shorter);
    }
}

TEST(a_shortened_name_keeps_what_tells_it_from_its_neighbours) {
    const char *method = "llvm::detail::ModuleInlinerPass::run";
    CU_ASSERT(is(text_shorten_name(method, 28), "…ModuleInlinerPass::run"));
    CU_ASSERT(is(text_shorten_name(method, 16), "ModuleInli…::run"));
    CU_ASSERT(is(text_shorten_name(method, 8), "…run"));
    CU_ASSERT(
        is(text_shorten_name("app::serve::{lambda#1}::operator()", 18), "serve::{lambda#1}…"));
    CU_ASSERT(is(text_shorten_name("libclang-cpp.so.14+0x1bad900", 20), "libclang-…+0x1bad900"));
    CU_ASSERT(is(text_shorten_name("request > render > query", 20), "…render > query"));
}

TEST(json_for_html_has_exact_integers_and_no_tags) {
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    struct json *json = json_open_for_html(stream);
    json_begin_object(json, NULL);
    json_uint(json, "</script>", UINT64_MAX);
    json_double(json, "x", __builtin_nan(""));
    json_end_object(json);
    json_close(json);
    fclose(stream);
    CU_ASSERT(is(text, "{\"\\u003c/script>\":18446744073709551615,\"x\":null}\n"));
}

TEST(json_escapes_controls_and_repairs_bytes_in_keys_and_values) {
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    struct json *json = json_open(stream);
    json_begin_object(json, NULL);
    json_begin_array(json, "\"\\/\n");
    json_begin_object(json, NULL);
    json_end_object(json);
    json_string(json, NULL, "");
    json_string(json, NULL, "\x1b\x7f\xc2\x9b<é\xff");
    json_end_array(json);
    json_int(json, "least", INT64_MIN);
    json_end_object(json);
    json_close(json);
    fclose(stream);
    CU_ASSERT(is(text, "{\"\\\"\\\\/\\n\":[{},\"\",\"\\u001b\\u007f\\u009b<é\xef\xbf\xbd\"],"
                       "\"least\":-9223372036854775808}\n"));
}

TEST(an_output_file_is_replaced_only_on_commit_and_never_when_it_is_the_input) {
    char directory[] = "/tmp/spantrace-output-XXXXXX";
    CU_ASSERT_PTR_NOT_NULL_FATAL(mkdtemp(directory));
    char *path = xasprintf("%s/out", directory);
    struct output_file file;
    struct error error;
    struct stat status;
    CU_ASSERT_FATAL(output_file_open(&file, path, NULL, 0, &error));
    fputs("12345", file.stream);
    CU_ASSERT(output_file_commit(&file, &error));
    CU_ASSERT_FATAL(output_file_open(&file, path, NULL, 0, &error));
    fputs("6", file.stream);
    output_file_discard(&file);
    CU_ASSERT(!output_file_open(&file, path, (const char *[]){path}, 1, &error));
    CU_ASSERT(stat(path, &status) == 0 && status.st_size == 5 && (status.st_mode & 0777) == 0600);
    CU_ASSERT(unlink(path) == 0 && rmdir(directory) == 0); // no temporary file is left
    free(path);
}
