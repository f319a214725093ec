#include "analyze/model/leaks/findings.h"

#include "analyze/model/leaks/rules.h"
#include "analyze/model/leaks/verdict.h"

#include <math.h>
#include <sys/param.h>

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

void add_places_of(const struct line *line, const struct group *group, struct finding *finding) {
    const struct listed_place *places = line->leaks->history->places.items;
    for (uint32_t at = group->places; at; at = places[at].next) {
        pthread_mutex_lock(line->lock);
        struct source_frame source = freeing_source(line->leaks, places[at].caller);
        pthread_mutex_unlock(line->lock);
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
        whole->may_replace = part->may_replace;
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

static struct blamed_frame site_of(const struct line *line, uint32_t stack) {
    pthread_mutex_lock(line->lock);
    struct blamed_frame site = blame_stack(line->leaks->blame, stack);
    pthread_mutex_unlock(line->lock);
    return site;
}

// The stack of the callers of the function that is blamed.
static uint32_t callers_of(const struct leaks *leaks, const struct blamed_frame *site) {
    return leaks->analysis->catalog->stacks.items[site->stack].parent;
}

// Returns the path of the span that repeats around it.
static uint32_t profile_part(const struct line *line, struct part part, struct profile *profile) {
    const struct history *history = line->leaks->history;
    uint32_t process = line->process;
    if (part.count == line->count)
        *profile = line->whole;
    else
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
    const struct history *history = line->leaks->history;
    uint64_t greatest = 0;
    for (size_t i = 0; i < part.count; i++) {
        struct group group = history_group(history, part.groups[i]);
        if (i == 0 || weight(&group, is_lost(finding)) > greatest) {
            greatest = weight(&group, is_lost(finding));
            finding->stack = group.stack;
        }
        if (is_accusation(finding->verdict))
            add_places_of(line, &group, finding);
    }
    (void)ARRAY_AT(&finding->groups, part.count - 1);
    memcpy(finding->groups.items, part.groups, part.count * sizeof *part.groups);
    finding->process = line->process;
    finding->pool = line->pool;
    finding->path = part.path;
    finding->site = site_of(line, finding->stack);
    finding->callers = callers_of(line->leaks, &finding->site);
    for (size_t i = 0; is_accusation(finding->verdict) && i < part.count; i++) {
        struct group group = history_group(history, part.groups[i]);
        struct blamed_frame site = site_of(line, group.stack);
        finding->has_other_callers |=
            weight(&group, is_lost(finding)) && callers_of(line->leaks, &site) != finding->callers;
    }
    finding->has_ended = profile->process->has_ended;
    finding->allocations = profile->sums.allocations.count;
    finding->freed_blocks = profile->sums.freed_blocks;
}

struct finding make_lost_finding(const struct line *line, struct part part) {
    struct profile profile;
    uint32_t unit_path = profile_part(line, part, &profile);
    uint64_t bytes = all_lost_bytes(&profile.lost);
    struct rise rise = measure_rise(&profile, profile.led, 0, profile.end, 0);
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
    if (line->owner == OWNER_RUNTIME && loss_count(&profile.lost) == 1) {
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

bool make_finding(const struct line *line, struct part part, bool only_accused,
                  struct finding *finding) {
    const struct leaks *leaks = line->leaks;
    struct profile profile;
    uint32_t unit_path = profile_part(line, part, &profile);
    struct site site = {
        .profile = &profile,
        .line = &line->whole,
        .is_scanned = losses_of_process(leaks->losses, line->process)->proof != NULL,
        .starts_late = leaks->analysis->trace->processes.items[line->process].starts_late,
        .is_in_heap = line->pool == HEAP_POOL,
        .is_runtime = line->owner == OWNER_RUNTIME,
        .peak_bytes = leaks->peak_bytes};
    struct judgement judgement = judge(&site);
    bool is_accused = is_accusation(judgement.verdict);
    if (!is_accused && (only_accused || !was_held(&site)))
        return false;
    *finding = (struct finding){.verdict = judgement.verdict,
                                .certainty = judgement.certainty,
                                .is_runtime = line->owner != OWNER_PROGRAM && !is_accused,
                                .is_container = judgement.is_container,
                                .is_gathered = judgement.is_gathered,
                                .may_replace = judgement.may_replace,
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
