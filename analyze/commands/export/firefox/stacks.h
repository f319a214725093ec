// The tables that a profile's threads share: strings, functions, frames, and stacks made of spans
// with call stacks below them.
#ifndef ANALYZE_COMMANDS_EXPORT_FIREFOX_STACKS_H
#define ANALYZE_COMMANDS_EXPORT_FIREFOX_STACKS_H

#include "analyze/commands/export/functions.h"
#include "analyze/present/output/json.h"

// Set `labels`, which have lines; the rest starts as zero. A frame's index is its label's id.
struct shared_tables {
    struct labels *labels;
    struct string_table strings;
    ARRAY(struct stack_node) stacks; // an outermost one's parent is NO_ID
    ARRAY(uint32_t) path_stacks;     // by span path
    struct id_map stack_ids, site_stacks;
    ARRAY(uint32_t) frames; // scratch
};

// Each gives an index into the stack table, or NO_ID for the empty stack.
uint32_t shared_span_stack(struct shared_tables *shared, uint32_t path);
// `stack` and `frame` are the catalog's. A stack without frames gets one that says so.
uint32_t shared_site_stack(struct shared_tables *shared, uint32_t path, uint32_t stack);
uint32_t shared_caller_stack(struct shared_tables *shared, uint32_t path, uint32_t frame);
// One frame with a name of our own.
uint32_t shared_named_stack(struct shared_tables *shared, const char *name);

// After the last use of the functions above, and of `strings`.
void shared_tables_write(struct shared_tables *shared, struct json *json);
void shared_tables_release(struct shared_tables *shared);

#endif
