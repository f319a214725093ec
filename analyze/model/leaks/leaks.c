#include "analyze/model/leaks/findings.h"
#include "analyze/model/leaks/rules.h"
#include "analyze/model/leaks/verdict.h"
#include "analyze/support/memory_guard.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

_Static_assert((int)MAX_CURVE_POINTS > (int)MAX_SLICES, "a curve has a point for each boundary");

const char *const verdict_names[VERDICT_COUNT] = {"leaked", "growing", "bounded", "one-time"};
const char *const certainty_names[CERTAINTY_COUNT] = {"proven", "likely", "unsure"};

struct leaks *leaks_create(struct analysis *analysis, struct blame *blame,
                           const struct leak_settings *settings) {
    struct leaks *leaks = xcalloc(1, sizeof *leaks);
    leaks->analysis = analysis;
    leaks->blame = blame;
    if (settings)
        leaks->settings = *settings;
    leaks->losses = losses_create(analysis);
    leaks->held_by = held_by_create(analysis, blame);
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
    free(leaks->unscanned.items);
    if (!leaks->pid) {
        history_destroy(leaks->history);
        losses_destroy(leaks->losses);
        held_by_destroy(leaks->held_by);
    }
    free(leaks);
}

void leaks_abandon(struct leaks *leaks) {
    if (is_sanitized())
        leaks_destroy(leaks);
}

// What may go on without bound comes first.
enum standing {
    RANK_UNBOUNDED,
    RANK_LOST_AT_START,
    RANK_LOST_ONCE,
    RANK_SMALL_AND_UNSURE,
    RANK_HEALTHY,
    RANK_RUNTIME
};

static enum standing standing(const struct finding *finding) {
    if (!is_accusation(finding->verdict))
        return finding->is_runtime ? RANK_RUNTIME : RANK_HEALTHY;
    if (is_lost(finding) && loss_count(&finding->lost) == 1)
        return RANK_LOST_ONCE;
    if (finding->is_major)
        return RANK_UNBOUNDED;
    if (finding->is_early)
        return RANK_LOST_AT_START;
    return finding->certainty == CERTAINTY_UNSURE ? RANK_SMALL_AND_UNSURE : RANK_UNBOUNDED;
}

// A pool's slabs name no culprit, so they give way to any finding that may explain them.
static uint64_t ranked_bytes(const struct finding *finding) {
    double weight = finding->site.pool ? leak_rules.minor_share : 1;
    return (uint64_t)fmin(weight * (double)finding->growth_bytes, 0x1p63);
}

static int compare_findings(const void *left_finding, const void *right_finding) {
    const struct finding *left = left_finding, *right = right_finding;
    int order = (int)standing(left) - (int)standing(right);
    order = order ? order : compare_numbers(ranked_bytes(right), ranked_bytes(left));
    order = order ? order : compare_numbers(right->held_bytes, left->held_bytes);
    return order ? order
                 : compare_numbers(id_pair(left->process, left->groups.items[0]),
                                   id_pair(right->process, right->groups.items[0]));
}

static int compare_places(const void *left_place, const void *right_place) {
    const struct free_place *left = left_place, *right = right_place;
    int order = compare_numbers(right->blocks, left->blocks);
    return order ? order
                 : compare_numbers(id_pair(left->source.line, left->path),
                                   id_pair(right->source.line, right->path));
}

// The first `count` findings, which include all suspects.
static void rank(struct leaks *leaks, size_t count) {
    struct finding *findings = leaks->findings.items;
    leaks->suspect_count = 0;
    if (!findings)
        return;
    for (struct finding *finding = findings; finding < findings + count; finding++) {
        bool is_suspect = is_accusation(finding->verdict);
        bool rose = is_lost(finding) ? loss_count(&finding->lost) > 1
                                     : is_suspect || finding->allocations >= leak_rules.least_steps;
        finding->is_major = rose && !finding->is_runtime &&
                            is_large((double)finding->held_bytes, leaks->peak_bytes);
        leaks->suspect_count += is_suspect;
    }
    qsort(findings, count, sizeof *findings, compare_findings);
}

// The call of the function that holds the finding's line, or 0 if the user's code made none.
static uint64_t calling_place(const struct leaks *leaks, const struct finding *finding) {
    const struct stack_node *stacks = leaks->analysis->catalog->stacks.items;
    const struct stack_node *node = &stacks[finding->site.stack];
    if (!finding->site.is_own || finding->site.pool)
        return 0;
    if (finding->site.source.is_inlined) {
        struct source_frames sources = analysis_frames(leaks->analysis, node->frame);
        return id_pair(node->parent, sources.items[finding->site.inline_index + 1].line);
    }
    bool is_outermost = node->parent <= UNKNOWN_STACK ||
                        blame_skips_module(leaks->blame, stacks[node->parent].frame);
    return is_outermost ? 0 : id_pair(node->parent, 0);
}

// As the parts of one object are: made in one call of one function, block for block. What is lost
// needs no such guess, as a scan shows which blocks belong together.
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
        if (is_accusation(part->verdict) && !is_lost(part)) {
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

static void note_scan(struct leaks *leaks, uint32_t process) {
    const struct process_losses *losses = losses_of_process(leaks->losses, process);
    if (!losses->proof) {
        if (losses->why_no_proof && leaks->history->processes[process].now.allocated_bytes)
            ARRAY_PUSH(&leaks->unscanned, process);
        return;
    }
    leaks->scanned_count++;
    leaks->may_miss_leaks |= losses->may_miss_leaks;
    if (losses->proof->occasion != SCAN_AT_EXIT)
        leaks->early_scan = losses->proof;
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
        if (process->end == PROCESS_EXECED)
            continue;
        leaks->is_too_short &= is_too_short(&leaks->history->processes[i]);
        note_scan(leaks, (uint32_t)i);
    }
    for (size_t i = 0; i < leaks->suspect_count; i++)
        add_losses(&leaks->lost, &leaks->findings.items[i].lost);
}

