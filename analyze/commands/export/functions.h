// Numbers the functions that labels with lines belong to. Viewers give a function one file, so
// a name with lines in two files is two functions.
#ifndef ANALYZE_COMMANDS_EXPORT_FUNCTIONS_H
#define ANALYZE_COMMANDS_EXPORT_FUNCTIONS_H

#include "analyze/model/naming/labels.h"

// All zero is an empty table.
struct function_table {
    ARRAY(uint32_t) labels; // by function: one of its labels
    struct id_map file_ids, ids;
};

// Counted from 0, in order of first use.
uint32_t function_of_label(struct function_table *table, const struct labels *labels,
                           uint32_t label);
void function_table_release(struct function_table *table);

#endif
