#include "analyze/model/naming/known_pools.h"

#include <string.h>

enum {
    REFILL_FRAMES = 5,    // a refill is this close to the allocator
    SLAB_SPARE_BYTES = 16 // GLib leaves room for malloc's header in a power of two
};

static const struct known_pool glib_slices = {
    "[GLib slices]", "GLib carves small objects from these blocks, which hides the code that keeps "
                     "them. Record again with G_SLICE=always-malloc."};
static const struct known_pool python_arenas = {
    "[Python arenas]", "Python carves small objects from these mappings, which hides the code that "
                       "keeps them. Record again with PYTHONMALLOC=malloc."};
static const struct known_pool perl_arenas = {
    "[Perl arenas]",
    "Perl carves its values from these blocks, and keeps the blocks until it exits. To see which "
    "values pile up, use Devel::MAT or Test::LeakTrace."};

static uint32_t innermost_frame(const struct analysis *analysis, uint32_t stack) {
    return analysis->catalog->stacks.items[stack].frame;
}

// Whether one of the innermost frames is in a matching function.
static bool passes_through(struct analysis *analysis, uint32_t stack, const char *pattern) {
    for (int i = 0; i < REFILL_FRAMES && stack > UNKNOWN_STACK; i++) {
        const struct stack_node *node = &analysis->catalog->stacks.items[stack];
        if (pattern_matches(pattern, analysis_function(analysis, node->frame)->name))
            return true;
        stack = node->parent;
    }
    return false;
}

// With G_SLICE=always-malloc, and from GLib 2.76, g_slice_alloc calls g_malloc for each object.
static bool is_glib_slab(struct analysis *analysis, uint32_t stack, uint64_t bytes) {
    uint64_t page_bytes = bytes + SLAB_SPARE_BYTES;
    return (page_bytes & (page_bytes - 1)) == 0 &&
           passes_through(analysis, stack, "^g_slice_alloc") &&
           !passes_through(analysis, stack, "^g_malloc");
}

// The functions that map one are inlined or unnamed. It was 256 KiB before Python 3.10.
static bool is_python_arena(struct analysis *analysis, uint32_t stack, uint64_t bytes) {
    static const char *const interpreters[] = {"^python", "^libpython"};
    return (bytes == 1 << 20 || bytes == 256 << 10) &&
           MATCHES_ANY(interpreters,
                       basename(analysis_module_path(analysis, innermost_frame(analysis, stack))));
}

static bool is_perl_arena(struct analysis *analysis, uint32_t stack) {
    const char *module = analysis_module_path(analysis, innermost_frame(analysis, stack));
    return strstr(basename(module), "perl") && (passes_through(analysis, stack, "^Perl_more_") ||
                                                passes_through(analysis, stack, "^S_more_sv$"));
}

const struct known_pool *find_known_pool(struct analysis *analysis, uint32_t stack) {
    const struct stack_traits *traits = &analysis->catalog->stack_traits.items[stack];
    if (traits->use == STACK_OF_MAPPINGS)
        return is_python_arena(analysis, stack, traits->first_bytes) ? &python_arenas : NULL;
    if (is_glib_slab(analysis, stack, traits->first_bytes))
        return &glib_slices;
    return is_perl_arena(analysis, stack) ? &perl_arenas : NULL;
}
