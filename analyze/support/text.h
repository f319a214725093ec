// Text from a trace is any bytes. These functions make it safe to print and make it fit. Output is
// UTF-8, and a width counts a terminal's columns. The caller frees every `char *` result.
#ifndef ANALYZE_SUPPORT_TEXT_H
#define ANALYZE_SUPPORT_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// The rest of the text, which is not a copy. NULL if it has another start, or if either is NULL.
static inline char *after_prefix(const char *text, const char *prefix) {
    return text && prefix && starts_with(text, prefix) ? (char *)text + strlen(prefix) : NULL;
}

// The length of the well-formed UTF-8 character at the start of `text`, or 0 if there is none.
size_t utf8_decode(const char *text, uint32_t *code_point);
// For files that must be UTF-8: each invalid byte becomes U+FFFD. NULL if `text` is valid already.
char *text_repair_utf8(const char *text);

// For a terminal: control characters and invalid bytes become \n, \t, \xNN or \uNNNN. Escaping
// twice changes nothing more.
char *text_escape(const char *text);
// As one word of a shell command that the user can paste.
char *text_quote_for_shell(const char *text);

// The rest takes escaped text.
size_t text_width(const char *text);
// How many of its first bytes fit in `width`.
size_t text_prefix_bytes(const char *text, size_t width);
// Cuts the end, leaving "…".
char *text_shorten(const char *text, size_t width);
// For a function, span or path. Gives up, in turn and only as needed: parameters, template
// arguments from the innermost out, namespaces or outer spans, the end of the class's name, and
// last the middle of its last word.
char *text_shorten_name(const char *name, size_t width);

#endif
