#include "analyze/model/naming/blame.h"

#include "analyze/model/naming/languages.h"
#include "analyze/model/naming/library_names.h"
#include "analyze/model/naming/wrappers.h"
#include "analyze/symbols/function_pattern.h"

#include <sys/param.h>

// A host that allocates within this many calls from a plug-in does so on the plug-in's behalf.
enum { HOST_SERVICE_FRAMES = 4 };

// What one of a frame's module, file and function says about it.
struct clue {
    bool is_known;
    bool is_claimed; // by --own
    bool is_wrapper;
    uint8_t origin; // the highest that the frame can have
};

struct blame {
    struct analysis *analysis;
    struct user_pattern *skip_patterns, *own_patterns;
    struct wrappers *wrappers;
    struct string_table program_names;
    size_t named_process_count;
    bool has_perf_map;
    ARRAY(struct clue) modules, functions, files;
    ARRAY(struct clue) code_names;  // by id
    struct id_map file_indexes;     // by the address of the interned text
    ARRAY(uint8_t) highest_origins; // among each stack's modules
    ARRAY(uint8_t) is_in_no_pool;   // by stack: as far as it is known
    struct id_map groups;
};

struct blame *blame_create(struct analysis *analysis, struct user_pattern *skip_patterns,
                           struct user_pattern *own_patterns) {
    struct blame *blame = xcalloc(1, sizeof *blame);
    blame->analysis = analysis;
    blame->skip_patterns = skip_patterns;
    blame->own_patterns = own_patterns;
    blame->wrappers = wrappers_create(analysis);
    for (size_t i = 0; i < analysis->trace->code->processes.count; i++)
        blame->has_perf_map |= analysis->trace->code->processes.items[i].has_names;
    return blame;
}

void blame_destroy(struct blame *blame) {
    if (!blame)
        return;
    wrappers_destroy(blame->wrappers);
    string_table_release(&blame->program_names);
    free(blame->modules.items);
    free(blame->functions.items);
    free(blame->files.items);
    free(blame->code_names.items);
    free(blame->is_in_no_pool.items);
    free(blame->highest_origins.items);
    id_map_release(&blame->file_indexes);
    id_map_release(&blame->groups);
    free(blame);
}

static struct clue path_clue(const struct blame *blame, const char *path, enum origin origin) {
    bool is_skipped = origin == ORIGIN_RUNTIME || user_patterns_match(blame->skip_patterns, path);
    return (struct clue){.is_known = true,
                         .is_claimed =
                             !is_skipped && user_patterns_match(blame->own_patterns, path),
                         .origin = is_skipped ? ORIGIN_RUNTIME : origin};
}

static struct clue code_clue(struct blame *blame, const struct code_name *name) {
    struct clue *clue =
        ARRAY_AT(&blame->code_names, name - blame->analysis->trace->code->names.all.items);
    if (clue->is_known)
        return *clue;
    *clue = path_clue(blame, name->file, code_origin(name));
    struct clue function = path_clue(blame, name->function, clue->origin);
    if (function.origin != ORIGIN_RUNTIME && (clue->is_claimed || function.is_claimed))
        function.origin = ORIGIN_USER;
    return *clue = function;
}

// A followed trace gains programs.
static struct string_table *program_names(struct blame *blame) {
    const struct trace *trace = blame->analysis->trace;
    if (blame->named_process_count != trace->processes.count)
        gather_program_names(trace, &blame->program_names);
    blame->named_process_count = trace->processes.count;
    return &blame->program_names;
}

// Generated code that has a name counts as a module of its own.
static struct clue module_clue(struct blame *blame, uint32_t frame) {
    const struct code_name *name = analysis_code_name(blame->analysis, frame);
    if (name)
        return code_clue(blame, name);
    uint32_t module = blame->analysis->catalog->frames.items[frame].module;
    struct clue *clue = ARRAY_AT(&blame->modules, module);
    if (!clue->is_known) {
        const char *path = analysis_module_path(blame->analysis, frame);
        *clue = path_clue(blame, path,
                          module == UNKNOWN_MODULE ? ORIGIN_LIBRARY // code that a JIT made
                                                   : module_origin(program_names(blame), path));
    }
    return *clue;
}

