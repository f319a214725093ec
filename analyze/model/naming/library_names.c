#include "analyze/model/naming/library_names.h"

#include "analyze/support/pattern.h"
#include "analyze/symbols/names.h"

#include <ctype.h>
#include <regex.h>
#include <string.h>

// For a symbol that the demangler refused: its outermost namespace or crate comes first, after the
// letters that say how it is nested and qualified.
static bool is_library_symbol(const char *symbol) {
    static const char prefixes[] =
        "^_Z(GTt|Z)*(N[rVK]*[RO]?)?(S[tabsiod]|9__gnu_cxx|10__cxxabiv1)|"
        "^_R(N.|I|[MX](s[[:alnum:]]*_)?)*C(s[[:alnum:]]*_)?(3std|4core|5alloc|9hashbrown)";
    regex_t expression;
    if (regcomp(&expression, prefixes, REG_EXTENDED | REG_NOSUB) != 0)
        exit_out_of_memory();
    bool matches = regexec(&expression, symbol, 0, NULL, 0) == 0;
    regfree(&expression);
    return matches;
}

static bool is_in_standard_crate(const char *path) {
    static const char *const crates[] = {"^std::", "^core::", "^alloc::", "^hashbrown::"};
    return MATCHES_ANY(crates, path);
}

static bool names_another_crate(const char *text) {
    for (const char *word = text; *word; word++) {
        const char *end = word;
        while (isalnum((unsigned char)*end) || *end == '_' || (unsigned char)*end >= 0x80)
            end++;
        if (end == word)
            continue;
        if (*end == ':' && (word == text || word[-1] != ':') && !is_in_standard_crate(word))
            return true;
        word = end - 1;
    }
    return false;
}

// "<Type>::method" or "<Type as Trait>::method" does not say which crate implements it, but only
// the crate of the type or that of the trait may.
static bool is_standard_method(const char *short_name) {

    // Mostly methods that the library provides for every type, such as to_string and collect.
    static const char *const provided[] = {
        "^alloc::", "^core::iter::", "^core::ops::function::", "^<[_]>::"};
    const char *as = strstr(short_name, " as ");
    if (!names_another_crate(short_name))
        return true;
    if (!as) // Slices and pointers are the library's, whatever they hold.
        return strchr("[*", short_name[1]) || is_in_standard_crate(short_name + 1);
    const char *trait = as + strlen(" as ");
    return MATCHES_ANY(provided, trait) ||
           (is_in_standard_crate(short_name + 1) && is_in_standard_crate(trait));
}

bool is_standard_library_function(const struct function *function, const char *file) {
    static const char *const libraries[] = {
        "^std::",   "^__gnu_cxx::", "^__cxxabiv1::", "^_start$",
        "^__rust_", "^__rdl_",      "^__rustc::",    "virtual thunk to std::"};
    const char *name = function->short_name;
    if (is_mangled(name))
        return is_library_symbol(name);
    if (*name == '<')
        return is_standard_method(name);
    // A C++ program may have namespaces with the names of Rust's crates.
    bool may_be_rust = file ? pattern_matches(".rs$", file) : !has_parameters(function->name);
    return MATCHES_ANY(libraries, name) || (may_be_rust && is_in_standard_crate(name));
}
