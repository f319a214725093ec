// What sets the span instances that kept memory apart from the others. Which ones did is known only
// at the end, so this takes a second replay.
#include "analyze/model/leaks/findings.h"
#include "analyze/model/leaks/history.h"

#include <math.h>

enum { MAX_EXPLAINED = 32, MAX_DISTINCTIONS = 3, MAX_LEVELS = 8, MIN_INSTANCES = 5 };

// The instances of a path that came to the site and freed, and those that never came, are counted
// apart: the first are the better comparison.
enum side { SIDE_KEEPING, SIDE_FREEING, SIDE_ABSENT, SIDE_COUNT };

struct trait_tally {
    uint32_t trait; // a name, times two, plus one for a counter
    uint64_t instances[SIDE_COUNT];
};

// One suspect and one of the spans around it.
struct comparison {
    uint32_t suspect;
    uint32_t path;
    uint32_t own_child; // the trait that only says that the site was reached, or NO_ID
    uint32_t next;      // of the same path, plus one
    uint64_t instances[SIDE_COUNT];
    ARRAY(struct trait_tally) traits;
    struct id_map trait_indexes;
};

struct open_instance {
    uint64_t serial;
    uint32_t allocated, kept; // a bit for each suspect
    ARRAY(uint32_t) traits;
};

struct explainer {
    struct leaks *leaks;
    ARRAY(struct comparison) comparisons;
    ARRAY(uint32_t) first_comparisons; // by path, plus one
    ARRAY(uint32_t) group_bits;
    uint32_t lost_bits;      // suspects of whose blocks only the lost ones count as kept
    uint32_t freed_bits;     // suspects whose blocks were freed at last, so that all count as kept
    struct id_map kept_bits; // by instance, inverted so that NO_ID is none
    ARRAY(struct open_instance) open; // by slot
    struct open_instance outliving;   // the bits of those below the one that is ending
};

static void add_trait(struct open_instance *instance, uint32_t trait) {
    enum { MAX_TRAITS = 64 };
    for (size_t i = 0; i < instance->traits.count; i++)
        if (instance->traits.items[i] == trait)
            return;
    if (instance->traits.count < MAX_TRAITS)
        ARRAY_PUSH(&instance->traits, trait);
}

static void begin_instance(void *context, const struct span_instance *span) {
    struct explainer *explainer = context;
    struct open_instance *instance = ARRAY_AT(&explainer->open, span->slot);
    instance->serial = span->serial;
    instance->allocated = instance->kept = 0;
    instance->traits.count = 0;
}

static void note_allocation(void *context, const struct block *block, bool is_realloc) {
    (void)is_realloc;
    struct explainer *explainer = context;
    if (!*ARRAY_AT(&explainer->first_comparisons, block->path))
        return;
    uint32_t group = history_find_group(explainer->leaks->history, block);
    if (group != NO_ID)
        explainer->open.items[block->slot].allocated |= *ARRAY_AT(&explainer->group_bits, group);
}

static void tally(struct comparison *comparison, const struct open_instance *instance) {
    uint32_t bit = UINT32_C(1) << comparison->suspect;
    enum side side = instance->kept & bit        ? SIDE_KEEPING
                     : instance->allocated & bit ? SIDE_FREEING
                                                 : SIDE_ABSENT;
    comparison->instances[side]++;
    for (size_t i = 0; i < instance->traits.count; i++) {
        uint32_t trait = instance->traits.items[i];
        uint32_t index =
            id_map_intern(&comparison->trait_indexes, trait, (uint32_t)comparison->traits.count);
        struct trait_tally *counted = ARRAY_AT(&comparison->traits, index);
        counted->trait = trait;
        counted->instances[side]++;
    }
}

static void add_bits(const struct explainer *explainer, struct open_instance *outer,
                     struct open_instance *instance) {
    instance->kept |= instance->allocated & explainer->freed_bits;
    if (instance->allocated)
        instance->kept |= ~id_map_find(&explainer->kept_bits, instance->serial);
    if (!outer)
        return;
    outer->allocated |= instance->allocated;
    outer->kept |= instance->kept;
}

static void note_outliving(void *context, uint32_t slot) {
    struct explainer *explainer = context;
    add_bits(explainer, &explainer->outliving, &explainer->open.items[slot]);
}

static void end_instance(void *context, const struct span_instance *span) {
    struct explainer *explainer = context;
    if (span->kind == SPAN_ROOT)
        return;
    struct open_instance *instance = &explainer->open.items[span->slot];
    struct open_instance *parent =
        span->parent_slot == NO_ID ? NULL : &explainer->open.items[span->parent_slot];
    instance->allocated |= explainer->outliving.allocated;
    instance->kept |= explainer->outliving.kept;
    explainer->outliving = (struct open_instance){0};
    add_bits(explainer, parent, instance);
    for (size_t i = 0; i < span->counters.count; i++)
        if (span->counters.items[i].value)
            add_trait(instance, span->counters.items[i].name * 2 + 1);
    if (parent && span->is_recursion) {
        for (size_t i = 0; i < instance->traits.count; i++)
            add_trait(parent, instance->traits.items[i]);
        return;
    }
    if (span->kind == SPAN_REMAINDER)
        return;
    if (parent)
        add_trait(parent, span->name * 2);
    for (uint32_t at = *ARRAY_AT(&explainer->first_comparisons, span->path); at;) {
        struct comparison *comparison = &explainer->comparisons.items[at - 1];
        if (explainer->leaks->findings.items[comparison->suspect].process == span->process)
            tally(comparison, instance);
        at = comparison->next;
    }
}

