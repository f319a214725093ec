#include "analyze/present/output/json.h"

#include "analyze/present/output/progress.h"
#include "analyze/support/memory.h"
#include "analyze/support/text.h"

#include <inttypes.h>
#include <json-c/json_object.h>
#include <math.h>
#include <string.h>

struct json {
    FILE *out;
    bool for_html;
    bool needs_comma; // a value has been written in the open container
};

struct json *json_open(FILE *out) {
    progress_end();
    struct json *json = xcalloc(1, sizeof *json);
    json->out = out;
    return json;
}

struct json *json_open_for_html(FILE *out) {
    struct json *json = json_open(out);
    json->for_html = true;
    return json;
}

void json_close(struct json *json) {
    putc('\n', json->out);
    free(json);
}

// json-c passes DEL and the C1 controls, which a terminal would obey, and '<'.
static void write_literal(const struct json *json, const char *literal) {
    for (const unsigned char *byte = (const unsigned char *)literal; *byte; byte++) {
        bool is_c1 = byte[0] == 0xc2 && byte[1] >= 0x80 && byte[1] < 0xa0;
        byte += is_c1;
        if (is_c1 || *byte == 0x7f || (*byte == '<' && json->for_html))
            fprintf(json->out, "\\u%04x", *byte);
        else
            putc_unlocked(*byte, json->out);
    }
}

static void write_string(const struct json *json, const char *text) {
    char *repaired = text_repair_utf8(text);
    struct json_object *string = json_object_new_string(repaired ? repaired : text);
    const char *literal =
        string ? json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE) : NULL;
    if (!literal)
        exit_out_of_memory();
    write_literal(json, literal);
    json_object_put(string);
    free(repaired);
}

static bool is_plain(char character) {
    return character >= ' ' && character <= '~' && character != '"' && character != '\\' &&
           character != '<';
}

// An export repeats its keys millions of times, and json-c allocates thrice for each string.
static void write_text(const struct json *json, const char *text) {
    size_t length = 0;
    while (is_plain(text[length]))
        length++;
    if (text[length])
        return write_string(json, text);
    putc_unlocked('"', json->out);
    fwrite_unlocked(text, 1, length, json->out);
    putc_unlocked('"', json->out);
}

// Writes what precedes a value, and returns where the value goes.
static FILE *begin_value(struct json *json, const char *key) {
    if (json->needs_comma)
        putc_unlocked(',', json->out);
    json->needs_comma = true;
    if (key) {
        write_text(json, key);
        putc_unlocked(':', json->out);
    }
    return json->out;
}

static void begin_container(struct json *json, const char *key, char bracket) {
    putc_unlocked(bracket, begin_value(json, key));
    json->needs_comma = false;
}

static void end_container(struct json *json, char bracket) {
    putc_unlocked(bracket, json->out);
    json->needs_comma = true;
}

void json_begin_object(struct json *json, const char *key) {
    begin_container(json, key, '{');
}

void json_end_object(struct json *json) {
    end_container(json, '}');
}

void json_begin_array(struct json *json, const char *key) {
    begin_container(json, key, '[');
}

void json_end_array(struct json *json) {
    end_container(json, ']');
}

void json_string(struct json *json, const char *key, const char *text) {
    if (!text)
        return json_null(json, key);
    begin_value(json, key);
    write_text(json, text);
}

void json_uint(struct json *json, const char *key, uint64_t value) {
    fprintf(begin_value(json, key), "%" PRIu64, value);
}

void json_int(struct json *json, const char *key, int64_t value) {
    fprintf(begin_value(json, key), "%" PRId64, value);
}

void json_double(struct json *json, const char *key, double value) {
    if (isfinite(value))
        fprintf(begin_value(json, key), "%.15g", value);
    else
        json_null(json, key);
}

void json_exact_double(struct json *json, const char *key, double value) {
    if (!isfinite(value))
        return json_null(json, key);
    char digits[32];
    sprintf(digits, "%.15g", value);
    if (strtod(digits, NULL) != value)
        sprintf(digits, "%.17g", value);
    fputs_unlocked(digits, begin_value(json, key));
}

void json_boolean(struct json *json, const char *key, bool value) {
    fputs_unlocked(value ? "true" : "false", begin_value(json, key));
}

void json_null(struct json *json, const char *key) {
    fputs_unlocked("null", begin_value(json, key));
}
