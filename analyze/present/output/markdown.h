// Text from a trace or from the user in GitHub's Markdown.
#ifndef ANALYZE_PRESENT_OUTPUT_MARKDOWN_H
#define ANALYZE_PRESENT_OUTPUT_MARKDOWN_H

#include <stdbool.h>

// Prints any bytes as a code span, in which nothing is a link, a mention, HTML or an emoji.
void print_markdown_code(const char *text, bool is_in_table);

#endif
