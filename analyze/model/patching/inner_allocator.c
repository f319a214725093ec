#include "analyze/model/patching/inner_allocator.h"

#include "analyze/support/pattern.h"
#include "analyze/support/text.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

// A letter for each of the first arguments: the block, the size, a count, or another.
struct entry_point {
    const char *stem;
    enum patch_role role;
    const char *arguments;
};

static const struct entry_point common_entry_points[] = {
    {"malloc", ROLE_ALLOCATE, "s"},
    {"calloc", ROLE_ALLOCATE, "ns"},
    {"valloc", ROLE_ALLOCATE, "s"},
    {"pvalloc", ROLE_ALLOCATE, "s"},
    {"memalign", ROLE_ALLOCATE, "-s"},
    {"aligned_alloc", ROLE_ALLOCATE, "-s"},
    {"posix_memalign", ROLE_ALLOCATE_INTO, "--s"},
    {"strdup", ROLE_COPY_TEXT, ""},
    {"strndup", ROLE_COPY_TEXT, ""},
    {"realloc", ROLE_REALLOCATE, "bs"},
    {"reallocarray", ROLE_REALLOCATE, "bns"},
    {"reallocf", ROLE_REALLOCATE_OR_FREE, "bs"},
    {"free", ROLE_FREE, "b"},
    {"cfree", ROLE_FREE, "b"},
    {"free_sized", ROLE_FREE, "b"},
    {"free_aligned_sized", ROLE_FREE, "b"},
    {"malloc_usable_size", ROLE_ASK_SIZE, ""},
    {0},
};

static const struct entry_point jemalloc_entry_points[] = {
    {"mallocx", ROLE_ALLOCATE, "s"},
    {"rallocx", ROLE_REALLOCATE_OR_KEEP, "bs"},
    {"xallocx", ROLE_RESIZE, "bs"},
    {"dallocx", ROLE_FREE, "b"},
    {"sdallocx", ROLE_FREE, "b"},
    {"sallocx", ROLE_ASK_SIZE, ""},
    {"nallocx", ROLE_ASK_SIZE, ""},
    {"mallctl", ROLE_SET_UP, ""},
    {0},
};

// The two below may have endings, which add arguments after these.
static const struct entry_point tcmalloc_entry_points[] = {
    {"new", ROLE_ALLOCATE, "s"},
    {"newarray", ROLE_ALLOCATE, "s"},
    {"delete", ROLE_FREE, "b"},
    {"deletearray", ROLE_FREE, "b"},
    {"nallocx", ROLE_ASK_SIZE, ""},
    {"malloc_size", ROLE_ASK_SIZE, ""},
    {0},
};

static const struct entry_point mimalloc_entry_points[] = {
    {"zalloc", ROLE_ALLOCATE, "s"},
    {"mallocn", ROLE_ALLOCATE, "ns"},
    {"umalloc", ROLE_ALLOCATE, "s"},
    {"uzalloc", ROLE_ALLOCATE, "s"},
    {"ucalloc", ROLE_ALLOCATE, "ns"},
    {"new", ROLE_ALLOCATE, "s"},
    {"new_n", ROLE_ALLOCATE, "ns"},
    {"alloc_new", ROLE_ALLOCATE, "s"},
    {"alloc_new_n", ROLE_ALLOCATE, "ns"},
    {"mbsdup", ROLE_COPY_TEXT, ""},
    {"realloc", ROLE_REALLOCATE_OR_KEEP, "bs"},
    {"urealloc", ROLE_REALLOCATE_OR_KEEP, "bs"},
    {"rezalloc", ROLE_REALLOCATE_OR_KEEP, "bs"},
    {"expand", ROLE_REALLOCATE_OR_KEEP, "bs"},
    {"_expand", ROLE_REALLOCATE_OR_KEEP, "bs"},
    {"new_realloc", ROLE_REALLOCATE_OR_KEEP, "bs"},
    {"recalloc", ROLE_REALLOCATE_OR_KEEP, "bns"},
    {"reallocn", ROLE_REALLOCATE_OR_KEEP, "bns"},
    {"new_reallocn", ROLE_REALLOCATE_OR_KEEP, "bns"},
    {"aligned_recalloc", ROLE_REALLOCATE_OR_KEEP, "bns"},
    {"aligned_offset_recalloc", ROLE_REALLOCATE_OR_KEEP, "bns"},
    {"ufree", ROLE_FREE, "b"},
    {"free_size", ROLE_FREE, "b"},
    {"usable_size", ROLE_ASK_SIZE, ""},
    {"good_size", ROLE_ASK_SIZE, ""},
    {"process_init", ROLE_SET_UP, ""},
    {"thread_init", ROLE_SET_UP, ""},
    {"destroy", ROLE_UNKNOWN, ""},
    {"realpath", ROLE_UNKNOWN, ""},
    {"reallocarr", ROLE_UNKNOWN, ""},
    {"wcsdup", ROLE_UNKNOWN, ""},
    {"dupenv_s", ROLE_UNKNOWN, ""},
    {0},
};

