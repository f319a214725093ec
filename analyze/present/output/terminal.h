// Lines of text on standard output: the width to fit, colour, and escaping of all that is printed.
#ifndef ANALYZE_PRESENT_OUTPUT_TERMINAL_H
#define ANALYZE_PRESENT_OUTPUT_TERMINAL_H

#include <stddef.h>
#include <stdio.h>

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_ACCENT,
    STYLE_WARNING,
    STYLE_BAD,
    STYLE_GOOD
};

// COLUMNS, else the terminal's width, else 160.
size_t terminal_width(void);

// Escapes the whole result, a newline too: end the line with putchar. There is colour only on a
// terminal, and not with NO_COLOR. Returns the width printed.
__attribute__((format(printf, 2, 3))) size_t print_styled(enum style style, const char *format,
                                                          ...);
// Prints an escaped line, cut to the terminal's width.
__attribute__((format(printf, 2, 3))) void print_line(enum style style, const char *format, ...);
// Prints escaped text wrapped to the terminal's width, with further lines indented by two.
__attribute__((format(printf, 2, 3))) void print_paragraph(enum style style, const char *format,
                                                           ...);
// Prints an escaped line on standard error.
__attribute__((format(printf, 1, 2))) void print_to_stderr(const char *format, ...);
// Wraps text that is safe already, and ends the line. The cursor is at column `indent`, where
// further lines start too. '\n' starts a new line.
void print_wrapped(const char *text, size_t indent, size_t width);

#endif
