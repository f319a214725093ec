#include "analyze/model/leaks/findings.h"
#include "analyze/model/leaks/verdict.h"

#include <math.h>
#include <string.h>

_Static_assert((int)MAX_CURVE_POINTS > (int)MAX_SLICES, "a curve has a point for each boundary");

const char *const verdict_names[VERDICT_COUNT] = {"leaked", "growing", "bounded", "one-time"};

struct leaks *leaks_create(struct analysis *analysis, struct blame *blame,
                           const struct leak_settings *settings) {
    struct leaks *leaks = xcalloc(1, sizeof *leaks);
    leaks->analysis = analysis;
    leaks->blame = blame;
    if (settings)
        leaks->settings = *settings;
    leaks->history = history_create(leaks);
    return leaks;
}

void leaks_destroy(struct leaks *leaks) {
    if (!leaks)
        return;
    for (size_t i = 0; i < leaks->findings.count; i++)
        if (leaks->pid)
            free(leaks->findings.items[i].distinctions.items);
        else
            finding_release(&leaks->findings.items[i]);
    free(leaks->findings.items);
    explainer_destroy(leaks->explainer);
    if (!leaks->pid)
        history_destroy(leaks->history);
    free(leaks);
}

static int descending(uint64_t left, uint64_t right) {
    return (left < right) - (left > right);
}

static int standing(const struct finding *finding) {
    return is_accusation(finding->verdict) ? 0 : finding->is_runtime ? 2 : 1;
}

static int compare_findings(const void *left_finding, const void *right_finding) {
    const struct finding *left = left_finding, *right = right_finding;
    int order = standing(left) - standing(right);
    order = order ? order : descending(left->growth_bytes, right->growth_bytes);
    order = order ? order : descending(left->held_bytes, right->held_bytes);
    return order ? order : descending(right->groups.items[0], left->groups.items[0]);
}

static int compare_places(const void *left_place, const void *right_place) {
    const struct free_place *left = left_place, *right = right_place;
    int order = descending(left->blocks, right->blocks);
    return order ? order
                 : descending(id_pair(right->source.line, right->path),
                              id_pair(left->source.line, left->path));
}

static void rank(struct leaks *leaks) {
    struct finding *findings = leaks->findings.items;
    leaks->suspect_count = 0;
    if (!findings)
        return;
    qsort(findings, leaks->findings.count, sizeof *findings, compare_findings);
    for (size_t i = 0; i < leaks->findings.count; i++)
        leaks->suspect_count += is_accusation(findings[i].verdict);
}

// The call of the function that holds the finding's line, or 0 if the user's code made none.
static uint64_t calling_place(const struct leaks *leaks, const struct finding *finding) {
    const struct stack_node *stacks = leaks->analysis->catalog->stacks.items;
    const struct stack_node *node = &stacks[finding->site.stack];
    if (!finding->site.is_own)
        return 0;
    if (finding->site.source.is_inlined) {
        struct source_frames sources = analysis_frames(leaks->analysis, node->frame);
        return id_pair(node->parent, sources.items[finding->site.inline_index + 1].line);
    }
    bool is_outermost = node->parent <= UNKNOWN_STACK ||
                        blame_skips_module(leaks->blame, stacks[node->parent].frame);
    return is_outermost ? 0 : id_pair(node->parent, 0);
}

// As the parts of one object are: made in one call of one function, block for block.
static bool grow_in_step(const struct leaks *leaks, const struct finding *a,
                         const struct finding *b) {
    return a->site.source.function == b->site.source.function && a->process == b->process &&
           a->verdict == b->verdict && a->pool == b->pool && a->path == b->path &&
           a->allocations == b->allocations && a->freed_blocks == b->freed_blocks &&
           calling_place(leaks, a) && calling_place(leaks, a) == calling_place(leaks, b);
}

static void join_suspects(struct leaks *leaks) {
    struct finding *findings = leaks->findings.items;
    struct id_map firsts = {0};
    size_t kept = 0;
    for (size_t i = 0; i < leaks->findings.count; i++) {
        struct finding *part = &findings[i];
        size_t first = kept;
        if (is_accusation(part->verdict)) {
            uint64_t key = id_pair(part->process, part->site.source.function->id) ^
                           part->allocations * UINT64_C(0x9e3779b97f4a7c15);
            first = id_map_intern(&firsts, key, (uint32_t)kept);
        }
        if (first != kept && grow_in_step(leaks, &findings[first], part)) {
            ARRAY_PUSH(&findings[first].other_sites, part->site);
            finding_absorb(&findings[first], part);
        } else {
            findings[kept++] = *part;
        }
    }
    leaks->findings.count = kept;
    id_map_release(&firsts);
}

static void note_limits(struct leaks *leaks) {
    const struct trace *trace = leaks->analysis->trace;
    const struct replay_options *options = &leaks->analysis->options;
    leaks->is_too_short = true;
    leaks->is_blind = trace->untraced.count > 0 && !leaks->pid && !options->pid;
    for (size_t i = 0; i < trace->processes.count; i++) {
        const struct trace_process *process = &trace->processes.items[i];
        if (!leaks->analysis->result->processes[i].is_chosen ||
            (leaks->pid && process->pid != leaks->pid))
            continue;
        leaks->is_blind |= (process->flags & PROCESS_OWN_MALLOC) ||
                           (process->end == PROCESS_EXECED && process->successor == NO_ID);
        if (process->end != PROCESS_EXECED)
            leaks->is_too_short &= is_too_short_to_tell(&leaks->history->clocks[i]);
    }
}

static void finish(void *context) {
    struct history *history = context;
    struct leaks *leaks = history->leaks;
    history_finish(history);
    gather_findings(leaks);
    rank(leaks);
    join_suspects(leaks);
    rank(leaks);
    for (size_t i = 0; i < leaks->suspect_count; i++) {
        struct finding *suspect = &leaks->findings.items[i];
        if (suspect->free_places.count)
            qsort(suspect->free_places.items, suspect->free_places.count, sizeof(struct free_place),
                  compare_places);
    }
    note_limits(leaks);
}

struct model leaks_model(struct leaks *leaks) {
    struct model model = {history_listener(leaks->history), finish};
    model.listener.wants_all_pools = !leaks->analysis->options.pool;
    return model;
}

struct leaks *leaks_of_pid(const struct leaks *whole, uint32_t pid) {
    struct leaks *part = xcalloc(1, sizeof *part);
    *part = (struct leaks){whole->analysis, whole->blame, pid, .history = whole->history};
    for (size_t i = 0; i < whole->findings.count; i++) {
        struct finding finding = whole->findings.items[i];
        if (whole->analysis->trace->processes.items[finding.process].pid != pid)
            continue;
        memset(&finding.distinctions, 0, sizeof finding.distinctions);
        ARRAY_PUSH(&part->findings, finding);
        part->suspect_count += is_accusation(finding.verdict);
    }
    note_limits(part);
    return part;
}

size_t finding_curve(const struct leaks *leaks, const struct finding *finding,
                     struct curve_point points[MAX_CURVE_POINTS]) {
    struct profile profile;
    history_profile(leaks->history, finding->groups.items, finding->groups.count, &profile);
    const struct clock *clock = profile.clock;
    for (size_t b = 0; b < clock->slices.count; b++)
        points[b] = (struct curve_point){clock->slices.items[b].start_ns,
                                         (uint64_t)fmin(fmax(profile.floor[b], 0), 0x1p63)};
    return clock->slices.count;
}
