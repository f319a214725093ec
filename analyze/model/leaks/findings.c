#include "analyze/model/leaks/findings.h"

#include "analyze/model/leaks/runtime_blocks.h"
#include "analyze/model/leaks/suppressions.h"
#include "analyze/model/leaks/verdict.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

// Groups sort by these, so those of one line are together, and within it those of one path.
enum {
    KEY_PROCESS,
    KEY_POOL,
    KEY_SUPPRESSION,
    KEY_OWNER,
    KEY_FUNCTION,
    KEY_LINE,
    KEY_PATH,
    KEY_GROUP,
    KEY_COUNT
};

struct keyed_group {
    uint32_t key[KEY_COUNT];
};

// The groups of one line of the user's code, in one process and pool.
struct line {
    struct leaks *leaks;
    const struct keyed_group *keyed;
    const uint32_t *groups;
    size_t count;
    struct profile whole;
};

void finding_release(struct finding *finding) {
    free(finding->other_sites.items);
    free(finding->free_places.items);
    free(finding->distinctions.items);
    free(finding->groups.items);
    *finding = (struct finding){0};
}

static void add_place(struct finding *finding, struct free_place place) {
    enum { MAX_PLACES = 256 };
    for (size_t i = 0; i < finding->free_places.count; i++) {
        struct free_place *known = &finding->free_places.items[i];
        if (known->source.function == place.source.function &&
            known->source.line == place.source.line && known->path == place.path) {
            known->blocks += place.blocks;
            return;
        }
    }
    if (finding->free_places.count < MAX_PLACES)
        ARRAY_PUSH(&finding->free_places, place);
}

// Of the functions inlined at a call of free, the one to name.
static struct source_frame freeing_source(const struct leaks *leaks, uint32_t caller) {
    struct source_frames sources = analysis_frames(leaks->analysis, caller);
    size_t i = 0;
    while (i + 1 < sources.count &&
           blame_role(leaks->blame, caller, &sources.items[i]) != FRAME_OWN)
        i++;
    return sources.items[i];
}

static void add_places_of(const struct leaks *leaks, const struct group *group,
                          struct finding *finding) {
    const struct listed_place *places = leaks->history->places.items;
    for (uint32_t at = group->places; at; at = places[at].next)
        add_place(finding, (struct free_place){freeing_source(leaks, places[at].caller),
                                               places[at].path, places[at].blocks});
}

void finding_absorb(struct finding *whole, struct finding *part) {
    if (!whole->groups.count) {
        *whole = *part;
        *part = (struct finding){0};
        return;
    }
    if (part->growth_bytes > whole->growth_bytes) {
        whole->stack = part->stack;
        whole->site = part->site;
        whole->is_container = part->is_container;
    }
    whole->allocations += part->allocations;
    whole->freed_blocks += part->freed_blocks;
    whole->live_blocks += part->live_blocks;
    add_saturating(&whole->live_bytes, part->live_bytes);
    whole->live_bytes_variance += part->live_bytes_variance;
    add_saturating(&whole->held_bytes, part->held_bytes);
    add_saturating(&whole->growth_bytes, part->growth_bytes);
    whole->growth_bytes_variance += part->growth_bytes_variance;
    whole->growth_start_ns = MIN(whole->growth_start_ns, part->growth_start_ns);
    whole->growth_end_ns = MAX(whole->growth_end_ns, part->growth_end_ns);
    whole->unit_instances = MAX(whole->unit_instances, part->unit_instances);
    for (size_t i = 0; i < part->groups.count; i++)
        ARRAY_PUSH(&whole->groups, part->groups.items[i]);
    for (size_t i = 0; i < part->free_places.count; i++)
        add_place(whole, part->free_places.items[i]);
    finding_release(part);
}

// Instances are taken to be spread evenly over their stretch of the work.
static uint64_t instances_during(const struct profile *profile, const struct rise *rise) {
    const struct activity *unit = profile->unit;
    double first = (double)unit->first_work, last = (double)unit->last_work + 1;
    double slack = rise->axis == AXIS_WORK ? fmin(rise->longest_gap * 2, rise->length / 8) : 0;
    double from = axis_position(profile->clock, AXIS_WORK, rise->start);
    double to = axis_position(profile->clock, AXIS_WORK, rise->end);
    double overlap = (to + slack >= last ? last : to) - (from - slack <= first ? first : from);
    return (uint64_t)fmax(round((double)unit->count * overlap / (last - first)), 1);
}

static void describe_growth(const struct profile *profile, const struct rise *rise,
                            struct finding *finding) {
    finding->growth_bytes = (uint64_t)fmin(rise->bytes, 0x1p63);
    finding->growth_bytes_variance =
        profile->sum.allocated_variance / profile->sum.allocated_bytes * rise->bytes;
    finding->growth_start_ns = profile->clock->slices.items[rise->start].start_ns;
    finding->growth_end_ns = profile->clock->slices.items[rise->end - 1].end_ns;
    if (profile->unit)
        finding->unit_instances = instances_during(profile, rise);
}

