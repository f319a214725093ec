#include "analyze/print/json.h"

#include "analyze/print/progress.h"
#include "analyze/print/text.h"
#include "analyze/support/memory.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <yajl/yajl_gen.h>

struct json {
    yajl_gen generator;
    FILE *out;
    bool for_html;
};

// yajl passes DEL and the C1 controls, which a terminal would obey. They, and '<', occur only
// inside strings, so they can be escaped here.
static void write_piece(void *context, const char *piece, size_t length) {
    const struct json *json = context;
    const unsigned char *bytes = (const unsigned char *)piece;
    for (size_t i = 0; i < length; i++) {
        bool is_c1 = bytes[i] == 0xc2 && i + 1 < length && bytes[i + 1] < 0xa0;
        i += is_c1;
        if (is_c1 || bytes[i] == 0x7f || (bytes[i] == '<' && json->for_html))
            fprintf(json->out, "\\u%04x", bytes[i]);
        else
            putc_unlocked(bytes[i], json->out);
    }
}

struct json *json_open(FILE *out) {
    progress_end();
    struct json *json = xcalloc(1, sizeof *json);
    json->out = out;
    json->generator = yajl_gen_alloc(NULL);
    if (!json->generator)
        exit_out_of_memory();
    yajl_gen_config(json->generator, yajl_gen_print_callback, write_piece, json);
    return json;
}

struct json *json_open_for_html(FILE *out) {
    struct json *json = json_open(out);
    json->for_html = true;
    return json;
}

void json_close(struct json *json) {
    putc('\n', json->out);
    yajl_gen_free(json->generator);
    free(json);
}

static void write_string(struct json *json, const char *text) {
    char *repaired = text_repair_utf8(text);
    const char *valid = repaired ? repaired : text;
    yajl_gen_string(json->generator, (const unsigned char *)valid, strlen(valid));
    free(repaired);
}

static yajl_gen after_key(struct json *json, const char *key) {
    if (key)
        write_string(json, key);
    return json->generator;
}

void json_begin_object(struct json *json, const char *key) {
    yajl_gen_map_open(after_key(json, key));
}

void json_end_object(struct json *json) {
    yajl_gen_map_close(json->generator);
}

void json_begin_array(struct json *json, const char *key) {
    yajl_gen_array_open(after_key(json, key));
}

void json_end_array(struct json *json) {
    yajl_gen_array_close(json->generator);
}

void json_string(struct json *json, const char *key, const char *text) {
    yajl_gen generator = after_key(json, key);
    if (text)
        write_string(json, text);
    else
        yajl_gen_null(generator);
}

void json_uint(struct json *json, const char *key, uint64_t value) {
    char digits[24];
    yajl_gen_number(after_key(json, key), digits, sprintf(digits, "%" PRIu64, value));
}

void json_int(struct json *json, const char *key, int64_t value) {
    yajl_gen_integer(after_key(json, key), value);
}

void json_double(struct json *json, const char *key, double value) {
    char digits[32];
    if (isfinite(value))
        yajl_gen_number(after_key(json, key), digits, sprintf(digits, "%.15g", value));
    else
        json_null(json, key);
}

void json_exact_double(struct json *json, const char *key, double value) {
    char digits[32];
    int length = sprintf(digits, "%.15g", value);
    if (strtod(digits, NULL) != value)
        length = sprintf(digits, "%.17g", value);
    if (isfinite(value))
        yajl_gen_number(after_key(json, key), digits, length);
    else
        json_null(json, key);
}

void json_bool(struct json *json, const char *key, bool value) {
    yajl_gen_bool(after_key(json, key), value);
}

void json_null(struct json *json, const char *key) {
    yajl_gen_null(after_key(json, key));
}
