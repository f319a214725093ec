#include "analyze/model/naming/wrappers.h"

#include "analyze/model/naming/module_origins.h"

#include <ctype.h>
#include <string.h>

enum {
    // Unnamed functions in one chain of wrappers, as xstrdup > xmalloc is. Code that fills a
    // container looks the same from the third on.
    MAX_WRAPPER_LEVELS = 2,
    MAX_UNNAMED_LEVELS = 3, // with the helpers of a named wrapper
    // Places in a wrapper that lead to the allocator: the first try, a retry and a free.
    MAX_WRAPPER_CALLS = 3,
    // Of a function that calls malloc itself, or that makes only one call.
    MIN_CALLERS_OF_PLAIN = 2,
    // In any other, a size that differs is more often the data's than the caller's choice.
    MIN_CALLERS = 3,
    MAX_WALKED_FRAMES = 24,
    MAX_NEIGHBOURS_BYTES = 512, // from one wrapper's call to that of the next but one
};

enum frame_kind { KIND_UNKNOWN, KIND_RUNTIME, KIND_NAMED_WRAPPER, KIND_NAMED, KIND_UNNAMED };

struct function_facts {
    uint32_t calls; // its frames in the catalog
    bool is_wrapper;
};

struct wrappers {
    struct analysis *analysis;
    ARRAY(uint8_t) frame_kinds;
    ARRAY(struct function_facts) functions;
    bool has_studied;
};

// One chain of calls from an unnamed function down to the allocator.
struct route {
    struct frame call;
    uint32_t function;
    uint32_t callers;
    uint32_t first_bytes;
    bool callers_differ; // in the sizes that they got first
    bool stacks_differ;
};

struct study {
    struct id_map route_ids; // by the route below and a frame
    struct id_map callers;   // a set of routes with a calling frame
    ARRAY(struct route) routes;
    uint32_t *uncounted_frames; // the first of each module's list, or 0
    uint32_t *next_frames;
};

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
    static const char *const wrappers[] = {
        "malloc_",    "calloc_",         "realloc_",         "memalign_",     "strdup_",
        "strndup_",   "alloc_$",         "^_allocate_$",     "reallocarray_", "alloc__$",
        "alloc_zero", "alloc_aligned_$", "alloc_extended_$", "alloc_huge_$"};
    static const char *const others[] = {"_prealloc_", "_dealloc_"};
    static const char *const scopes[] = {"operator new", "Allocator*::", "allocator::"};
    const char *colon = strrchr(short_name, ':');
    char *words = as_words(colon ? colon + 1 : short_name);
    bool is_wrapper = MATCHES_ANY(wrappers, words) && !MATCHES_ANY(others, words);
    free(words);
    return is_wrapper || MATCHES_ANY(scopes, short_name);
}

struct wrappers *wrappers_create(struct analysis *analysis) {
    struct wrappers *wrappers = xcalloc(1, sizeof *wrappers);
    wrappers->analysis = analysis;
    return wrappers;
}

void wrappers_destroy(struct wrappers *wrappers) {
    free(wrappers->frame_kinds.items);
    free(wrappers->functions.items);
    free(wrappers);
}

static enum frame_kind frame_kind(struct wrappers *wrappers, uint32_t frame) {
    uint8_t *kind = ARRAY_AT(&wrappers->frame_kinds, frame);
    if (*kind != KIND_UNKNOWN)
        return *kind;
    if (is_runtime_module(analysis_module_path(wrappers->analysis, frame)))
        return *kind = KIND_RUNTIME;
    const struct function *function = analysis_function(wrappers->analysis, frame);
    if (!function->is_named)
        return *kind = KIND_UNNAMED;
    return *kind = is_allocator_wrapper(function->short_name) ? KIND_NAMED_WRAPPER : KIND_NAMED;
}

static struct function_facts *facts_of(struct wrappers *wrappers, uint32_t frame) {
    uint32_t function = analysis_function(wrappers->analysis, frame)->id;
    return ARRAY_AT(&wrappers->functions, function);
}

// Counts a module at a time, as most modules' symbols are not needed.
static bool makes_few_calls(struct wrappers *wrappers, struct study *study, uint32_t frame) {
    uint32_t module = wrappers->analysis->catalog->frames.items[frame].module;
    for (uint32_t *id = &study->uncounted_frames[module]; *id; *id = study->next_frames[*id])
        facts_of(wrappers, *id)->calls++;
    return facts_of(wrappers, frame)->calls <= MAX_WRAPPER_CALLS;
}