// The peak of all processes together would depend on how they happened to overlap.
static uint64_t greatest_peak(const struct analysis *analysis) {
    uint64_t peak_bytes = 0;
    for (size_t i = 0; i < analysis->trace->processes.count; i++)
        if (analysis->result->processes[i].is_chosen)
            peak_bytes = MAX(peak_bytes, analysis->result->processes[i].totals.peak_bytes);
    return peak_bytes;
}

static void finish(void *context) {
    struct history *history = context;
    struct leaks *leaks = history->leaks;
    history_finish(history);
    leaks->peak_bytes = greatest_peak(leaks->analysis);
    gather_findings(leaks);
    rank(leaks, leaks->findings.count);
    size_t healthy_count = leaks->findings.count - leaks->suspect_count;
    join_suspects(leaks);
    rank(leaks, leaks->findings.count - healthy_count);
    for (size_t i = 0; i < leaks->suspect_count; i++) {
        struct finding *suspect = &leaks->findings.items[i];
        if (suspect->free_places.count)
            qsort(suspect->free_places.items, suspect->free_places.count, sizeof(struct free_place),
                  compare_places);
    }
    note_limits(leaks);
}

static void *split(void *context, struct analysis *analysis, model_list *models) {
    const struct history *history = context;
    // During a replay it is asked only about pools, which no pattern changes.
    struct blame *blame = blame_create(analysis, NULL, NULL);
    struct leaks *shard = leaks_create(analysis, blame, &history->leaks->settings);
    struct model all[] = {LEAK_MODELS(shard)};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        ARRAY_PUSH(models, all[i]);
    return shard;
}

static void merge(void *context, void *state, const struct shard_place *place) {
    struct leaks *leaks = ((struct history *)context)->leaks, *shard = state;
    losses_absorb(leaks->losses, shard->losses, place);
    held_by_absorb(leaks->held_by, shard->held_by, place);
    history_absorb(leaks->history, shard->history, place);
    struct blame *blame = shard->blame;
    leaks_destroy(shard);
    blame_destroy(blame);
}

struct model leaks_model(struct leaks *leaks) {
    struct model model = {history_listener(leaks->history), .finish = finish, .split = split,
                          .merge = merge};
    model.listener.wants_all_pools = !leaks->analysis->options.pool;
    return model;
}

struct leaks *leaks_of_pid(const struct leaks *whole, uint32_t pid) {
    struct leaks *part = xcalloc(1, sizeof *part);
    *part = (struct leaks){whole->analysis,
                           whole->blame,
                           pid,
                           .losses = whole->losses,
                           .held_by = whole->held_by,
                           .history = whole->history,
                           .peak_bytes = whole->peak_bytes};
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

struct holder_chains finding_holders(const struct leaks *leaks, const struct finding *finding) {
    if (is_lost(finding) || finding->pool != HEAP_POOL)
        return (struct holder_chains){.count = 0};
    struct block_origin *origins = xcalloc(finding->groups.count, sizeof *origins);
    for (size_t i = 0; i < finding->groups.count; i++) {
        struct group group = history_group(leaks->history, finding->groups.items[i]);
        origins[i] = (struct block_origin){group.stack, group.path};
    }
    struct holder_chains chains =
        held_by_find(leaks->held_by, finding->process, origins, finding->groups.count);
    free(origins);
    return chains;
}

static bool are_twins(const struct finding *a, const struct finding *b) {
    return a->process != b->process && a->verdict == b->verdict && a->certainty == b->certainty &&
           a->pool == b->pool && a->path == b->path &&
           a->site.source.function == b->site.source.function &&
           a->site.source.line == b->site.source.line;
}

size_t claim_twins(const struct leaks *leaks, size_t index, bool *is_claimed) {
    const struct finding *findings = leaks->findings.items;
    size_t end = index < leaks->suspect_count ? leaks->suspect_count : leaks->findings.count;
    size_t count = 0;
    for (size_t other = index + 1; other < end; other++) {
        bool is_twin = !is_claimed[other] && are_twins(&findings[index], &findings[other]);
        is_claimed[other] |= is_twin;
        count += is_twin;
    }
    return count;
}

struct cost_table finding_stacks(const struct leaks *leaks, const struct finding *finding) {
    struct cost_table table = {0};
    for (size_t i = 0; i < finding->groups.count; i++) {
        struct group group = history_group(leaks->history, finding->groups.items[i]);
        uint64_t lost_bytes = group.remnants ? all_lost_bytes(&group.remnants->led) : 0;
        uint64_t bytes = is_lost(finding)      ? lost_bytes
                         : finding->live_bytes ? group.sums.live_bytes - group_lost_bytes(&group)
                                               : group.sums.peak_bytes;
        struct site_costs site = {.path = ROOT_PATH, .stack = group.stack};
        SITE_VALUE(&site, METRIC_LIVE_BYTES) = bytes;
        cost_table_add_site(&table, site);
    }
    return table;
}

size_t finding_curve(const struct leaks *leaks, const struct finding *finding,
                     struct curve_point points[MAX_CURVE_POINTS]) {
    struct profile profile;
    profile_build(leaks->history, finding->groups.items, finding->groups.count, &profile);
    profile.time_ns[profile.end] = profile.process->end_ns;
    const double *curve = is_lost(finding) ? profile.led : profile.held;
    for (size_t b = 0; b <= profile.end; b++)
        points[b] = (struct curve_point){profile.time_ns[b], (uint64_t)fmin(curve[b], 0x1p63)};
    return profile.end + 1;
}
