// Reads a JSON object that holds one long array, in memory little more than its text's. yajl's
// trees take ten times that, so each element of the array becomes a tree of its own, in turn.
#ifndef ANALYZE_STATS_JSON_DOCUMENT_H
#define ANALYZE_STATS_JSON_DOCUMENT_H

#include "analyze/support/error.h"
#include "analyze/support/memory.h"

#include <stdio.h>
#include <yajl/yajl_tree.h>

enum {
    MAX_DOCUMENT_BYTES = 512 << 20,
    MAX_JSON_NESTING = 32,
    MAX_TREE_VALUES = 2000000, // in one element, and outside the array
};

struct json_element {
    size_t start;
    size_t end;
    size_t line;
};

// All zero is empty.
struct json_document {
    yajl_val root; // in which the long array is empty
    ARRAY(struct json_element) elements;
    ARRAY(char) text;
};

// Comments and a byte-order mark are allowed. Messages begin with `file_name`. Release the
// document either way.
bool json_document_read(struct json_document *document, FILE *in, const char *file_name,
                        const char *array_key, struct error *error);
// An object, which the caller frees with yajl_tree_free.
yajl_val json_document_element(struct json_document *document, size_t index);
void json_document_release(struct json_document *document);

#endif
