// The page around the report's data. Its sources, in page/, are part of the executable.
#ifndef ANALYZE_COMMANDS_REPORT_PAGE_H
#define ANALYZE_COMMANDS_REPORT_PAGE_H

#include <stdio.h>

// One JSON value goes between these two, from json_open_for_html.
void page_begin(FILE *out);
void page_end(FILE *out);

#endif
