#include "analyze/support/text.h"

#include "analyze/support/memory.h"

#include <locale.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#define ELLIPSIS "…"
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

enum { DEEPEST_TEMPLATE_KEPT = 3, LEAST_STEM_WIDTH = 6 };

// Stricter than mbrtowc, which accepts code points that JSON readers refuse.
size_t utf8_decode(const char *text, uint32_t *code_point) {
    static const uint32_t least_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t value = bytes[0] & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < least_of_length[length] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
        return 0;
    *code_point = value;
    return length;
}

char *text_repair_utf8(const char *text) {
    uint32_t code_point;
    const char *next = text;
    for (size_t length; *next && (length = utf8_decode(next, &code_point));)
        next += length;
    if (!*next)
        return NULL;
    char *repaired = xcalloc(strlen(text) + 1, strlen(REPLACEMENT_CHARACTER));
    for (char *end = repaired; *text;) {
        size_t length = utf8_decode(text, &code_point);
        end = length ? mempcpy(end, text, length) : stpcpy(end, REPLACEMENT_CHARACTER);
        text += length ? length : 1;
    }
    return repaired;
}

// C1 controls, line separators and changes of writing direction.
static bool is_wide_control(uint32_t code_point) {
    return (code_point >= 0x80 && code_point < 0xa0) ||
           (code_point >= 0x2028 && code_point <= 0x202e) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

char *text_escape(const char *text) {
    char *escaped = xcalloc(strlen(text) + 1, strlen("\\xNN"));
    char *end = escaped;
    while (*text) {
        uint32_t code_point;
        size_t length = utf8_decode(text, &code_point);
        if (*text == '\n' || *text == '\t')
            end = stpcpy(end, *text == '\n' ? "\\n" : "\\t");
        else if (!length || code_point < ' ' || code_point == 0x7f)
            end += sprintf(end, "\\x%02x", (unsigned char)*text);
        else if (is_wide_control(code_point))
            end += sprintf(end, "\\u%04x", code_point);
        else
            end = mempcpy(end, text, length);
        text += length ? length : 1;
    }
    return xreallocarray(escaped, end - escaped + 1, 1);
}

char *text_quote_for_shell(const char *text) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "%+,-./:=@_";
    if (*text && !text[strspn(text, plain)])
        return xstrdup(text);
    char *quoted = xcalloc(strlen(text) + 1, strlen("'\\''"));
    char *end = stpcpy(quoted, "'");
    for (; *text; text++)
        end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
    *end = '\'';
    return quoted;
}

// The width of the character at `*text`, which it steps over.
static size_t next_width(const char **text) {
    static bool has_locale;
    uint32_t code_point;
    size_t length = utf8_decode(*text, &code_point);
    *text += length ? length : 1;
    if (length <= 1)
        return 1;
    if (!has_locale) {
        setlocale(LC_CTYPE, "C.UTF-8");
        has_locale = true;
    }
    int width = wcwidth((wchar_t)code_point);
    return width < 0 ? 1 : width;
}

size_t text_width(const char *text) {
    size_t width = 0;
    while (*text)
        width += next_width(&text);
    return width;
}

size_t text_prefix_bytes(const char *text, size_t width) {
    const char *end = text;
    size_t used = 0;
    for (const char *next = text; *next && (used += next_width(&next)) <= width;)
        end = next;
    return end - text;
}

static char *cut(const char *text, size_t width, size_t tail_width) {
    size_t remaining = text_width(text);
    if (remaining <= width)
        return xstrdup(text);
    if (!width)
        return xstrdup("");
    const char *tail = text;
    while (remaining > tail_width)
        remaining -= next_width(&tail);
    int head_bytes = (int)text_prefix_bytes(text, width - 1 - remaining);
    return xasprintf("%.*s" ELLIPSIS "%s", head_bytes, text, tail);
}

char *text_shorten(const char *text, size_t width) {
    return cut(text, width, 0);
}

// The length of a piece whose brackets are part of a name, or 0.
static size_t literal_length(const char *text) {
    static const char anonymous[] = "(anonymous namespace)";
    if (starts_with(text, anonymous))
        return strlen(anonymous);
    if (starts_with(text, "operator"))
        return strlen("operator") + strspn(text + strlen("operator"), "<>=-");
    return strncmp(text, "->", 2) == 0 ? 2 : 0;
}

// Replaces the contents of brackets nested deeper than `kept` by an ellipsis. Frees `name`.
static char *collapse(char *name, const char brackets[2], size_t kept) {
    char *result = xcalloc(strlen(name) + 1, 1 + strlen(ELLIPSIS));
    char *end = result;
    size_t depth = 0;
    for (const char *next = name; *next;) {
        size_t literal = literal_length(next);
        bool opens = !literal && *next == brackets[0];
        if (!literal && *next == brackets[1] && depth)
            depth--;
        size_t length = literal ? literal : 1;
        if (depth <= kept)
            end = mempcpy(end, next, length);
        if (opens && depth++ == kept && next[1] != brackets[1])
            end = stpcpy(end, ELLIPSIS);
        next += length;
    }
    free(depth ? result : name);
    return depth ? name : result; // brackets that do not pair are no parameters
}

// Where the scope or the span after the first one starts, or NULL.
static const char *next_scope(const char *name) {
    for (; *name; name++)
        if (strncmp(name, "::", 2) == 0 || strncmp(name, " > ", 3) == 0)
            return name + (*name == ':' ? 2 : 3);
    return NULL;
}

// "f::{lambda#1}::operator()" is one word: only the f says where it is.
static bool is_last_word(const char *name) {
    const char *next = next_scope(name);
    return !next || starts_with(next, "{lambda");
}

// Cuts the end of the text before `kept`. NULL if too little of it would be left to recognize.
static char *cut_before(const char *text, const char *kept, size_t width) {
    if (text_width(kept) + LEAST_STEM_WIDTH >= width)
        return NULL;
    int stem_bytes = (int)text_prefix_bytes(text, width - 1 - text_width(kept));
    return xasprintf("%.*s" ELLIPSIS "%s", stem_bytes, text, kept);
}

// A word that is too long by itself. An offset is all that tells a module's functions apart.
static char *shorten_word(const char *word, size_t width) {
    const char *offset = strstr(word, "+0x");
    char *shorter = offset ? cut_before(word, offset, width) : NULL;
    return shorter ? shorter : cut(word, width, next_scope(word) ? 0 : width / 2);
}

// "app::Parser::run" becomes "…Parser::run", then "Pars…::run", then "…run".
static char *drop_scopes(const char *name, size_t width) {
    const char *rest = name;
    size_t rest_width = text_width(name);
    while (rest_width > width && !is_last_word(rest)) {
        const char *scope = rest, *next = next_scope(rest);
        char *shorter =
            is_last_word(next) && next[-1] == ':' ? cut_before(scope, next - 2, width) : NULL;
        if (shorter)
            return shorter;
        while (rest < next)
            rest_width -= next_width(&rest);
    }
    if (rest_width > width)
        return shorten_word(rest, width);
    bool is_marked = rest != name && rest_width < width;
    return xasprintf("%s%s", is_marked ? ELLIPSIS : "", rest);
}

char *text_shorten_name(const char *name, size_t width) {
    char *shorter = xstrdup(name);
    if (text_width(shorter) > width)
        shorter = collapse(shorter, "()", 0);
    for (size_t kept = DEEPEST_TEMPLATE_KEPT + 1; kept-- > 0 && text_width(shorter) > width;)
        shorter = collapse(shorter, "<>", kept);
    char *result = drop_scopes(shorter, width);
    free(shorter);
    return result;
}