static uint32_t file_index(struct blame *blame, const char *file) {
    return id_map_intern(&blame->file_indexes, (uintptr_t)file, blame->file_indexes.count);
}

static struct clue file_clue(struct blame *blame, const char *file) {
    uint32_t index = file_index(blame, file);
    struct clue *clue = ARRAY_AT(&blame->files, index);
    if (!clue->is_known)
        *clue = path_clue(blame, file, source_file_origin(file));
    return *clue;
}

static struct clue function_clue(struct blame *blame, const struct source_frame *source) {
    // A library that stands in for the allocator is on every stack, and at fault in none.
    static const char *const stand_ins[] = {"^malloc$",         "^calloc$",        "^realloc$",
                                            "^posix_memalign$", "^aligned_alloc$", "^operator new"};
    const struct function *function = source->function;
    struct clue *clue = ARRAY_AT(&blame->functions, function->id);
    if (clue->is_known)
        return *clue;
    if (is_standard_library_function(function, source->file) ||
        is_go_library_function(function->name, source->file) ||
        (blame->has_perf_map && is_interpreter_glue(function->short_name)) ||
        user_patterns_match_function(blame->skip_patterns, function))
        return *clue = (struct clue){.is_known = true, .origin = ORIGIN_RUNTIME};
    return *clue = (struct clue){
               .is_known = true,
               .is_claimed = user_patterns_match_function(blame->own_patterns, function),
               .is_wrapper = function->is_named && (is_allocator_wrapper(function->short_name) ||
                                                    is_cgo_wrapper(function->name)),
               .origin =
                   MATCHES_ANY(stand_ins, function->short_name) ? ORIGIN_LIBRARY : ORIGIN_USER};
}

// All three clues together.
static struct clue frame_clue(struct blame *blame, uint32_t frame,
                              const struct source_frame *source) {
    struct clue module = module_clue(blame, frame);
    if (analysis_code_name(blame->analysis, frame))
        return module;
    struct clue file = module.origin == ORIGIN_RUNTIME ? module : file_clue(blame, source->file);
    if (file.origin == ORIGIN_RUNTIME)
        return file;
    struct clue whole = function_clue(blame, source);
    if (whole.is_claimed)
        whole.is_wrapper = false;
    else if (!module.is_claimed && !file.is_claimed)
        whole.origin = MIN(whole.origin, MIN(module.origin, file.origin));
    return whole;
}

bool blame_skips_module(struct blame *blame, uint32_t frame) {
    return module_clue(blame, frame).origin == ORIGIN_RUNTIME;
}

enum frame_role blame_role(struct blame *blame, uint32_t frame, const struct source_frame *source) {
    struct clue clue = frame_clue(blame, frame, source);
    if (clue.origin == ORIGIN_RUNTIME)
        return FRAME_LIBRARY;
    if (clue.is_wrapper)
        return FRAME_WRAPPER;
    return clue.origin == ORIGIN_LIBRARY ? FRAME_INSTALLED : FRAME_OWN;
}

// The highest origin that a frame can have, as far as that is known without symbols.
static enum origin origin_bound(struct blame *blame, uint32_t frame) {
    enum origin origin = module_clue(blame, frame).origin;
    return origin != ORIGIN_RUNTIME && blame->own_patterns ? ORIGIN_USER : origin;
}

// The same for a whole stack, so that a search need not walk to the end of each deep one.
static enum origin stack_bound(struct blame *blame, uint32_t stack) {
    for (uint32_t id = blame->highest_origins.count; id <= stack; id++) {
        struct stack_node node = blame->analysis->catalog->stacks.items[id];
        enum origin highest = ORIGIN_RUNTIME;
        if (id > UNKNOWN_STACK) {
            highest = origin_bound(blame, node.frame);
            highest = MAX(highest, blame->highest_origins.items[node.parent]);
        }
        *ARRAY_AT(&blame->highest_origins, id) = highest;
    }
    return blame->highest_origins.items[stack];
}

