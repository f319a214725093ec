// The one note, at the end of a view, on the modules whose functions it showed without names.
#ifndef ANALYZE_PRESENT_MISSING_NAMES_H
#define ANALYZE_PRESENT_MISSING_NAMES_H

#include "analyze/model/analysis.h"
#include "analyze/present/output/json.h"

// Set `analysis`.
struct missing_names {
    struct analysis *analysis;
    ARRAY(const struct module_identity *) modules;
    struct id_map listed;
};

// Call it for each function that is shown. It takes NULL, and ignores one that has a name.
void missing_names_add(struct missing_names *missing, const struct function *function);
// Each of these releases it. The first prints nothing if no name was missing.
void print_missing_names(struct missing_names *missing);
void json_missing_names(struct json *json, struct missing_names *missing); // "unnamed_modules"

#endif
