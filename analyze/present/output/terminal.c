#include "analyze/present/output/terminal.h"

#include "analyze/present/output/progress.h"
#include "analyze/support/memory.h"
#include "analyze/support/text.h"
#include "analyze/support/units.h"

#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { PIPED_WIDTH = 160, MIN_WIDTH = 20, MAX_WIDTH = 100000, PARAGRAPH_INDENT = 2 };

size_t terminal_width(void) {
    const char *columns = getenv("COLUMNS");
    uint64_t width;
    struct winsize window;
    if (!columns || !parse_count(columns, &width) || !width)
        width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col
                                                                                : PIPED_WIDTH;
    return width < MIN_WIDTH ? MIN_WIDTH : width > MAX_WIDTH ? MAX_WIDTH : width;
}

static bool uses_colour(void) {
    static enum { UNKNOWN, NO, YES } answer;
    if (answer == UNKNOWN) {
        const char *no_color = getenv("NO_COLOR");
        const char *term = getenv("TERM");
        bool refused = (no_color && *no_color) || (term && strcmp(term, "dumb") == 0);
        answer = !refused && isatty(STDOUT_FILENO) ? YES : NO;
    }
    return answer == YES;
}

static void begin_style(enum style style) {
    static const char *const codes[] = {
        [STYLE_BOLD] = "1",     [STYLE_DIM] = "2",    [STYLE_ACCENT] = "36",
        [STYLE_WARNING] = "33", [STYLE_BAD] = "1;31", [STYLE_GOOD] = "32",
    };
    progress_end();
    if (style != STYLE_PLAIN && uses_colour())
        printf("\033[%sm", codes[style]);
}

static void end_style(enum style style) {
    if (style != STYLE_PLAIN && uses_colour())
        fputs("\033[0m", stdout);
}

__attribute__((format(printf, 1, 0))) static char *format_escaped(const char *format,
                                                                  va_list arguments) {
    char *raw = xvasprintf(format, arguments);
    char *escaped = text_escape(raw);
    free(raw);
    return escaped;
}

size_t print_styled(enum style style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_escaped(format, arguments);
    va_end(arguments);
    begin_style(style);
    fputs(text, stdout);
    end_style(style);
    size_t width = text_width(text);
    free(text);
    return width;
}

void print_to_stderr(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_escaped(format, arguments);
    va_end(arguments);
    progress_end();
    fprintf(stderr, "%s\n", text);
    free(text);
}

void print_line(enum style style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_escaped(format, arguments);
    va_end(arguments);
    char *fitted = text_shorten(text, terminal_width());
    print_styled(style, "%s", fitted);
    putchar('\n');
    free(fitted);
    free(text);
}

static void wrap(const char *text, size_t column, size_t indent, size_t width) {
    for (;; column = indent) {
        size_t line = strcspn(text, "\n");
        size_t length = text_prefix_bytes(text, width > column + 2 ? width - column : 2);
        if (length >= line) {
            length = line;
        } else {
            const char *space = memrchr(text, ' ', length + 1);
            length = space && space > text ? (size_t)(space - text) : length;
        }
        fwrite(text, 1, length, stdout);
        text += length + (text[length] == ' ' || text[length] == '\n');
        if (!*text)
            return;
        printf("\n%*s", (int)indent, "");
    }
}

void print_paragraph(enum style style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_escaped(format, arguments);
    va_end(arguments);
    begin_style(style);
    wrap(text, 0, PARAGRAPH_INDENT, terminal_width());
    end_style(style);
    putchar('\n');
    free(text);
}

void print_wrapped(const char *text, size_t indent, size_t width) {
    wrap(text, indent, indent, width);
    putchar('\n');
}
