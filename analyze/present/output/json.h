// Streams JSON, with json-c to escape strings. Any bytes give a valid string (an invalid one
// becomes U+FFFD), and 64-bit integers are exact. `key` is the member's name inside an object, and
// NULL elsewhere. Write errors stay in the FILE, for whoever closes it.
#ifndef ANALYZE_PRESENT_OUTPUT_JSON_H
#define ANALYZE_PRESENT_OUTPUT_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json;

struct json *json_open(FILE *out);
// The same, and '<' is escaped, so the result can stand inside a <script> element.
struct json *json_open_for_html(FILE *out);
// Ends the line and releases the writer. The FILE stays open.
void json_close(struct json *json);

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

void json_string(struct json *json, const char *key, const char *text); // NULL gives null
void json_uint(struct json *json, const char *key, uint64_t value);
void json_int(struct json *json, const char *key, int64_t value);
void json_double(struct json *json, const char *key, double value); // null unless finite
// With as many digits as it takes to read back the same double.
void json_exact_double(struct json *json, const char *key, double value);
void json_boolean(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);

// An array, whose elements the `call` writes for each `i` below `count`.
#define JSON_ARRAY(json, key, count, call)                                                         \
    do {                                                                                           \
        json_begin_array(json, key);                                                               \
        for (size_t i = 0; i < (count); i++)                                                       \
            (call);                                                                                \
        json_end_array(json);                                                                      \
    } while (0)

#endif