// Judges some groups of a line together. False if they make no finding, or, with `only_accused`, no
// suspect.
static bool make_finding(const struct line *line, const uint32_t *groups, size_t count,
                         uint32_t path, bool only_accused, struct finding *finding) {
    const struct history *history = line->leaks->history;
    const struct group *all = history->groups.items, *chief = &all[groups[0]];
    struct profile profile;
    history_profile(history, groups, count, &profile);
    const struct span_activity *span = history_span(history, chief->process, path);
    uint32_t unit_path = span ? span->unit_path : ROOT_PATH;
    if (unit_path != ROOT_PATH)
        profile.unit = &history_span(history, chief->process, unit_path)->instances;
    struct judgement judgement = judge(&profile);
    enum block_owner owner = line->keyed->key[KEY_OWNER];
    if (is_accusation(judgement.verdict) && owner == OWNER_RUNTIME)
        judgement.verdict = VERDICT_ONE_TIME;
    if (is_accusation(judgement.verdict) && count < line->count &&
        !floor_bears_out(&line->whole, &judgement.rise))
        judgement.verdict = VERDICT_BOUNDED;
    bool is_accused = is_accusation(judgement.verdict);
    if (!is_accused && (only_accused || !judgement.was_held))
        return false;

    for (size_t i = 1; i < count; i++)
        if (MAX(all[groups[i]].live_bytes, all[groups[i]].peak_bytes / 2) >
            MAX(chief->live_bytes, chief->peak_bytes / 2))
            chief = &all[groups[i]];
    *finding = (struct finding){.verdict = judgement.verdict,
                                .process = chief->process,
                                .pool = chief->pool,
                                .path = path,
                                .stack = chief->stack,
                                .site = blame_stack(line->leaks->blame, chief->stack),
                                .is_runtime = owner != OWNER_PROGRAM && !is_accused,
                                .is_container = is_accused && judgement.is_container,
                                .is_unsettled = judgement.is_unsettled && owner == OWNER_PROGRAM,
                                .has_ended = profile.clock->has_ended,
                                .allocations = profile.sum.allocations.count,
                                .freed_blocks = profile.sum.freed_blocks,
                                .live_blocks = group_live_blocks(&profile.sum),
                                .live_bytes = profile.sum.live_bytes,
                                .live_bytes_variance = profile.sum.live_variance,
                                .held_bytes = (uint64_t)fmin(judgement.held_bytes, 0x1p63),
                                .unit_path = is_accused ? unit_path : ROOT_PATH};
    finding->groups.items = memcpy(xcalloc(count, sizeof *groups), groups, count * sizeof *groups);
    finding->groups.count = finding->groups.capacity = count;
    if (is_accused)
        describe_growth(&profile, &judgement.rise, finding);
    for (size_t i = 0; is_accused && i < count; i++)
        add_places_of(line->leaks, &all[groups[i]], finding);
    return true;
}

// A suspect that frees nothing may share its line with calls that do free.
static void borrow_frees(const struct line *line, struct finding *suspect) {
    const struct history *history = line->leaks->history;
    if (suspect->freed_blocks || suspect->verdict != VERDICT_LEAKED)
        return;
    for (size_t i = 0; i < line->count; i++) {
        const struct group *group = &history->groups.items[line->groups[i]];
        if (!group->live_bytes && group->freed_blocks >= MIN_STEPS)
            add_places_of(line->leaks, group, suspect);
    }
}

static void keep_finding(const struct line *line, struct finding *finding) {
    uint32_t hider = line->keyed->key[KEY_SUPPRESSION];
    if (hider == NO_ID) {
        borrow_frees(line, finding);
        ARRAY_PUSH(&line->leaks->findings, *finding);
        return;
    }
    struct suppression *suppression = &line->leaks->settings.suppressions->lines.items[hider];
    suppression->findings++;
    suppression->suspects += is_accusation(finding->verdict);
    line->leaks->suppressed_suspects += is_accusation(finding->verdict);
    suppression->live_blocks += finding->live_blocks;
    add_saturating(&suppression->live_bytes, finding->live_bytes);
    add_saturating(&suppression->held_bytes, finding->held_bytes);
    finding_release(finding);
}

typedef ARRAY(struct finding) finding_list;

