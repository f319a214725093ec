// A span path of the catalog, as text and as JSON.
#ifndef ANALYZE_VIEWS_SPAN_PATHS_H
#define ANALYZE_VIEWS_SPAN_PATHS_H

#include "analyze/print/json.h"
#include "analyze/replay/catalog.h"

// "request > parse", or "[no span]". Only the innermost names of a very deep path are kept. The
// caller frees it.
char *format_span_path(const struct catalog *catalog, uint32_t path);
// An array of all its names, outermost first.
void json_span_path(struct json *json, const char *key, const struct catalog *catalog,
                    uint32_t path);

#endif
