#include "analyze/model/leaks/findings.h"

#include "analyze/model/leaks/rules.h"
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

// Of the functions inlined at a call of free, the user's. The trace has no stack for a free, so
// there is none if a library made the call.
static struct source_frame freeing_source(const struct leaks *leaks, uint32_t caller) {
    struct source_frames sources = analysis_frames(leaks->analysis, caller);
    for (size_t i = 0; i < sources.count; i++)
        if (blame_role(leaks->blame, caller, &sources.items[i]) == FRAME_OWN)
            return sources.items[i];
    return (struct source_frame){0};
}

static void add_places_of(const struct leaks *leaks, const struct group *group,
                          struct finding *finding) {
    const struct listed_place *places = leaks->history->places.items;
    for (uint32_t at = group->places; at; at = places[at].next) {
        struct source_frame source = freeing_source(leaks, places[at].caller);
        if (source.function || places[at].path != ROOT_PATH)
            add_place(finding, (struct free_place){source, places[at].path, places[at].blocks});
    }
}

void finding_absorb(struct finding *whole, struct finding *part) {
    if (!whole->groups.count) {
        *whole = *part;
        *part = (struct finding){0};
        return;
    }
    whole->has_other_callers |= part->has_other_callers || part->callers != whole->callers;
    if (part->growth_bytes > whole->growth_bytes) {
        whole->stack = part->stack;
        whole->site = part->site;
        whole->callers = part->callers;
        whole->is_container = part->is_container;
        whole->is_gathered = part->is_gathered;
    }
    whole->certainty = MIN(whole->certainty, part->certainty);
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
    double slack = fmin(rise->longest_gap * 2, rise->length / 8);
    double from = profile_work(profile, rise->start), to = profile_work(profile, rise->end);
    double overlap = (to + slack >= last ? last : to) - (from - slack <= first ? first : from);
    return (uint64_t)fmax(round((double)unit->count * overlap / (last - first)), 1);
}

static uint64_t weight(const struct group *group, bool of_losses) {
    if (of_losses)
        return all_lost_bytes(&group->remnants->led);
    uint64_t lost_bytes = group_lost_bytes(group);
    return MAX(group->sums.live_bytes - lost_bytes, (group->sums.peak_bytes - lost_bytes) / 2);
}

// The stack of the callers of the function that is blamed.
static uint32_t callers_of(const struct leaks *leaks, const struct group *group) {
    return leaks->analysis->catalog->stacks.items[blame_stack(leaks->blame, group->stack).stack]
        .parent;
}

// Some groups of a line, and the span path that they have in common.
struct part {
    const uint32_t *groups;
    size_t count;
    uint32_t path;
};

// Returns the path of the span that repeats around it.
static uint32_t profile_part(const struct line *line, struct part part, struct profile *profile) {
    const struct history *history = line->leaks->history;
    uint32_t process = line->keyed->key[KEY_PROCESS];
    profile_build(history, part.groups, part.count, profile);
    const struct span_activity *span = history_span(history, process, part.path);
    if (!span || span->unit_path == ROOT_PATH)
        return ROOT_PATH;
    profile->unit = &history_span(history, process, span->unit_path)->instances;
    return span->unit_path;
}

// Fills in what all kinds of finding have. It has its verdict already.
static void describe_site(const struct line *line, struct part part, const struct profile *profile,
                          struct finding *finding) {
    const struct group *all = line->leaks->history->groups.items, *chief = &all[part.groups[0]];
    for (size_t i = 0; i < part.count; i++) {
        const struct group *group = &all[part.groups[i]];
        if (weight(group, is_lost(finding)) > weight(chief, is_lost(finding)))
            chief = group;
        if (is_accusation(finding->verdict))
            add_places_of(line->leaks, group, finding);
        ARRAY_PUSH(&finding->groups, part.groups[i]);
    }
    finding->process = chief->process;
    finding->pool = chief->pool;
    finding->path = part.path;
    finding->stack = chief->stack;
    finding->site = blame_stack(line->leaks->blame, chief->stack);
    finding->callers = callers_of(line->leaks, chief);
    for (size_t i = 0; is_accusation(finding->verdict) && i < part.count; i++)
        if (weight(&all[part.groups[i]], is_lost(finding)))
            finding->has_other_callers |=
                callers_of(line->leaks, &all[part.groups[i]]) != finding->callers;
    finding->has_ended = profile->process->has_ended;
    finding->allocations = profile->sums.allocations.count;
    finding->freed_blocks = profile->sums.freed_blocks;
}

