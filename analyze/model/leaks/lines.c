// Sorts a history's groups by the user's line, and divides each line's groups among findings.
#include "analyze/model/leaks/findings.h"

#include "analyze/model/leaks/rules.h"
#include "analyze/model/leaks/runtime_blocks.h"
#include "analyze/model/leaks/suppressions.h"

#include <string.h>
#include <sys/param.h>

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
