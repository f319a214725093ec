#include "preload/languages.h"

#include "collector/languages/known_code.h"
#include "collector/languages/perf_map.h"
#include "collector/stack/loaded_module.h"
#include "preload/launch/environment.h"
#include "preload/linking/next.h"

#include <stdarg.h>
#include <stdio.h>

static const void *find_symbol(const struct link_map *module, const char *name) {
    struct dynamic_table table;
    dynamic_table_read(module, &table);
    const Elf64_Sym *symbol = dynamic_find(&table, name, dynamic_hash(name), NULL);
    return symbol ? (const void *)(table.load_bias + symbol->st_value) : NULL;
}

// V8 takes an underscore for a dash.
static bool mentions(const char *text, const char *option) {
    for (; text && *text; text++) {
        size_t i = 0;
        while (option[i] && (text[i] == '_' ? '-' : text[i]) == option[i])
            i++;
        if (!option[i])
            return true;
    }
    return false;
}

static bool has_option(const char *option) {
    for (char **argument = environment_arguments(); *argument; argument++)
        if (mentions(*argument, option))
            return true;
    return mentions(environment_find("NODE_OPTIONS"), option);
}

void languages_start(void) {
    runtimes.find_symbol = find_symbol;
    perf_map_start(libc_symbol("clock_gettime"));
    if (first_symbol("PyUnstable_WritePerfMapEntry")) {
        runtimes.flags |= RUNTIME_PYTHON;
        runtimes.has_generated_code = true; // its map tells whether it has
    }
    const void *v8 = first_symbol("_ZN2v82V810GetVersionEv");
    if (!v8)
        return;
    runtimes.v8_code = module_range_of(v8);
    runtimes.flags |=
        RUNTIME_V8 | (has_option("--no-turbo-inlining") ? 0 : RUNTIME_INLINES) |
        (has_option("--no-maglev-inlining") ? 0 : RUNTIME_MAGLEV_INLINES) |
        (has_option("--interpreted-frames-native-stack") ? 0 : RUNTIME_V8_HIDES_INTERPRETED);
}

// V8 puts a function where a dropped one lay, with the very same return addresses, so no stack
// shows the change. Its call to print the map's line does, before the new code can run.
static NOINLINE void notice_map_line(const char *format, va_list arguments) {
    static const char *const formats[] = {"%lx %x %.*s\n", "%lx %zx %.*s\n", "0x%lx 0x%x %.*s\n",
                                          "0x%lx 0x%zx %.*s\n"};
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        if (strcmp(format, formats[i]) != 0)
            continue;
        va_list numbers;
        va_copy(numbers, arguments);
        uintptr_t start = va_arg(numbers, uintptr_t);
        size_t size_bytes =
            strchr(format, 'z') ? va_arg(numbers, size_t) : va_arg(numbers, unsigned);
        va_end(numbers);
        if (size_bytes <= MAX_GENERATED_BYTES)
            known_code_replace((struct address_range){start, size_bytes});
    }
}

EXPORT int vfprintf(FILE *restrict file, const char *restrict format, va_list arguments) {
    if (unlikely(range_holds(&runtimes.v8_code, (uintptr_t)__builtin_return_address(0))))
        notice_map_line(format, arguments);
    return NEXT(vfprintf)(file, format, arguments);
}

EXPORT int __vfprintf_chk(FILE *restrict file, int flag, const char *restrict format,
                          va_list arguments);

int __vfprintf_chk(FILE *restrict file, int flag, const char *restrict format, va_list arguments) {
    if (unlikely(range_holds(&runtimes.v8_code, (uintptr_t)__builtin_return_address(0))))
        notice_map_line(format, arguments);
    return NEXT(__vfprintf_chk)(file, flag, format, arguments);
}