static struct finding make_lost_finding(const struct line *line, struct part part) {
    struct profile profile;
    uint32_t unit_path = profile_part(line, part, &profile);
    uint64_t bytes = all_lost_bytes(&profile.lost);
    struct rise rise = measure_rise(&profile, profile.led, profile.end, 0);
    struct finding finding = {.verdict = VERDICT_LEAKED,
                              .certainty = CERTAINTY_PROVEN,
                              .is_burst = is_burst(&profile, &rise),
                              .live_blocks = profile.lost.blocks + profile.lost.indirect_blocks,
                              .live_bytes = bytes,
                              .live_bytes_variance = profile.lost_variance,
                              .held_bytes = bytes,
                              .lost = profile.lost,
                              .growth_bytes = bytes,
                              .growth_bytes_variance = profile.lost_variance,
                              .growth_start_ns = profile.first_loss_ns,
                              .growth_end_ns = profile.last_loss_ns,
                              .unit_path = unit_path};
    if (profile.unit && !finding.is_burst && loss_count(&profile.lost) >= leak_rules.least_steps)
        finding.unit_instances = instances_during(&profile, &rise);
    finding.is_early = is_early(&profile, &rise);
    describe_site(line, part, &profile, &finding);
    // What a runtime loses once, as an allocator may when it starts, is not the program's to mend.
    if (line->keyed->key[KEY_OWNER] == OWNER_RUNTIME && loss_count(&profile.lost) == 1) {
        finding.verdict = VERDICT_ONE_TIME;
        finding.certainty = CERTAINTY_LIKELY;
        finding.is_runtime = true;
        finding.lost = (struct lost_sums){0};
        finding.growth_bytes = 0;
    }
    return finding;
}

static void describe_growth(const struct profile *profile, const struct rise *rise,
                            struct finding *finding) {
    // The last of a rise may share its slice with the shutdown, where only the peak shows it.
    double bytes = rise->bytes, top = rise->earlier_bytes + bytes;
    double unseen = (double)profile->sums.peak_bytes - top;
    if (finding->verdict == VERDICT_GROWING && unseen > 0 && unseen <= 3 * bytes / rise->steps &&
        top > profile->held[profile->end] && !finding->is_container) {
        bytes += unseen;
        finding->held_bytes = profile->sums.peak_bytes;
    }
    finding->growth_bytes = (uint64_t)fmin(bytes, 0x1p63);
    finding->growth_bytes_variance =
        profile->sums.allocated_variance / profile->sums.allocated_bytes * bytes;
    finding->growth_start_ns = profile->time_ns[rise->start];
    finding->growth_end_ns = profile->time_ns[rise->end];
    if (profile->unit)
        finding->unit_instances = instances_during(profile, rise);
}

// Judges the blocks that are not lost. False if they make no finding, or, with `only_accused`, no
// suspect.
static bool make_finding(const struct line *line, struct part part, bool only_accused,
                         struct finding *finding) {
    const struct leaks *leaks = line->leaks;
    const uint32_t *key = line->keyed->key;
    struct profile profile;
    uint32_t unit_path = profile_part(line, part, &profile);
    struct site site = {.profile = &profile,
                        .line = &line->whole,
                        .is_scanned =
                            losses_of_process(leaks->losses, key[KEY_PROCESS])->proof != NULL,
                        .is_in_heap = key[KEY_POOL] == HEAP_POOL,
                        .is_runtime = key[KEY_OWNER] == OWNER_RUNTIME,
                        .peak_bytes = leaks->analysis->result->totals.peak_bytes};
    struct judgement judgement = judge(&site);
    bool is_accused = is_accusation(judgement.verdict);
    if (!is_accused && (only_accused || !was_held(&site)))
        return false;
    *finding = (struct finding){.verdict = judgement.verdict,
                                .certainty = judgement.certainty,
                                .is_runtime = key[KEY_OWNER] != OWNER_PROGRAM && !is_accused,
                                .is_container = judgement.is_container,
                                .is_gathered = judgement.is_gathered,
                                .live_blocks = profile.live_blocks,
                                .live_bytes = profile.sums.live_bytes,
                                .live_bytes_variance = profile.sums.live_variance,
                                .held_bytes = (uint64_t)fmin(held_bytes(&site), 0x1p63),
                                .unit_path = is_accused ? unit_path : ROOT_PATH};
    describe_site(line, part, &profile, finding);
    if (is_accused)
        describe_growth(&profile, &judgement.rise, finding);
    return true;
}

