// The page around the report's data. Its sources, in web/, are part of the executable.
#ifndef ANALYZE_PRESENT_PAGE_PAGE_H
#define ANALYZE_PRESENT_PAGE_PAGE_H

#include <stdbool.h>
#include <stdio.h>

// One JSON value goes between these two, from json_open_for_html. A page that is served has none,
// and asks for its data.
void page_begin(FILE *out, bool is_served);
void page_end(FILE *out);

#endif
