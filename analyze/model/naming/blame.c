#include "analyze/model/naming/blame.h"

#include "analyze/model/naming/library_names.h"
#include "analyze/symbols/function_pattern.h"

#include <ctype.h>
#include <string.h>

// Verdicts are kept, plus one so that zero means "not yet asked".
struct blame {
    struct analysis *analysis;
    struct user_pattern *skip_patterns;
    ARRAY(uint8_t) module_roles;
    ARRAY(uint8_t) function_roles;
    struct id_map file_roles; // by the address of the interned text
};

struct blame *blame_create(struct analysis *analysis, struct user_pattern *skip_patterns) {
    struct blame *blame = xcalloc(1, sizeof *blame);
    blame->analysis = analysis;
    blame->skip_patterns = skip_patterns;
    return blame;
}

void blame_destroy(struct blame *blame) {
    if (!blame)
        return;
    free(blame->module_roles.items);
    free(blame->function_roles.items);
    id_map_release(&blame->file_roles);
    free(blame);
}

static bool user_skips(const struct blame *blame, const char *text) {
    return user_patterns_match(blame->skip_patterns, text);
}

bool is_runtime_module(const char *path) {
    static const char *const runtimes[] = {
        "^ld-linux",    "^ld-2.",           "^libc.so",     "^libc-2.",     "^libm.so",
        "^libpthread",  "^libdl.so",        "^librt.so",    "^libgcc_s.",   "^libstdc++.so",
        "^libc++.so",   "^libc++abi.so",    "^libstd-*.so", "^libjemalloc", "^libtcmalloc",
        "^libmimalloc", "^libspantrace.so",
    };
    return MATCHES_ANY(runtimes, basename(path));
}

// "PyMem_RawRealloc" gives "_py_mem_raw_realloc_".
static char *as_words(const char *name) {
    char *words = xcalloc(strlen(name) + 2, 2);
    char *end = stpcpy(words, "_");
    for (const unsigned char *next = (const unsigned char *)name; *next; next++) {
        *end++ = (char)(isalpha(*next) ? tolower(*next) : '_');
        if (islower(next[0]) && isupper(next[1]))
            *end++ = '_';
    }
    *end = '_';
    return words;
}

bool is_allocator_wrapper(const char *short_name) {
    static const char *const wrappers[] = {"malloc_",   "calloc_",      "realloc_",
                                           "memalign_", "strdup_",      "strndup_",
                                           "alloc_$",   "^_allocate_$", "reallocarray_"};
    static const char *const others[] = {"_prealloc_", "_dealloc_"};
    static const char *const scopes[] = {"operator new", "Allocator*::", "allocator::"};
    const char *colon = strrchr(short_name, ':');
    char *words = as_words(colon ? colon + 1 : short_name);
    bool is_wrapper = MATCHES_ANY(wrappers, words) && !MATCHES_ANY(others, words);
    free(words);
    return is_wrapper || MATCHES_ANY(scopes, short_name);
}

static enum frame_role function_role(const struct blame *blame, const struct source_frame *source) {
    const struct function *function = source->function;
    if (is_standard_library_function(function, source->file) ||
        user_patterns_match_function(blame->skip_patterns, function))
        return FRAME_LIBRARY;
    return function->is_named && is_allocator_wrapper(function->short_name) ? FRAME_WRAPPER
                                                                            : FRAME_OWN;
}

static bool skips_file(struct blame *blame, const char *file) {
    static const char *const system_files[] = {"/usr/include/", "/include/c++/",
                                               "/lib/gcc/",     "/rustc/",
                                               "^/rust/deps/",  "/rustc-*/library/"};
    uint32_t role = id_map_find(&blame->file_roles, (uintptr_t)file);
    if (role == NO_ID) {
        role =
            MATCHES_ANY(system_files, file) || user_skips(blame, file) ? FRAME_LIBRARY : FRAME_OWN;
        id_map_set(&blame->file_roles, (uintptr_t)file, role);
    }
    return role == FRAME_LIBRARY;
}

bool blame_skips_module(struct blame *blame, uint32_t frame) {
    uint32_t module = blame->analysis->catalog->frames.items[frame].module;
    uint8_t *role = ARRAY_AT(&blame->module_roles, module);
    if (!*role) {
        const char *path = analysis_module_path(blame->analysis, frame);
        *role =
            1 + (is_runtime_module(path) || user_skips(blame, path) ? FRAME_LIBRARY : FRAME_OWN);
    }
    return *role - 1 == FRAME_LIBRARY;
}

enum frame_role blame_role(struct blame *blame, uint32_t frame, const struct source_frame *source) {
    if (blame_skips_module(blame, frame) || skips_file(blame, source->file))
        return FRAME_LIBRARY;
    uint8_t *role = ARRAY_AT(&blame->function_roles, source->function->id);
    if (!*role)
        *role = 1 + function_role(blame, source);
    return (enum frame_role)(*role - 1);
}

// An address without a name says little. A named caller is better, unless that would leave a
// stripped program for a library that called back into it.
static bool improves_on(const struct blame *blame, const struct blamed_frame *unnamed,
                        uint32_t frame) {
    const struct analysis *analysis = blame->analysis;
    const char *module =
        analysis_module_path(analysis, analysis->catalog->stacks.items[unnamed->stack].frame);
    return module == analysis_module_path(analysis, frame) || strstr(basename(module), ".so");
}

struct blamed_frame blame_stack(struct blame *blame, uint32_t stack) {
    struct analysis *analysis = blame->analysis;
    const struct stack_node *stacks = analysis->catalog->stacks.items;
    struct blamed_frame unnamed = {0};
    struct blamed_frame wrapper = {0};
    for (uint32_t at = stack; at > UNKNOWN_STACK; at = stacks[at].parent) {
        uint32_t frame = stacks[at].frame;
        if (blame_skips_module(blame, frame))
            continue;
        struct source_frames sources = analysis_frames(analysis, frame);
        for (uint32_t i = 0; i < sources.count; i++) {
            struct blamed_frame found = {sources.items[i], at, i, true};
            enum frame_role role = blame_role(blame, frame, &found.source);
            if (role == FRAME_WRAPPER)
                wrapper = found;
            else if (role == FRAME_OWN && found.source.function->is_named)
                return !unnamed.is_own || improves_on(blame, &unnamed, frame) ? found : unnamed;
            else if (role == FRAME_OWN && !unnamed.is_own)
                unnamed = found;
        }
    }
    if (unnamed.is_own || wrapper.is_own)
        return unnamed.is_own ? unnamed : wrapper;
    const struct function *innermost = analysis_function(analysis, stacks[stack].frame);
    return (struct blamed_frame){.source.function = innermost, .stack = stack};
}