// A suspect that frees nothing may share its line with calls that do free.
static void borrow_frees(const struct line *line, struct finding *suspect) {
    const struct history *history = line->leaks->history;
    if (suspect->freed_blocks || suspect->verdict != VERDICT_LEAKED || suspect->is_early ||
        suspect->allocations < leak_rules.least_steps)
        return;
    for (size_t i = 0; i < line->count; i++) {
        const struct group *group = &history->groups.items[line->groups[i]];
        if (!group->sums.live_bytes && group->sums.freed_blocks >= leak_rules.least_steps)
            add_places_of(line->leaks, group, suspect);
    }
}

static void keep_finding(const struct line *line, struct finding finding) {
    uint32_t hider = line->keyed->key[KEY_SUPPRESSION];
    if (hider == NO_ID) {
        borrow_frees(line, &finding);
        ARRAY_PUSH(&line->leaks->findings, finding);
        return;
    }
    struct suppression *suppression = &line->leaks->settings.suppressions->lines.items[hider];
    suppression->findings++;
    suppression->suspects += is_accusation(finding.verdict);
    line->leaks->suppressed_suspects += is_accusation(finding.verdict);
    suppression->live_blocks += finding.live_blocks;
    add_saturating(&suppression->live_bytes, finding.live_bytes);
    add_saturating(&suppression->held_bytes, finding.held_bytes);
    line->leaks->hides_losses |= is_lost(&finding);
    add_losses(&suppression->lost, &finding.lost);
    finding_release(&finding);
}

typedef ARRAY(struct finding) finding_list;

// Growth can move from one stack to another, as when a JIT compiler replaces a caller. Then only
// all stacks together show its size, and replace what was found from `first_found` on.
static void prefer_whole(const struct line *line, struct part part, struct finding *suspects,
                         finding_list *found, size_t first_found) {
    struct finding whole;
    double bytes = (double)suspects[VERDICT_LEAKED].growth_bytes +
                   (double)suspects[VERDICT_GROWING].growth_bytes;
    if (part.count == 1 || bytes == 0 || !make_finding(line, part, true, &whole))
        return;
    if ((double)whole.growth_bytes <= (1 + leak_rules.minor_share) * bytes) {
        finding_release(&whole);
        return;
    }
    while (found->count > first_found)
        finding_release(&found->items[--found->count]);
    finding_release(&suspects[VERDICT_LEAKED]);
    finding_release(&suspects[VERDICT_GROWING]);
    suspects[whole.verdict] = whole;
}