// A wrapper allocates what it is asked for: along one route, its callers get different sizes.
static void study_stack(struct wrappers *wrappers, struct study *study, uint32_t stack) {
    const struct catalog *catalog = wrappers->analysis->catalog;
    const struct stack_node *stacks = catalog->stacks.items;
    uint32_t bytes = catalog->stack_traits.items[stack].first_bytes;
    uint32_t route_id = NO_ID, levels = 0;
    for (uint32_t at = stack, depth = 0;
         stacks[at].parent > UNKNOWN_STACK && depth < MAX_WALKED_FRAMES;
         at = stacks[at].parent, depth++) {
        uint32_t frame = stacks[at].frame;
        enum frame_kind kind = frame_kind(wrappers, frame);
        if (kind == KIND_NAMED ||
            (kind == KIND_UNNAMED &&
             (++levels > MAX_WRAPPER_LEVELS || !makes_few_calls(wrappers, study, frame))))
            return;
        if (kind != KIND_UNNAMED)
            continue;
        route_id = id_map_intern(&study->route_ids, id_pair(route_id, frame), study->routes.count);
        struct route *route = ARRAY_AT(&study->routes, route_id);
        if (!route->callers)
            *route = (struct route){.call = catalog->frames.items[frame],
                                    .function = analysis_function(wrappers->analysis, frame)->id,
                                    .first_bytes = bytes};
        route->stacks_differ |= bytes != route->first_bytes;
        uint32_t next = study->callers.count, caller = stacks[stacks[at].parent].frame;
        if (id_map_intern(&study->callers, id_pair(route_id, caller), next) != next)
            continue;
        route->callers++;
        route->callers_differ |= bytes != route->first_bytes;
        struct function_facts *facts = facts_of(wrappers, frame);
        bool is_plain = depth == 0 || facts->calls == 1;
        facts->is_wrapper |= route->callers_differ &&
                             route->callers >= (is_plain ? MIN_CALLERS_OF_PLAIN : MIN_CALLERS);
    }
}

static int compare_places(const void *left_route, const void *right_route) {
    const struct frame *left = &((const struct route *)left_route)->call;
    const struct frame *right = &((const struct route *)right_route)->call;
    if (left->module != right->module)
        return left->module < right->module ? -1 : 1;
    return compare_numbers(left->address, right->address);
}

// One caller cannot show what a function is. But a program keeps its wrappers in one source file,
// so a function with one call and several sizes that lies between two of them is another.
static void add_neighbours(struct wrappers *wrappers, struct study *study) {
    struct route *routes = study->routes.items;
    struct function_facts *facts = wrappers->functions.items;
    if (!routes)
        return;
    qsort(routes, study->routes.count, sizeof *routes, compare_places);
    const struct route *previous = NULL; // of a wrapper
    for (const struct route *route = routes; route < routes + study->routes.count; route++) {
        if (!facts[route->function].is_wrapper)
            continue;
        if (previous && previous->call.module == route->call.module &&
            route->call.address - previous->call.address <= MAX_NEIGHBOURS_BYTES)
            for (const struct route *between = previous + 1; between < route; between++)
                facts[between->function].is_wrapper |=
                    facts[between->function].calls == 1 && between->stacks_differ;
        previous = route;
    }
}

static void study_stacks(struct wrappers *wrappers) {
    const struct catalog *catalog = wrappers->analysis->catalog;
    struct study study = {.uncounted_frames = xcalloc(catalog->modules.count, sizeof(uint32_t)),
                          .next_frames = xcalloc(catalog->frames.count, sizeof(uint32_t))};
    for (uint32_t id = UNKNOWN_FRAME + 1; id < catalog->frames.count; id++) {
        uint32_t *first = &study.uncounted_frames[catalog->frames.items[id].module];
        study.next_frames[id] = *first;
        *first = id;
    }
    for (uint32_t stack = UNKNOWN_STACK + 1; stack < catalog->stacks.count; stack++)
        if (catalog->stack_traits.items[stack].use != STACK_OF_NOTHING)
            study_stack(wrappers, &study, stack);
    add_neighbours(wrappers, &study);
    id_map_release(&study.route_ids);
    id_map_release(&study.callers);
    free(study.routes.items);
    free(study.uncounted_frames);
    free(study.next_frames);
}

static bool acts_as_wrapper(struct wrappers *wrappers, uint32_t frame) {
    if (!wrappers->has_studied)
        study_stacks(wrappers);
    wrappers->has_studied = true;
    return facts_of(wrappers, frame)->is_wrapper;
}

static uint32_t find_depth(struct wrappers *wrappers, uint32_t stack, bool trusts_unnamed) {
    const struct catalog *catalog = wrappers->analysis->catalog;
    const struct stack_node *stacks = catalog->stacks.items;
    uint32_t depth = 0, levels = 0;
    uint32_t helper_module = NO_ID; // of the unnamed frames since the last wrapper
    for (uint32_t at = stack, walked = 1; at > UNKNOWN_STACK && walked <= MAX_WALKED_FRAMES;
         at = stacks[at].parent, walked++) {
        uint32_t frame = stacks[at].frame, module = catalog->frames.items[frame].module;
        enum frame_kind kind = frame_kind(wrappers, frame);
        if (kind == KIND_NAMED || (helper_module != NO_ID && helper_module != module) ||
            (kind == KIND_UNNAMED && ++levels > MAX_UNNAMED_LEVELS))
            break;
        if (kind == KIND_UNNAMED && !trusts_unnamed && !acts_as_wrapper(wrappers, frame)) {
            helper_module = module;
        } else if (kind != KIND_RUNTIME) {
            helper_module = NO_ID;
            depth = walked;
        }
    }
    return depth;
}

uint32_t wrapper_depth(struct wrappers *wrappers, uint32_t stack) {
    return find_depth(wrappers, stack, false);
}

uint32_t greatest_wrapper_depth(struct wrappers *wrappers, uint32_t stack) {
    return find_depth(wrappers, stack, true);
}
