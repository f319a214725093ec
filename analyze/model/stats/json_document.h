// Reads a JSON object that holds one long array, in memory little more than its text's. json-c's
// trees take ten times that, so each element of the array becomes a tree of its own, in turn.
#ifndef ANALYZE_MODEL_STATS_JSON_DOCUMENT_H
#define ANALYZE_MODEL_STATS_JSON_DOCUMENT_H

#include "analyze/support/error.h"
#include "analyze/support/memory.h"

#include <json-c/json_object.h>
#include <stdio.h>

enum {
    MAX_DOCUMENT_BYTES = 512 << 20,
    MAX_JSON_NESTING = 32,
    MAX_TREE_VALUES = 2000000, // in one element, and outside the array
};

// Of a key that an object has twice, json-c would keep the last value without a word. So in our
// trees the later key has this before it.
#define REPEATED_KEY_PREFIX "\x7f\x7f"

struct json_element {
    size_t start;
    size_t end;
};

// All zero is empty.
struct json_document {
    struct json_object *root; // in which the long array is empty
    ARRAY(struct json_element) elements;
    ARRAY(size_t) repeated_keys; // where their text starts, in order
    ARRAY(char) text;
    const char *file_name;
    struct json_tokener *parser;
};

// Comments and a byte-order mark are allowed. Messages begin with `file_name`, which must outlive
// the document. Release the document either way.
bool json_document_read(struct json_document *document, FILE *in, const char *file_name,
                        const char *array_key, struct error *error);
// An object, which the caller frees with json_object_put. NULL if its text is broken.
struct json_object *json_document_element(struct json_document *document, size_t index,
                                          struct error *error);
// For a message: it counts from the start of the text.
size_t json_document_line(const struct json_document *document, size_t offset);
void json_document_release(struct json_document *document);

#endif
