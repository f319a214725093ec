// Span paths of the catalog as names. The caller frees each result.
#ifndef ANALYZE_MODEL_NAMING_SPAN_PATHS_H
#define ANALYZE_MODEL_NAMING_SPAN_PATHS_H

#include "analyze/replay/catalog.h"

// Outermost first, ended by NULL.
const char **span_path_names(const struct catalog *catalog, uint32_t path);
// "request > parse"; "" for the root.
char *span_path_text(const struct catalog *catalog, uint32_t path);

#endif
