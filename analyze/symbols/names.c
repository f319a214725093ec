#include "analyze/symbols/names.h"

#include "analyze/support/memory.h"

#include <ctype.h>
#include <setjmp.h>
#include <string.h>

// Keeps out the rest of libiberty, whose xcalloc and xstrdup clash with ours.
#define LIBIBERTY_H
#include <libiberty/demangle.h>

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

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

struct demangled {
    char text[MAX_SYMBOL_BYTES + 1];
    size_t length;
    jmp_buf when_full;
};

// A short symbol can stand for gigabytes of text, and a jump is the only way to stop the demangler.
static void append_piece(const char *piece, size_t length, void *context) {
    struct demangled *out = context;
    size_t room = MAX_SYMBOL_BYTES - out->length;
    memcpy(out->text + out->length, piece, length < room ? length : room);
    out->length += length < room ? length : room;
    if (length > room) {
        memset(out->text + MAX_SYMBOL_BYTES - 3, '.', 3);
        longjmp(out->when_full, 1);
    }
}

static bool demangle(const char *symbol, struct demangled *out) {
    enum { OPTIONS = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP };
    if (setjmp(out->when_full))
        return true;
    // Rust first: its older mangling is also valid C++.
    out->length = 0;
    if (rust_demangle_callback(symbol, OPTIONS, append_piece, out))
        return true;
    out->length = 0;
    // Its stack grows with the symbol's length, which the caller has bounded.
    return cplus_demangle_v3_callback(symbol, OPTIONS | DMGL_NO_RECURSE_LIMIT, append_piece, out);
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
    return xasprintf("%.*s", (int)out.length, out.text);
}

// The length of "operator<<" or the like at `at`, whose brackets open nothing; otherwise 0.
static size_t operator_length(const char *name, const char *at) {
    size_t length = strlen("operator");
    if (*at != 'o' || !starts_with(at, "operator") || (at > name && is_word_char(at[-1])))
        return 0;
    if (starts_with(at + length, "()"))
        return length + 2;
    // Only the names that end in '<' have a space before their template arguments.
    if (at[length] == '<')
        return length + strspn(at + length, "<=>");
    return length + strspn(at + length, "->=");
}

// The end of the group that the '<' or '(' at `at` opens.
static const char *skip_group(const char *name, const char *at) {
    size_t angles = 0;
    size_t parentheses = 0;
    do {
        size_t length = operator_length(name, at);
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

char *shortened_name(const char *name) {
    char *result = xcalloc(strlen(name) + 1, 1);
    size_t used = 0;
    for (const char *at = name; *at;) {
        size_t kept = operator_length(name, at);
        // Brackets that follow no name are part of one: "(anonymous namespace)", "<T as Drop>".
        bool follows_name = at > name && !strchr(" <:.&(", at[-1]);
        if (kept) {
            memcpy(result + used, at, kept);
            used += kept;
            at += kept + starts_with(at + kept, " <");
            if (*at == '<')
                at = skip_group(name, at);
        } else if (*at == '(' && follows_name) {
            at = skip_qualifiers(skip_group(name, at));
        } else if (*at == '<' && follows_name) {
            at = skip_group(name, at);
        } else if (starts_with(at, "::<") && !starts_with(at, "::<impl ")) {
            at = skip_group(name, at + 2);
        } else if (starts_with(at, "[abi:")) {
            at += strcspn(at, "]");
            at += *at != '\0';
        } else {
            result[used++] = *at++;
        }
    }
    return result;
}
