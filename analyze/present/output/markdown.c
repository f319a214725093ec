#include "analyze/present/output/markdown.h"

#include "analyze/support/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Renderers take no fence of more than 80 backticks, so a long run of them is written as escapes.
enum { LONGEST_FENCE = 16 };

static void print_fence(size_t length) {
    for (size_t i = 0; i < length; i++)
        putchar('`');
}

void print_markdown_code(const char *text, bool is_in_table) {
    char *escaped = text_escape(text);
    size_t fence = 1;
    for (const char *run = escaped; (run = strchr(run, '`')); run += strspn(run, "`"))
        fence = strspn(run, "`") >= fence ? strspn(run, "`") + 1 : fence;
    bool escapes_backticks = fence > LONGEST_FENCE;
    fence = escapes_backticks ? 1 : fence;
    const char *padding = fence > 1 || !*escaped ? " " : "";
    print_fence(fence);
    fputs(padding, stdout);
    for (const char *each = escaped; *each; each++)
        if (*each == '|' && is_in_table) // some renderers end the cell at "\\|"
            fputs(each > escaped && each[-1] == '\\' ? "\\x7c" : "\\|", stdout);
        else if (*each == '`' && escapes_backticks)
            fputs("\\x60", stdout);
        else
            putchar(*each);
    fputs(padding, stdout);
    print_fence(fence);
    free(escaped);
}