const struct known_pool *blame_pool(struct blame *blame, uint32_t stack) {
    uint8_t *is_in_none = ARRAY_AT(&blame->is_in_no_pool, stack);
    const struct known_pool *pool = *is_in_none ? NULL : find_known_pool(blame->analysis, stack);
    *is_in_none = !pool;
    return pool;
}

// In a stripped binary only its place tells: Go calls each C function through one.
static bool is_cgo_stub(struct blame *blame, uint32_t stack) {
    const struct stack_node *stacks = blame->analysis->catalog->stacks.items;
    uint32_t caller = stacks[stack].parent;
    return caller > UNKNOWN_STACK &&
           strcmp(analysis_function(blame->analysis, stacks[caller].frame)->name,
                  "runtime.asmcgocall") == 0;
}

struct search {
    enum origin least;
    bool takes_wrappers;
    bool takes_only_named_code;
};

// Among the innermost `frame_count` frames, of which `wrapper_count` are wrappers whatever their
// names. Finds the innermost that will do, or the outermost if it is a wrapper.
static struct blamed_frame find_frame(struct blame *blame, uint32_t stack, struct search search,
                                      uint32_t wrapper_count, uint32_t frame_count) {
    const struct stack_node *stacks = blame->analysis->catalog->stacks.items;
    struct blamed_frame found = {0};
    for (uint32_t at = stack, depth = 0;
         depth < frame_count && stack_bound(blame, at) >= search.least;
         at = stacks[at].parent, depth++) {
        uint32_t frame = stacks[at].frame;
        if (origin_bound(blame, frame) < search.least ||
            (search.takes_only_named_code && !analysis_code_name(blame->analysis, frame)))
            continue;
        struct source_frames sources = analysis_frames(blame->analysis, frame);
        for (uint32_t i = 0; i < sources.count; i++) {
            const struct source_frame *source = &sources.items[i];
            struct clue clue = frame_clue(blame, frame, source);
            clue.is_wrapper |=
                depth < wrapper_count && !source->function->is_named && !clue.is_claimed;
            if (clue.origin < search.least || (clue.is_wrapper && !search.takes_wrappers) ||
                (!source->function->is_named && is_cgo_stub(blame, at)))
                continue;
            found = (struct blamed_frame){*source, at, i, true, NULL};
            if (!clue.is_wrapper)
                return found;
        }
    }
    return found;
}

static struct blamed_frame find_site(struct blame *blame, uint32_t stack, uint32_t wrapper_count) {
    // A name can mislead, so a wrapper of the user's comes before the program that called it.
    // A package's own language says more than its interpreter does.
    static const struct search searches[] = {{ORIGIN_USER, true, false},
                                             {ORIGIN_PLUGIN, false, true},
                                             {ORIGIN_PROGRAM, false, false},
                                             {ORIGIN_LIBRARY, true, false}};
    struct analysis *analysis = blame->analysis;
    struct blamed_frame site = {.stack = stack, .pool = blame_pool(blame, stack)};
    if (site.pool) {
        site.source.function = symbolizer_function_named(analysis->symbolizer, site.pool->name);
        site.is_own = true;
        return site;
    }
    for (const struct search *search = searches; search < searches + COUNT_OF(searches); search++) {
        if (search->takes_only_named_code && !analysis->trace->code->names.all.count)
            continue;
        struct blamed_frame found = find_frame(blame, stack, *search, wrapper_count, UINT32_MAX);
        struct blamed_frame plugin = {0};
        if (found.is_own && search->least == ORIGIN_PROGRAM)
            plugin = find_frame(blame, found.stack, (struct search){.least = ORIGIN_PLUGIN}, 0,
                                HOST_SERVICE_FRAMES + 1);
        if (found.is_own)
            return plugin.is_own ? plugin : found;
    }
    site.source.function =
        analysis_function(analysis, analysis->catalog->stacks.items[stack].frame);
    return site;
}