static void add_suspect(struct explainer *explainer, uint32_t index) {
    const struct finding *suspect = &explainer->leaks->findings.items[index];
    const struct span_path *paths = explainer->leaks->analysis->catalog->paths.items;
    if (suspect->unit_path == ROOT_PATH || suspect->is_container)
        return;
    for (size_t i = 0; i < suspect->groups.count; i++)
        *ARRAY_AT(&explainer->group_bits, suspect->groups.items[i]) |= UINT32_C(1) << index;
    explainer->lost_bits |= (uint32_t)is_lost(suspect) << index;
    if (suspect->live_bytes < suspect->growth_bytes / 2)
        explainer->freed_bits |= UINT32_C(1) << index;
    uint32_t own_child = NO_ID;
    for (uint32_t path = suspect->path, level = 0; path != ROOT_PATH && level < MAX_LEVELS;
         level++) {
        uint32_t *first = ARRAY_AT(&explainer->first_comparisons, path);
        ARRAY_PUSH(&explainer->comparisons,
                   (struct comparison){
                       .suspect = index, .path = path, .own_child = own_child, .next = *first});
        *first = (uint32_t)explainer->comparisons.count;
        own_child = paths[path].name * 2;
        path = paths[path].parent;
    }
}

// From 0 to 1.
static double clarity(const struct distinction *distinction) {
    return fabs((double)distinction->keeping_with / (double)distinction->keeping -
                (double)distinction->others_with / (double)distinction->others);
}

// One that they have says more than one that they lack.
static int compare_distinctions(const void *left_distinction, const void *right_distinction) {
    const struct distinction *left = left_distinction, *right = right_distinction;
    double a = clarity(left) + (left->keeping_with * 2 > left->keeping);
    double b = clarity(right) + (right->keeping_with * 2 > right->keeping);
    return a != b ? (a < b) - (a > b) : compare_numbers(left->name, right->name);
}

// Comparisons come innermost first, and the first that finds anything settles it.
static void conclude(const struct comparison *comparison, struct finding *suspect) {
    const uint64_t *instances = comparison->instances;
    enum side other = instances[SIDE_FREEING] >= MIN_INSTANCES ? SIDE_FREEING : SIDE_ABSENT;
    if (suspect->distinctions.count || instances[SIDE_KEEPING] < MIN_INSTANCES ||
        instances[other] < MIN_INSTANCES)
        return;
    for (size_t i = 0; i < comparison->traits.count; i++) {
        const struct trait_tally *trait = &comparison->traits.items[i];
        struct distinction found = {comparison->path,
                                    trait->trait / 2,
                                    trait->trait % 2,
                                    instances[SIDE_KEEPING],
                                    trait->instances[SIDE_KEEPING],
                                    instances[other],
                                    trait->instances[other]};
        // Instances that never came to the site took another branch, and what they did is no clue.
        bool is_clue = other == SIDE_FREEING || found.keeping_with > found.keeping / 2;
        if (trait->trait != comparison->own_child && is_clue && clarity(&found) >= 0.8)
            ARRAY_PUSH(&suspect->distinctions, found);
    }
    if (suspect->distinctions.count)
        qsort(suspect->distinctions.items, suspect->distinctions.count, sizeof(struct distinction),
              compare_distinctions);
    if (suspect->distinctions.count > MAX_DISTINCTIONS)
        suspect->distinctions.count = MAX_DISTINCTIONS;
}

void explainer_destroy(struct explainer *explainer) {
    if (!explainer)
        return;
    for (size_t i = 0; i < explainer->comparisons.count; i++) {
        free(explainer->comparisons.items[i].traits.items);
        id_map_release(&explainer->comparisons.items[i].trait_indexes);
    }
    for (size_t slot = 0; slot < explainer->open.count; slot++)
        free(explainer->open.items[slot].traits.items);
    free(explainer->comparisons.items);
    free(explainer->first_comparisons.items);
    free(explainer->group_bits.items);
    free(explainer->open.items);
    id_map_release(&explainer->kept_bits);
    free(explainer);
}

static void finish(void *context) {
    struct explainer *explainer = context;
    for (size_t i = 0; i < explainer->comparisons.count; i++) {
        const struct comparison *comparison = &explainer->comparisons.items[i];
        conclude(comparison, &explainer->leaks->findings.items[comparison->suspect]);
    }
}

struct model distinctions_model(struct leaks *leaks) {
    struct explainer *explainer = leaks->explainer = xcalloc(1, sizeof *explainer);
    explainer->leaks = leaks;
    for (uint32_t i = 0; i < leaks->suspect_count && i < MAX_EXPLAINED; i++)
        add_suspect(explainer, i);
    for (size_t i = 0; i < leaks->history->keepers.count; i++) {
        struct keeper keeper = leaks->history->keepers.items[i];
        uint32_t bits = *ARRAY_AT(&explainer->group_bits, keeper.group);
        bits &= keeper.is_lost ? explainer->lost_bits : ~explainer->lost_bits;
        if (bits)
            id_map_set(&explainer->kept_bits, keeper.instance,
                       id_map_find(&explainer->kept_bits, keeper.instance) & ~bits);
    }
    if (!explainer->comparisons.count)
        return NO_MODEL;
    return (struct model){{.context = explainer,
                           .pid = leaks->pid,
                           .wants_all_pools = true,
                           .on_span_begin = begin_instance,
                           .on_span_end = end_instance,
                           .on_outliving = note_outliving,
                           .on_alloc = note_allocation},
                          .finish = finish};
}