// Each stack is judged alone, so that a healthy caller does not hide a leaking one; then the rest
// together, as a leak may be spread thinly over many stacks. True if there is a suspect.
static bool judge_path(const struct line *line, size_t first, size_t count, finding_list *found) {
    const struct group *all = line->leaks->history->groups.items;
    uint32_t path = line->keyed[first].key[KEY_PATH];
    struct finding suspects[VERDICT_GROWING + 1] = {0}, finding;
    ARRAY(uint32_t) rest = {0};
    for (const uint32_t *group = &line->groups[first]; group < &line->groups[first + count];
         group++) {
        bool may_grow = count > 1 && all[*group].levels && all[*group].allocations.count >= 4;
        if (may_grow && make_finding(line, group, 1, path, true, &finding))
            finding_absorb(&suspects[finding.verdict], &finding);
        else
            ARRAY_PUSH(&rest, *group);
    }
    if (rest.count && make_finding(line, rest.items, rest.count, path, false, &finding)) {
        if (is_accusation(finding.verdict))
            finding_absorb(&suspects[finding.verdict], &finding);
        else
            ARRAY_PUSH(found, finding);
    }
    free(rest.items);
    // The nodes of a hash table that is never freed leak, and its array grows: that is one bug.
    if (suspects[VERDICT_LEAKED].groups.count && suspects[VERDICT_GROWING].is_container)
        finding_absorb(&suspects[VERDICT_LEAKED], &suspects[VERDICT_GROWING]);
    for (size_t i = 0; i < COUNT_OF(suspects); i++)
        if (suspects[i].groups.count)
            ARRAY_PUSH(found, suspects[i]);
    return suspects[VERDICT_LEAKED].groups.count || suspects[VERDICT_GROWING].groups.count;
}

// The outermost of what neighbours have in common: in a deep recursion they are close.
static uint32_t common_path(const struct line *line) {
    const struct span_path *paths = line->leaks->analysis->catalog->paths.items;
    uint32_t common = line->keyed[0].key[KEY_PATH];
    for (size_t i = 1; i < line->count && common != ROOT_PATH; i++) {
        uint32_t one = line->keyed[i - 1].key[KEY_PATH], other = line->keyed[i].key[KEY_PATH];
        while (one != other) {
            uint32_t *later = other > one ? &other : &one;
            *later = paths[*later].parent;
        }
        common = MIN(common, one);
    }
    return common;
}

static size_t count_alike(const struct keyed_group *keyed, size_t count, size_t keys) {
    size_t alike = 1;
    while (alike < count && memcmp(keyed[0].key, keyed[alike].key, keys * sizeof(uint32_t)) == 0)
        alike++;
    return alike;
}

static void judge_line(struct line *line) {
    history_profile(line->leaks->history, line->groups, line->count, &line->whole);
    finding_list found = {0};
    bool has_suspect = false;
    size_t path_count = 0;
    for (size_t first = 0, count; first < line->count; first += count, path_count++) {
        count = count_alike(&line->keyed[first], line->count - first, KEY_PATH + 1);
        has_suspect |= judge_path(line, first, count, &found);
    }
    // A leak may be spread thinly over many span paths, too.
    struct finding whole;
    bool is_one = !has_suspect && path_count > 1 &&
                  make_finding(line, line->groups, line->count, common_path(line), true, &whole);
    if (is_one)
        keep_finding(line, &whole);
    for (size_t i = 0; i < found.count; i++) {
        if (is_one)
            finding_release(&found.items[i]);
        else
            keep_finding(line, &found.items[i]);
    }
    free(found.items);
}

static int compare_keys(const void *left_group, const void *right_group) {
    const struct keyed_group *left = left_group, *right = right_group;
    for (size_t i = 0; i < KEY_COUNT; i++)
        if (left->key[i] != right->key[i])
            return left->key[i] < right->key[i] ? -1 : 1;
    return 0;
}

static size_t key_groups(struct leaks *leaks, struct keyed_group *keyed) {
    const struct history *history = leaks->history;
    struct suppressions *suppressions = leaks->settings.suppressions;
    struct owner_cache owners = {.analysis = leaks->analysis};
    size_t count = 0;
    for (uint32_t id = 0; id < history->groups.count; id++) {
        const struct group *group = &history->groups.items[id];
        // What an image held when it called exec is neither freed nor leaked.
        if (history->trace->processes.items[group->process].end == PROCESS_EXECED)
            continue;
        struct source_frame source = blame_stack(leaks->blame, group->stack).source;
        uint32_t hider =
            suppressions && suppressions->lines.count
                ? suppressions_match(suppressions, leaks->analysis, group->stack, group->path)
                : NO_ID;
        keyed[count++] = (struct keyed_group){{group->process, group->pool, hider,
                                               stack_owner(&owners, group->stack),
                                               source.function->id, source.line, group->path, id}};
    }
    free(owners.frames.items);
    return count;
}

void gather_findings(struct leaks *leaks) {
    struct keyed_group *keyed = xcalloc(leaks->history->groups.count + 1, sizeof *keyed);
    size_t count = key_groups(leaks, keyed);
    qsort(keyed, count, sizeof *keyed, compare_keys);
    uint32_t *groups = xcalloc(count + 1, sizeof *groups);
    for (size_t i = 0; i < count; i++)
        groups[i] = keyed[i].key[KEY_GROUP];
    struct line line = {.leaks = leaks};
    for (size_t first = 0; first < count; first += line.count) {
        line.keyed = &keyed[first];
        line.groups = &groups[first];
        line.count = count_alike(line.keyed, count - first, KEY_LINE + 1);
        judge_line(&line);
    }
    free(groups);
    free(keyed);
}