struct blamed_frame blame_stack(struct blame *blame, uint32_t stack) {
    return find_site(blame, stack, wrapper_depth(blame->wrappers, stack));
}

static uint32_t subgroup(struct blame *blame, uint32_t group, uint32_t trait) {
    return id_map_intern(&blame->groups, id_pair(group, trait), blame->groups.count);
}

// By the outermost site that the stack can get, and the unnamed frames that may come before it.
uint32_t blame_group(struct blame *blame, uint32_t stack) {
    const struct stack_node *stacks = blame->analysis->catalog->stacks.items;
    uint32_t depth = greatest_wrapper_depth(blame->wrappers, stack);
    struct blamed_frame site = find_site(blame, stack, depth);
    uint32_t group = subgroup(blame, NO_ID, site.is_own ? site.source.function->id : NO_ID);
    group = subgroup(blame, subgroup(blame, group, file_index(blame, site.source.file)),
                     site.source.line);
    for (uint32_t at = stack; depth > 0 && !site.pool; at = stacks[at].parent, depth--)
        if (!blame_skips_module(blame, stacks[at].frame) &&
            !analysis_function(blame->analysis, stacks[at].frame)->is_named)
            group = subgroup(blame, group, stacks[at].frame);
    return group;
}

bool blame_is_interpreter(struct blame *blame, uint32_t frame) {
    return !analysis_code_name(blame->analysis, frame) &&
           module_clue(blame, frame).origin != ORIGIN_USER;
}

// The outermost function below that of the user's language, and outside the interpreter if there is
// one.
static struct blamed_frame callee_of_named_code(struct blame *blame, uint32_t stack,
                                                const struct blamed_frame *site) {
    const struct stack_node *stacks = blame->analysis->catalog->stacks.items;
    struct blamed_frame inside = {0}, outside = {0};
    for (uint32_t at = stack; at != site->stack && at > UNKNOWN_STACK; at = stacks[at].parent) {
        uint32_t frame = stacks[at].frame;
        if (blame_skips_module(blame, frame))
            continue;
        struct source_frames sources = analysis_frames(blame->analysis, frame);
        uint32_t index = (uint32_t)sources.count - 1;
        const struct source_frame *source = &sources.items[index];
        if (source->function->is_named && blame_role(blame, frame, source) != FRAME_LIBRARY)
            *(module_clue(blame, frame).origin == ORIGIN_PROGRAM ? &inside : &outside) =
                (struct blamed_frame){*source, at, index, false, NULL};
    }
    return outside.source.function ? outside : inside;
}

struct blamed_frame blame_callee(struct blame *blame, uint32_t stack,
                                 const struct blamed_frame *site) {
    const struct stack_node *stacks = blame->analysis->catalog->stacks.items;
    if (analysis_code_name(blame->analysis, stacks[site->stack].frame))
        return callee_of_named_code(blame, stack, site);
    uint32_t at = site->inline_index ? site->stack : stack;
    if (!site->inline_index && at == site->stack)
        return (struct blamed_frame){0};
    while (!site->inline_index && at > UNKNOWN_STACK && stacks[at].parent != site->stack)
        at = stacks[at].parent;
    if (at <= UNKNOWN_STACK || blame_skips_module(blame, stacks[at].frame))
        return (struct blamed_frame){0};
    struct source_frames sources = analysis_frames(blame->analysis, stacks[at].frame);
    uint32_t index = (site->inline_index ? site->inline_index : sources.count) - 1;
    if (blame_role(blame, stacks[at].frame, &sources.items[index]) == FRAME_LIBRARY)
        return (struct blamed_frame){0};
    return (struct blamed_frame){sources.items[index], at, index, false, NULL};
}
