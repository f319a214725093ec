// Sorts a history's groups by the user's line, and divides each line's groups among findings.
#include "analyze/model/leaks/findings.h"

#include "analyze/model/leaks/rules.h"
#include "analyze/model/leaks/suppressions.h"
#include "analyze/support/ordering.h"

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
            add_places_of(line->leaks, &group, suspect);
    }
}

static void keep_finding(const struct line *line, struct finding finding) {
    uint32_t hider = line->suppression;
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
    uint32_t path = line->paths[line->groups[first]];
    struct finding suspects[VERDICT_GROWING + 1] = {0}, finding;
    ARRAY(uint32_t) rest = {0};
    size_t first_found = found->count;
    for (const uint32_t *group = &line->groups[first]; group < &line->groups[first + count];
         group++) {
        bool may_grow = count > 1 && history_group(line->leaks->history, *group).level_count >=
                                         leak_rules.least_doublings;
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

static void judge_line(struct line *line) {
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

// What the groups of a line have in common, in whichever process.
struct line_kind {
    uint32_t pool, suppression;
    enum block_owner owner;
};

// All but the last are by group.
struct group_keys {
    uint32_t *processes, *lines, *paths;
    ARRAY(struct line_kind) kinds; // by line
};

struct line_finder {
    struct leaks *leaks;
    struct owner_cache owners;
    struct id_map places, scopes, lines;
    uint32_t *places_by_stack; // plus one
};

static uint32_t number_of(struct id_map *map, uint32_t first, uint32_t second) {
    return id_map_intern(map, id_pair(first, second), map->count);
}

static uint32_t line_of(struct line_finder *finder, const struct group *group,
                        struct group_keys *keys) {
    struct leaks *leaks = finder->leaks;
    uint32_t *place = &finder->places_by_stack[group->stack];
    if (!*place) {
        struct source_frame source = blame_stack(leaks->blame, group->stack).source;
        *place = 1 + stack_owner(&finder->owners, group->stack) +
                 OWNER_COUNT * number_of(&finder->places, source.function->id, source.line);
    }
    struct suppressions *suppressions = leaks->settings.suppressions;
    uint32_t hider =
        suppressions && suppressions->lines.count
            ? suppressions_match(suppressions, leaks->analysis, group->stack, group->path)
            : NO_ID;
    uint32_t line =
        number_of(&finder->lines, *place, number_of(&finder->scopes, group->pool, hider));
    *ARRAY_AT(&keys->kinds, line) =
        (struct line_kind){group->pool, hider, (*place - 1) % OWNER_COUNT};
    return line;
}

// Returns the groups that are to be judged, in order of process, line and path.
static uint32_t *order_groups(struct leaks *leaks, struct group_keys *keys, size_t *count) {
    const struct history *history = leaks->history;
    uint32_t *groups = xcalloc(history->groups.count, sizeof *groups);
    uint32_t **all_keys[] = {&keys->paths, &keys->lines, &keys->processes};
    for (size_t i = 0; i < COUNT_OF(all_keys); i++)
        *all_keys[i] = xcalloc(history->groups.count, sizeof(uint32_t));
    struct line_finder finder = {leaks,
                                 {.analysis = leaks->analysis},
                                 .places_by_stack =
                                     xcalloc(history->catalog->stacks.count, sizeof(uint32_t))};
    for (uint32_t id = 0; id < history->groups.count; id++) {
        struct group group = history_group(history, id);
        // What an image held when it called exec is neither freed nor leaked.
        if (history->trace->processes.items[group.process].end == PROCESS_EXECED)
            continue;
        groups[(*count)++] = id;
        keys->lines[id] = line_of(&finder, &group, keys);
        if (group.process) // the pages of zeros stay untouched
            keys->processes[id] = group.process;
        if (group.path)
            keys->paths[id] = group.path;
    }
    free(finder.owners.frames.items);
    free(finder.places_by_stack);
    id_map_release(&finder.places);
    id_map_release(&finder.scopes);
    id_map_release(&finder.lines);
    for (size_t i = 0; i < COUNT_OF(all_keys); i++)
        groups = order_by_keys(groups, *count, *all_keys[i]);
    return groups;
}

void gather_findings(struct leaks *leaks) {
    struct group_keys keys = {0};
    size_t count = 0;
    uint32_t *groups = order_groups(leaks, &keys, &count);
    struct line line = {.leaks = leaks, .paths = keys.paths};
    for (size_t first = 0, process_end = 0; first < count; first += line.count) {
        if (first == process_end)
            process_end += count_alike(&groups[first], count - first, keys.processes);
        struct line_kind kind = keys.kinds.items[keys.lines[groups[first]]];
        line.process = keys.processes[groups[first]];
        line.pool = kind.pool;
        line.suppression = kind.suppression;
        line.owner = kind.owner;
        line.groups = &groups[first];
        line.count = count_alike(line.groups, process_end - first, keys.lines);
        judge_line(&line);
    }
    free(groups);
    free(keys.processes);
    free(keys.lines);
    free(keys.paths);
    free(keys.kinds.items);
}
