#include "analyze/read/code_names.h"

#include "analyze/support/text.h"
#include "collector/format/container.h"
#include "collector/format/languages.h"

#include <ctype.h>
#include <stdio.h>

// The parsers cut their text up in place.

// Ends the text at `separator`, which may be NULL, and returns what followed.
static char *split_at(char *separator) {
    if (!separator)
        return NULL;
    *separator = '\0';
    return separator + 1;
}

// "py::Model.fit:/srv/model.py"
static bool parse_python(char *text, struct code_name *name) {
    char *function = after_prefix(text, "py::");
    if (function)
        *name = (struct code_name){function, split_at(strchr(function, ':')), .kind = CODE_PYTHON};
    return function;
}

// Takes ":12" from the end. 0 if there is none.
static uint32_t cut_number(char *text) {
    char *colon = strrchr(text, ':'), *end = NULL;
    unsigned long number =
        colon && isdigit((unsigned char)colon[1]) ? strtoul(colon + 1, &end, 10) : 0;
    if (!end || *end || number > UINT32_MAX)
        return 0;
    *colon = '\0';
    return (uint32_t)number;
}

// "JS:*get size /srv/app.js:12:3", where both the name and the path may have spaces.
static bool parse_javascript(char *text, struct code_name *name) {
    static const char *const tags[] = {
        "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Eval:", "Script:"};
    static const char *const path_starts[] = {" /", " file://", " node:"};
    char *function = NULL, *space = NULL;
    for (size_t i = 0; i < COUNT_OF(tags) && !function; i++)
        function = after_prefix(text, tags[i]);
    if (!function)
        return false;
    *name = (struct code_name){.kind = CODE_JAVASCRIPT,
                               .inliners = *function == '*'   ? RUNTIME_INLINES
                                           : *function == '+' ? RUNTIME_MAGLEV_INLINES
                                                              : 0};
    function += strspn(function, "~^+*'"); // which compiler made it
    for (size_t i = 0; i < COUNT_OF(path_starts); i++) {
        char *start = strstr(function, path_starts[i]);
        space = start && (!space || start < space) ? start : space;
    }
    char *file = split_at(space ?: strrchr(function, ' '));
    if (file) {
        uint32_t last = cut_number(file);
        name->line = cut_number(file) ?: last;
        name->file = after_prefix(file, "file://") ?: file;
    }
    name->function = *function ? function : "(anonymous)";
    return true;
}

// A lambda's class has its address in its name, which differs from run to run.
static void tidy_java_name(char *name) {
    for (char *at = name; *at; at++) {
        if (strchr("+/.", *at) && after_prefix(at + 1, "0x")) {
            char *end = at + 3 + strspn(at + 3, "0123456789abcdef");
            memmove(at, end, strlen(end) + 1);
            if (!*at)
                return;
        }
        *at = *at == '/' ? '.' : *at;
    }
}

// The recorder's "java::a/List.add:List.java", with a "~" before an interpreted method; or a perf
// map's "void a.List.add(int)".
static bool parse_java(char *text, uint32_t runtime, struct code_name *name) {
    char *function = after_prefix(text, "java::");
    bool is_interpreted = function && *function == '~';
    function = is_interpreted ? function + 1 : function;
    char *file = function ? split_at(strchr(function, ':')) : NULL;
    char *space = strchr(text, ' '), *bracket = strchr(text, '(');
    if (!function && runtime & RUNTIME_JVM && space && bracket > space &&
        memchr(space, '.', (size_t)(bracket - space))) {
        *bracket = '\0';
        function = space + 1;
    }
    if (!function)
        return false;
    tidy_java_name(function);
    *name = (struct code_name){function, file, .kind = CODE_JAVA,
                               .inliners = is_interpreted ? 0 : RUNTIME_INLINES};
    return true;
}

uint32_t code_name_intern(struct code_names *names, const char *bytes, size_t length,
                          uint32_t runtime) {
    char text[MAX_NAME_BYTES + 1];
    snprintf(text, sizeof text, "%.*s", (int)(length < sizeof text ? length : sizeof text), bytes);
    struct code_name name = {text,
                             .kind = runtime & (RUNTIME_V8 | RUNTIME_JVM) ? CODE_STUB : CODE_OTHER};
    if (!parse_python(text, &name) && !parse_javascript(text, &name))
        parse_java(text, runtime, &name);
    if (!*name.function)
        return NO_ID;

    // The key is | function, NUL | file, NUL | line, kind |, and the name points into it.
    const char *file = name.file ?: "";
    uint32_t numbers[] = {name.line, name.kind};
    char key[2 * sizeof text + sizeof numbers];
    char *end = mempcpy(stpcpy(stpcpy(key, name.function) + 1, file) + 1, numbers, sizeof numbers);
    uint32_t id = string_intern_bytes(&names->keys, key, (size_t)(end - key));
    if (id == names->all.count) {
        name.function = string_text(&names->keys, id);
        name.file = *file ? name.function + strlen(name.function) + 1 : NULL;
        ARRAY_PUSH(&names->all, name);
    }
    names->all.items[id].inliners |= name.inliners;
    return id;
}

void code_names_release(struct code_names *names) {
    ARRAY_RELEASE(&names->all);
    string_table_release(&names->keys);
}
