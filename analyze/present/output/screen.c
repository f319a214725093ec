#include "analyze/present/output/screen.h"

#include "analyze/present/output/terminal.h"
#include "analyze/support/memory.h"

#include <stdbool.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define TO_TOP "\033[H"
#define ERASE_LINE "\033[K"
#define ERASE_REST "\033[J"
#define PLAIN_STYLE "\033[0m"

// 0 unless the output is a terminal that can be drawn on.
static size_t screen_rows(void) {
    const char *term = getenv("TERM");
    struct winsize window;
    bool is_dumb = term && strcmp(term, "dumb") == 0;
    return !is_dumb && ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 ? window.ws_row : 0;
}

void screen_draw(void (*print)(void *context), void *context) {
    size_t rows = screen_rows(), size = 0;
    if (!rows) {
        print(context);
        puts("\n----------------------------------------\n");
        return;
    }
    char *text = NULL;
    FILE *screen = stdout;
    if (!(stdout = open_memstream(&text, &size)))
        exit_out_of_memory();
    print(context);
    fclose(stdout);
    stdout = screen;
    // Line by line over the old text, which does not flicker. The last row is the cursor's.
    fputs(TO_TOP, stdout);
    for (char *rest = text, *line; --rows && (line = strsep(&rest, "\n")) && rest;)
        printf(ERASE_LINE "%s\n", line);
    fputs(PLAIN_STYLE ERASE_REST, stdout);
    free(text);
}

void screen_clear(void) {
    if (screen_rows())
        fputs(TO_TOP ERASE_REST, stdout);
}
