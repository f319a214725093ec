#include "analyze/model/leaks/runtime_blocks.h"

#include "analyze/model/naming/blame.h"
#include "analyze/support/pattern.h"

#include <string.h>

enum frame_kind {
    KIND_UNKNOWN,
    KIND_PROGRAM,
    KIND_PASSES_ON,
    KIND_MAKES_HANDLE, // passes on what it allocates itself, and keeps what its callees do
    KIND_KEEPS,
    KIND_KEEPS_FOR_PROGRAM
};

// Exported names, as the C library's symbol table is seldom installed.
static const char *const keepers[] = {
    "^_IO_*doalloc", "^setlocale$", "^_nl_",     "^__gconv",       "gettext$",
    "textdomain",    "^tzset$",     "^__tz",     "localtime",      "gmtime",
    "mktime$",       "^ctime",      "^strftime", "^__nss_",        "^getpw",
    "^getgr",        "^gethostby",  "^__res_",   "^dlopen",        "^dlerror",
    "^dlsym",        "^_dl_",       "^strerror", "^std::ios_base", "^__cxa_get_globals",
};
static const char *const keepers_for_program[] = {"^pthread_create", "atexit", "^setenv$",
                                                  "^putenv$", "^pthread_setspecific"};

static enum frame_kind frame_kind(struct analysis *analysis, uint32_t frame) {
    const char *module = analysis_module_path(analysis, frame);
    if (!is_runtime_module(module))
        return KIND_PROGRAM;
    const char *name = analysis_function(analysis, frame)->short_name;
    if (strcmp(name, "__gconv_open") == 0) // for iconv_open
        return KIND_MAKES_HANDLE;
    for (size_t i = 0; i < COUNT_OF(keepers_for_program); i++)
        if (pattern_matches(keepers_for_program[i], name))
            return KIND_KEEPS_FOR_PROGRAM;
    for (size_t i = 0; i < COUNT_OF(keepers); i++)
        if (pattern_matches(keepers[i], name))
            return KIND_KEEPS;
    return pattern_matches("^ld-", basename(module)) ? KIND_KEEPS : KIND_PASSES_ON;
}

enum block_owner stack_owner(struct owner_cache *cache, uint32_t stack) {
    const struct stack_node *stacks = cache->analysis->catalog->stacks.items;
    enum block_owner owner = OWNER_PROGRAM;
    for (uint32_t at = stack; at > UNKNOWN_STACK; at = stacks[at].parent) {
        uint8_t *kind = ARRAY_AT(&cache->frames, stacks[at].frame);
        if (*kind == KIND_UNKNOWN)
            *kind = frame_kind(cache->analysis, stacks[at].frame);
        if (*kind == KIND_PROGRAM)
            break;
        if (*kind == KIND_KEEPS_FOR_PROGRAM)
            return OWNER_RUNTIME_FOR_PROGRAM;
        if (*kind == KIND_KEEPS || (*kind == KIND_MAKES_HANDLE && at != stack))
            owner = OWNER_RUNTIME;
    }
    return owner;
}
