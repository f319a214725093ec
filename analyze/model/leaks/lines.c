// Divides a line's groups among findings.
#include "analyze/model/leaks/findings.h"

#include "analyze/model/leaks/rules.h"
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
        struct group group = history_group(history, line->groups[i]);
        if (!group.sums.live_bytes && group.sums.freed_blocks >= leak_rules.least_steps)
            add_places_of(line, &group, suspect);
    }
}

static void keep_finding(const struct line *line, struct finding finding) {
    uint32_t hider = line->suppression;
    if (hider == NO_ID) {
        borrow_frees(line, &finding);
        ARRAY_PUSH(line->findings, finding);
        return;
    }
    pthread_mutex_lock(line->lock);
    struct suppression *suppression = &line->leaks->settings.suppressions->lines.items[hider];
    suppression->findings++;
    suppression->suspects += is_accusation(finding.verdict);
    line->leaks->suppressed_suspects += is_accusation(finding.verdict);
    suppression->live_blocks += finding.live_blocks;
    add_saturating(&suppression->live_bytes, finding.live_bytes);
    add_saturating(&suppression->held_bytes, finding.held_bytes);
    line->leaks->hides_losses |= is_lost(&finding);
    add_losses(&suppression->lost, &finding.lost);
    pthread_mutex_unlock(line->lock);
    finding_release(&finding);
}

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
    uint32_t path = line->paths[line->groups[first]];
    struct finding suspects[VERDICT_GROWING + 1] = {0}, finding;
    ARRAY(uint32_t) rest = {0};
    size_t first_found = found->count;
    for (const uint32_t *group = &line->groups[first]; group < &line->groups[first + count];
         group++) {
        struct group copy = history_group(line->leaks->history, *group);
        bool may_grow = count > 1 && group_level_count(&copy) >= leak_rules.least_doublings;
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
    uint32_t common = line->paths[groups[0]];
    for (size_t i = 1; i < count && common != ROOT_PATH; i++) {
        uint32_t one = line->paths[groups[i - 1]], other = line->paths[groups[i]];
        while (one != other) {
            uint32_t *later = other > one ? &other : &one;
            *later = paths[*later].parent;
        }
        common = MIN(common, one);
    }
    return (struct part){groups, count, common};
}

static size_t count_alike(const uint32_t *groups, size_t count, const uint32_t *keys) {
    size_t alike = 1;
    while (alike < count && keys[groups[alike]] == keys[groups[0]])
        alike++;
    return alike;
}

static struct lost_sums losses_led_by(const struct line *line, uint32_t id) {
    const struct remnants *remnants = history_group(line->leaks->history, id).remnants;
    return remnants ? remnants->led : (struct lost_sums){0};
}

// One finding for each span path that loses blocks, but one for all if many lose a few each.
static void report_losses(const struct line *line) {
    if (!has_losses(&line->whole.lost))
        return;
    ARRAY(uint32_t) losers = {0}, thin = {0};
    ARRAY(struct part) parts = {0};
    for (size_t i = 0; i < line->count; i++) {
        struct lost_sums led = losses_led_by(line, line->groups[i]);
        if (has_losses(&led))
            ARRAY_PUSH(&losers, line->groups[i]);
    }
    for (size_t first = 0, end = 0; first < losers.count; first = end) {
        struct part part = {&losers.items[first],
                            count_alike(&losers.items[first], losers.count - first, line->paths),
                            line->paths[losers.items[first]]};
        uint64_t losses = 0;
        for (; end < first + part.count; end++) {
            struct lost_sums led = losses_led_by(line, losers.items[end]);
            losses += loss_count(&led);
        }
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

void judge_line(struct line *line) {
    profile_build(line->leaks->history, line->groups, line->count, &line->whole);
    report_losses(line);
    finding_list found = {0};
    bool has_suspect = false;
    size_t path_count = 0;
    for (size_t first = 0, count; first < line->count; first += count, path_count++) {
        count = count_alike(&line->groups[first], line->count - first, line->paths);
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
