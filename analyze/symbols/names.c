#include "analyze/symbols/names.h"

#include "analyze/support/memory.h"
#include "analyze/support/text.h"
#include "analyze/symbols/cpp_demangler.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

// Keeps out the rest of libiberty, whose xcalloc and xstrdup clash with ours.
#define LIBIBERTY_H
#include <libiberty/demangle.h>

static bool is_word_char(char c) {
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

bool is_mangled(const char *symbol) {
    return starts_with(symbol, "_Z") || starts_with(symbol, "_R");
}

// Only known suffixes: Rust's older mangling has dots of its own.
static bool is_clone_suffix(const char *text) {
    static const char *const suffixes[] = {
        ".cold", ".part",   ".isra",        ".constprop", ".lto_priv", ".localalias",
        ".llvm", ".__uniq", ".specialized", ".argelim",   ".clone",    ".__part",
    };
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        if (!starts_with(text, suffixes[i]))
            continue;
        const char *rest = text + strlen(suffixes[i]);
        if (!*rest || (*rest == '.' && (isdigit((unsigned char)rest[1]) || rest[1] == 'c')))
            return true;
    }
    return false;
}

// No word is longer than its symbol, so a name that overflows this has passed MAX_SYMBOL_BYTES.
struct demangled {
    char text[2 * MAX_SYMBOL_BYTES];
    size_t length;
    jmp_buf when_full;
};

// A short symbol can stand for gigabytes of text, and a jump is the only way to stop the demangler.
static void append_piece(const char *piece, size_t length, void *context) {
    struct demangled *out = context;
    if (length > sizeof out->text - out->length)
        longjmp(out->when_full, 1);
    memcpy(out->text + out->length, piece, length);
    out->length += length;
}

static bool demangle(const char *symbol, struct demangled *out) {
    out->length = 0;
    if (setjmp(out->when_full))
        return true;
    // Rust first: its older mangling is also valid C++.
    if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append_piece, out))
        return true;
    // Its stack grows with the symbol's length, which the caller has bounded.
    out->length = starts_with(symbol, "_Z") ? cpp_demangle(symbol, out->text, sizeof out->text) : 0;
    return out->length != 0;
}

char *readable_name(const char *symbol) {
    size_t length = 0;
    for (const char *at = symbol; *at && length < MAX_SYMBOL_BYTES; at++, length++)
        if (length && (*at == '@' || (*at == '.' && at[-1] != '.' && is_clone_suffix(at))))
            break;
    char *name = xasprintf("%.*s", (int)length, symbol);
    struct demangled out;
    if (!is_mangled(name) || !demangle(name, &out))
        return name;
    free(name);
    if (out.length > MAX_SYMBOL_BYTES)
        return xasprintf("%.*s...", MAX_SYMBOL_BYTES - 3, out.text);
    return xasprintf("%.*s", (int)out.length, out.text);
}