// Of other C libraries, which mimalloc defines along with malloc.
static const struct entry_point mimalloc_replacements[] = {
    {"_aligned_malloc", ROLE_ALLOCATE, "-s"},
    {"__posix_memalign", ROLE_ALLOCATE_INTO, "--s"},
    {"vfree", ROLE_FREE, "b"},
    {"reallocarr", ROLE_UNKNOWN, ""},
    {0},
};

struct allocators {
    bool has_malloc, has_mimalloc, has_tcmalloc;
    char *jemalloc_prefix; // NULL without jemalloc
};

static bool is_ending(const char *text) {
    static const char *const endings[] = {"_small",   "_aligned", "_at",
                                          "_nothrow", "_sized",   "_skip_new_handler"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (after_prefix(text, endings[i]) && is_ending(after_prefix(text, endings[i])))
            return true;
    return !*text || *text == '@';
}

static const struct entry_point *look_up(const struct entry_point *table, const char *name,
                                         bool takes_endings) {
    for (; name && table->stem; table++)
        if (takes_endings
                ? after_prefix(name, table->stem) && is_ending(after_prefix(name, table->stem))
                : symbol_is(name, table->stem))
            return table;
    return NULL;
}

static const struct entry_point *look_up_with_common(const struct entry_point *table,
                                                     const char *name, bool takes_endings) {
    return look_up(table, name, takes_endings) ?: look_up(common_entry_points, name, takes_endings);
}

// Sets `takes_heap` if the arguments follow a first one.
static const struct entry_point *identify(const struct allocators *found, const char *symbol,
                                          bool *takes_heap) {
    static const struct entry_point new = {"", ROLE_ALLOCATE, "s"}, delete = {"", ROLE_FREE, "b"},
                                    set_up = {"", ROLE_SET_UP, ""};
    static const char *const news[] = {"^_Zn*m$", "^_Zn*mRKSt9nothrow_t$", "^_Zn*mSt11align_val_t$",
                                       "^_Zn*mSt11align_val_tRKSt9nothrow_t$"};
    static const char *const deletes[] = {"Pv$", "Pvm$", "RKSt9nothrow_t$", "St11align_val_t$"};
    static const char *const constructors[] = {"^jemalloc_constructor$", "^_mi_process_init$",
                                               "^mi_process_attach$", "^mi_process_load$"};
    bool is_known = found->jemalloc_prefix || found->has_mimalloc || found->has_tcmalloc;
    const char *of_mimalloc = found->has_mimalloc ? after_prefix(symbol, "mi_") : NULL;
    const char *of_heap = after_prefix(of_mimalloc, "heap_") ?: after_prefix(of_mimalloc, "theap_");
    *takes_heap = of_heap;
    if (of_mimalloc && !MATCHES_ANY(constructors, symbol)) {
        const struct entry_point *entry =
            look_up_with_common(mimalloc_entry_points, of_heap ?: of_mimalloc, true);
        return of_heap && entry && entry->role == ROLE_FREE ? NULL : entry; // frees the heap itself
    }
    if (found->has_mimalloc && found->has_malloc && look_up(mimalloc_replacements, symbol, false))
        return look_up(mimalloc_replacements, symbol, false);
    if (found->has_tcmalloc && after_prefix(symbol, "tc_"))
        return look_up_with_common(tcmalloc_entry_points, after_prefix(symbol, "tc_"), true);
    if (is_known && found->has_malloc &&
        (after_prefix(symbol, "_Znwm") || after_prefix(symbol, "_Znam")))
        return MATCHES_ANY(news, symbol) ? &new : NULL;
    if (is_known && found->has_malloc &&
        (after_prefix(symbol, "_ZdlPv") || after_prefix(symbol, "_ZdaPv")))
        return MATCHES_ANY(deletes, symbol) ? &delete : NULL;
    if (is_known && strchr("j_m", *symbol) && MATCHES_ANY(constructors, symbol))
        return &set_up;
    return look_up_with_common(jemalloc_entry_points, after_prefix(symbol, found->jemalloc_prefix),
                               false)
               ?: look_up(common_entry_points,
                          found->has_malloc ? after_prefix(symbol, "__libc_") ?: symbol : NULL,
                          false);
}

static bool has_function(const struct patchable_module *module, const char *prefix,
                         const char *stem) {
    char *name = xasprintf("%s%s", prefix, stem);
    bool has_it = find_candidate(module, name);
    free(name);
    return has_it;
}

// The linker may have dropped the functions that the program does not call.
static struct allocators find_allocators(const struct patchable_module *module) {
    struct allocators found = {
        .has_malloc = find_candidate(module, "malloc") && find_candidate(module, "free"),
        .has_mimalloc =
            find_candidate(module, "mi_free") && find_candidate(module, "mi_process_init"),
        .has_tcmalloc = find_candidate(module, "tc_malloc") && find_candidate(module, "tc_free"),
    };
    // CPython compiles a copy into its own allocator, inlined, and PYTHONMALLOC turns that off.
    found.has_mimalloc &= found.has_malloc || !find_candidate(module, "PyObject_Malloc");
    for (size_t i = 0; i < module->candidates.count && !found.jemalloc_prefix; i++) {
        const char *symbol = module->candidates.items[i].symbol;
        const char *stem = strstr(symbol, "sdallocx");
        stem = stem ? stem : strstr(symbol, "mallocx");
        char *prefix = stem && (symbol_is(stem, "sdallocx") || symbol_is(stem, "mallocx"))
                           ? xasprintf("%.*s", (int)(stem - symbol), symbol)
                           : NULL;
        if (prefix && has_function(module, prefix, "malloc"))
            found.jemalloc_prefix = prefix;
        else
            free(prefix);
    }
    static const char *const usual_prefixes[] = {"_rjem_", "je_", ""};
    for (size_t i = 0; i < COUNT_OF(usual_prefixes) && !found.jemalloc_prefix; i++)
        if (find_candidate(module, "jemalloc_constructor") &&
            has_function(module, usual_prefixes[i], "malloc"))
            found.jemalloc_prefix = xstrdup(usual_prefixes[i]);
    return found;
}

static uint8_t argument_number(const struct entry_point *entry, char letter, bool takes_heap) {
    const char *place = strchr(entry->arguments, letter);
    return place ? (uint8_t)(place - entry->arguments + 1 + takes_heap) : 0;
}

const char *choose_allocator(choices *chosen, const struct patchable_module *module) {
    // A sanitizer allocates before any library has started, and watches what the recorder does.
    static const char *const sanitizers[] = {"__asan_init", "__tsan_init", "__msan_init",
                                             "__lsan_init", "__hwasan_init"};
    for (size_t i = 0; i < COUNT_OF(sanitizers); i++)
        if (find_candidate(module, sanitizers[i]))
            return NULL;
    struct allocators found = find_allocators(module);
    const char *name = found.jemalloc_prefix ? "jemalloc in the executable"
                       : found.has_mimalloc  ? "mimalloc in the executable"
                       : found.has_tcmalloc  ? "tcmalloc in the executable"
                       : found.has_malloc    ? OWN_ALLOCATOR
                                             : NULL;
    for (size_t i = 0; name && i < module->candidates.count; i++) {
        const struct candidate *candidate = &module->candidates.items[i];
        bool takes_heap = false;
        const struct entry_point *entry = identify(&found, candidate->symbol, &takes_heap);
        if (entry)
            ARRAY_PUSH(chosen,
                       (struct choice){
                           candidate, xstrdup(candidate->symbol),
                           .use = {(uint8_t)entry->role,
                                   .block_argument = argument_number(entry, 'b', takes_heap),
                                   .size_argument = argument_number(entry, 's', takes_heap),
                                   .count_argument = argument_number(entry, 'n', takes_heap)}});
    }
    free(found.jemalloc_prefix);
    return name;
}

static bool is_entry_point(const char *name) {
    const struct entry_point *entry = look_up(common_entry_points, name, false);
    return entry && entry->role != ROLE_ASK_SIZE;
}

// `outer` is the name of the function that holds `parent`, or NULL.
static const char *find_inlining(Dwarf_Die *parent, const char *outer, unsigned depth) {
    enum { MAX_DEPTH = 200 };
    Dwarf_Die child;
    const char *found = NULL;
    for (int end = depth < MAX_DEPTH ? dwarf_child(parent, &child) : 1; !end && !found;
         end = dwarf_siblingof(&child, &child)) {
        const char *name = dwarf_diename(&child);
        if (dwarf_tag(&child) == DW_TAG_inlined_subroutine && is_entry_point(name))
            return outer;
        if (dwarf_tag(&child) != DW_TAG_subprogram)
            found = find_inlining(&child, outer, depth + 1);
        else if (name && !is_entry_point(name) && !strstr(name, "memalign") &&
                 !strstr(name, "realloc"))
            found = find_inlining(&child, name, depth + 1);
    }
    return found;
}

char *find_inlining_caller(const choices *chosen, const struct patchable_module *module) {
    Dwarf *dwarf = dwarf_begin_elf(module->binary->elf, DWARF_C_READ, NULL);
    const char *found = NULL;
    Dwarf_CU *unit = NULL;
    Dwarf_Die root;
    while (dwarf && !found && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0) {
        bool holds_allocator = false;
        for (size_t i = 0; i < chosen->count; i++)
            holds_allocator |= chosen->items[i].use.role >= ROLE_ALLOCATE &&
                               dwarf_haspc(&root, chosen->items[i].candidate->address) > 0;
        found = holds_allocator ? find_inlining(&root, NULL, 0) : NULL;
    }
    char *copy = found ? xstrdup(found) : NULL;
    dwarf_end(dwarf);
    return copy;
}
