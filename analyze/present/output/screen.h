// Text that replaces what was shown before. Where the output is no terminal, it follows it.
#ifndef ANALYZE_PRESENT_OUTPUT_SCREEN_H
#define ANALYZE_PRESENT_OUTPUT_SCREEN_H

// Shows as many lines of what `print` prints as the terminal has room for.
void screen_draw(void (*print)(void *context), void *context);
void screen_clear(void);

#endif