// Each stack is judged alone, so that a healthy caller does not hide a leaking one; then the rest
// together, as a leak may be spread thinly over many stacks. True if there is a suspect.
static bool judge_path(const struct line *line, size_t first, size_t count, finding_list *found) {
    const struct group *all = line->leaks->history->groups.items;
    uint32_t path = line->keyed[first].key[KEY_PATH];
    struct finding suspects[VERDICT_GROWING + 1] = {0}, finding;
    ARRAY(uint32_t) rest = {0};
    size_t first_found = found->count;
    for (const uint32_t *group = &line->groups[first]; group < &line->groups[first + count];
         group++) {
        bool may_grow = count > 1 && all[*group].level_count >= leak_rules.least_doublings;
        if (may_grow && make_finding(line, (struct part){group, 1, path}, true, &finding))
            finding_absorb(&suspects[finding.verdict], &finding);
        else
            ARRAY_PUSH(&rest, *group);
    }
    if (rest.count &&
        make_finding(line, (struct part){rest.items, rest.count, path}, false, &finding)) {
        if (is_accusation(finding.verdict))
            finding_absorb(&suspects[finding.verdict], &finding);
        else
            ARRAY_PUSH(found, finding);
    }
    free(rest.items);
    prefer_whole(line, (struct part){&line->groups[first], count, path}, suspects, found,
                 first_found);
    // The nodes of a hash table that is never freed leak, and its array grows: that is one bug.
    if (suspects[VERDICT_LEAKED].groups.count && suspects[VERDICT_GROWING].is_container)
        finding_absorb(&suspects[VERDICT_LEAKED], &suspects[VERDICT_GROWING]);
    for (size_t i = 0; i < COUNT_OF(suspects); i++)
        if (suspects[i].groups.count)
            ARRAY_PUSH(found, suspects[i]);
    return suspects[VERDICT_LEAKED].groups.count || suspects[VERDICT_GROWING].groups.count;
}

// Of groups in order of path: the outermost of what neighbours have in common, since in a deep
// recursion they are close.
static struct part across_paths(const struct line *line, const uint32_t *groups, size_t count) {
    const struct span_path *paths = line->leaks->analysis->catalog->paths.items;
    const struct group *all = line->leaks->history->groups.items;
    uint32_t common = all[groups[0]].path;
    for (size_t i = 1; i < count && common != ROOT_PATH; i++) {
        uint32_t one = all[groups[i - 1]].path, other = all[groups[i]].path;
        while (one != other) {
            uint32_t *later = other > one ? &other : &one;
            *later = paths[*later].parent;
        }
        common = MIN(common, one);
    }
    return (struct part){groups, count, common};
}

static size_t count_alike(const struct keyed_group *keyed, size_t count, size_t keys) {
    size_t alike = 1;
    while (alike < count && memcmp(keyed[0].key, keyed[alike].key, keys * sizeof(uint32_t)) == 0)
        alike++;
    return alike;
}

// One finding for each span path that loses blocks, but one for all if many lose a few each.
static void report_losses(const struct line *line) {
    const struct group *all = line->leaks->history->groups.items;
    ARRAY(uint32_t) losers = {0}, thin = {0};
    ARRAY(struct part) parts = {0};
    for (size_t i = 0; i < line->count; i++)
        if (all[line->groups[i]].remnants && has_losses(&all[line->groups[i]].remnants->led))
            ARRAY_PUSH(&losers, line->groups[i]);
    for (size_t first = 0, end = 0; first < losers.count; first = end) {
        struct part part = {&losers.items[first], 0, all[losers.items[first]].path};
        uint64_t losses = 0;
        for (; end < losers.count && all[losers.items[end]].path == part.path; end++, part.count++)
            losses += loss_count(&all[losers.items[end]].remnants->led);
        if (losses >= leak_rules.least_steps) {
            keep_finding(line, make_lost_finding(line, part));
            continue;
        }
        ARRAY_PUSH(&parts, part);
        for (size_t i = first; i < end; i++)
            ARRAY_PUSH(&thin, losers.items[i]);
    }
    if (parts.count >= leak_rules.least_steps)
        keep_finding(line, make_lost_finding(line, across_paths(line, thin.items, thin.count)));
    else
        for (size_t i = 0; i < parts.count; i++)
            keep_finding(line, make_lost_finding(line, parts.items[i]));
    free(losers.items);
    free(thin.items);
    free(parts.items);
}

static void judge_line(struct line *line) {
    profile_build(line->leaks->history, line->groups, line->count, &line->whole);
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
                  make_finding(line, across_paths(line, line->groups, line->count), true, &whole);
    if (is_one)
        keep_finding(line, whole);
    for (size_t i = 0; i < found.count; i++) {
        if (is_one)
            finding_release(&found.items[i]);
        else
            keep_finding(line, found.items[i]);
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
        report_losses(&line);
        judge_line(&line);
    }
    free(groups);
    free(keyed);
}
