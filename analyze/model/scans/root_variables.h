// The variables that point into the heap in any scan: those whose names a packed trace must carry.
#ifndef ANALYZE_MODEL_SCANS_ROOT_VARIABLES_H
#define ANALYZE_MODEL_SCANS_ROOT_VARIABLES_H

#include "analyze/model/analysis.h"

struct module_variables {
    ARRAY(struct variable) all;
    struct id_map starts;
};

// All zero but the analysis is empty.
struct root_variables {
    struct analysis *analysis;
    ARRAY(struct module_variables) modules; // by the catalog's id
};

struct model root_variables_model(struct root_variables *variables);
void root_variables_release(struct root_variables *variables);

#endif