char *readable_variable_name(const char *symbol) {
    char *name = readable_name(symbol);
    for (char *tag = name, *end; (tag = strstr(tag, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
    char *dot = strrchr(name, '.');
    if (dot && dot > name && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")])
        *dot = '\0';
    return name;
}

// The length of "operator<<" or the like at `at`, whose brackets open nothing; otherwise 0.
static size_t operator_length(const char *name, const char *at) {
    size_t length = strlen("operator");
    if (*at != 'o' || !starts_with(at, "operator") || (at > name && is_word_char(at[-1])))
        return 0;
    if (starts_with(at + length, "()"))
        return length + 2;
    if (at[length] != '<')
        return length + strspn(at + length, "->=&");
    if (starts_with(at + length, "<=>") || starts_with(at + length, "<<="))
        return length + 3;
    // In "operator<<int>()" the second '<' opens the template arguments.
    bool is_shift = at[length + 1] == '<' && strchr("(<[ ,>)", at[length + 2]);
    return length + (is_shift || at[length + 1] == '=' ? 2 : 1);
}

// The length of the " < " in "array<N < 2>" or the like at `at`; otherwise 0.
static size_t comparison_length(const char *at) {
    if (!starts_with(at, " <") && !starts_with(at, " >="))
        return 0;
    size_t length = 1 + strspn(at + 1, "<=>");
    return at[length] == ' ' ? length : 0;
}

// The end of the group that the '<' or '(' at `at` opens.
static const char *skip_group(const char *name, const char *at) {
    size_t angles = 0;
    size_t parentheses = 0;
    do {
        size_t length = *at == ' ' ? comparison_length(at) : operator_length(name, at);
        if (length) {
            at += length;
            continue;
        }
        if (*at == '(')
            parentheses++;
        else if (*at == ')' && parentheses)
            parentheses--;
        else if (*at == '<' && !parentheses)
            angles++;
        else if (*at == '>' && !parentheses && angles && at[-1] != '-')
            angles--;
        at++;
    } while (*at && (angles || parentheses));
    return at;
}

static const char *skip_qualifiers(const char *at) {
    static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        if (starts_with(at, qualifiers[i]))
            at += strlen(qualifiers[i]);
    return at;
}

// A name is a row of pieces: some bytes that its short form shows, then some that it hides.
struct piece {
    size_t shown_bytes;
    const char *end;
};

static struct piece piece_at(const char *name, const char *at) {
    size_t length = operator_length(name, at);
    if (length) {
        // Packed traces may hold GNU's spelling, "operator<< <char>".
        const char *next = at + length + starts_with(at + length, " <");
        if (*next == '(')
            return (struct piece){length, skip_qualifiers(skip_group(name, next))};
        return (struct piece){length, *next == '<' ? skip_group(name, next) : next};
    }
    // Brackets that follow no name are part of one: "(anonymous namespace)", "<T as Drop>".
    bool follows_name = at > name && !strchr(" <:.&(", at[-1]);
    if (*at == '(' && follows_name)
        return (struct piece){0, skip_qualifiers(skip_group(name, at))};
    if (*at == '<' && follows_name)
        return (struct piece){0, skip_group(name, at)};
    if (starts_with(at, "::<") && !starts_with(at, "::<impl "))
        return (struct piece){0, skip_group(name, at + 2)};
    if (starts_with(at, "[abi:")) {
        const char *bracket = strchrnul(at, ']');
        return (struct piece){0, bracket + (*bracket != '\0')};
    }
    return (struct piece){1, at + 1};
}

// Short names are what users' patterns and `diff` go by, so a lambda's is the same whether LLVM,
// the debug information or a packed trace named it: 'lambda' is {lambda#1}, 'lambda0' {lambda#2}.
// Returns the bytes that it took from `at`, or 0.
static size_t shorten_unnamed(const char *at, char **end) {
    static const char *const kinds[][2] = {{"'lambda", "lambda"}, {"'unnamed", "unnamed type"}};
    for (size_t i = 0; *at == '\'' && i < COUNT_OF(kinds); i++) {
        if (!starts_with(at, kinds[i][0]))
            continue;
        const char *number = at + strlen(kinds[i][0]);
        size_t digits = strspn(number, "0123456789");
        if (number[digits] != '\'')
            continue;
        size_t length = (size_t)(number - at) + digits + 1;
        *end += snprintf(*end, 2 * length, "{%s#%lu}", kinds[i][1],
                         digits ? strtoul(number, NULL, 10) + 2 : 1);
        return length;
    }
    return 0;
}

char *shortened_name(const char *name) {
    char *result = xcalloc(strlen(name) + 1, 2);
    char *end = result;
    for (const char *at = name; *at;) {
        size_t length = shorten_unnamed(at, &end);
        struct piece piece = length ? (struct piece){0, at + length} : piece_at(name, at);
        end = mempcpy(end, at, piece.shown_bytes);
        at = piece.end;
    }
    return result;
}

bool has_parameters(const char *name) {
    for (const char *at = name; *at;) {
        struct piece piece = piece_at(name, at);
        if (at + piece.shown_bytes < piece.end && at[piece.shown_bytes] == '(')
            return true;
        at = piece.end;
    }
    return false;
}

const char *find_in_name(const char *name, const char *text, size_t length,
                         int (*compare)(const char *, const char *, size_t)) {
    for (const char *at = name; *at;) {
        struct piece piece = piece_at(name, at);
        for (size_t i = 0; i < piece.shown_bytes; i++)
            if (compare(at + i, text, length) == 0)
                return at + i;
        at = piece.end;
    }
    return NULL;
}
