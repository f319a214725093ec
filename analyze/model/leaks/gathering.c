// Sorts a history's groups by the user's line, and has each line judged.
#include "analyze/model/leaks/findings.h"

#include "analyze/model/leaks/suppressions.h"
#include "analyze/support/ordering.h"

#include <sys/param.h>

// Fewer groups take a few milliseconds.
enum { LEAST_GROUPS_FOR_THREAD = 20000 };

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
    uint32_t *groups = xcalloc(history->group_count, sizeof *groups);
    uint32_t **all_keys[] = {&keys->paths, &keys->lines, &keys->processes};
    for (size_t i = 0; i < COUNT_OF(all_keys); i++)
        *all_keys[i] = xcalloc(history->group_count, sizeof(uint32_t));
    struct line_finder finder = {leaks,
                                 {.analysis = leaks->analysis},
                                 .places_by_stack =
                                     xcalloc(history->catalog->stacks.count, sizeof(uint32_t))};
    for (uint32_t id = 0; id < history->group_count; id++) {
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

struct gathering {
    struct leaks *leaks;
    struct group_keys keys;
    uint32_t *groups;
    size_t count, job_count;
    pthread_mutex_t lock;
    finding_list found[MAX_PARALLEL_JOBS];
};

static size_t count_in_line(const struct gathering *all, size_t first) {
    const uint32_t *groups = &all->groups[first], *lines = all->keys.lines;
    const uint32_t *processes = all->keys.processes;
    size_t count = 1;
    while (first + count < all->count && lines[groups[count]] == lines[*groups] &&
           processes[groups[count]] == processes[*groups])
        count++;
    return count;
}

// A job starts where a line does.
static size_t start_of_job(const struct gathering *all, size_t job) {
    size_t even = all->count * job / all->job_count;
    return even ? even - 1 + count_in_line(all, even - 1) : 0;
}

static void judge_lines(void *context, size_t job) {
    struct gathering *all = context;
    struct line line = {.leaks = all->leaks,
                        .paths = all->keys.paths,
                        .findings = &all->found[job],
                        .lock = &all->lock};
    for (size_t first = start_of_job(all, job), end = start_of_job(all, job + 1); first < end;
         first += line.count) {
        struct line_kind kind = all->keys.kinds.items[all->keys.lines[all->groups[first]]];
        line.process = all->keys.processes[all->groups[first]];
        line.pool = kind.pool;
        line.suppression = kind.suppression;
        line.owner = kind.owner;
        line.groups = &all->groups[first];
        line.count = count_in_line(all, first);
        judge_line(&line);
    }
}

void gather_findings(struct leaks *leaks) {
    struct gathering all = {leaks, .lock = PTHREAD_MUTEX_INITIALIZER};
    all.groups = order_groups(leaks, &all.keys, &all.count);
    all.job_count = MIN(usable_cores(), all.count / LEAST_GROUPS_FOR_THREAD + 1);
    run_in_parallel(all.job_count, judge_lines, &all);
    leaks->findings = all.found[0];
    for (size_t job = 1; job < all.job_count; job++) {
        for (size_t i = 0; i < all.found[job].count; i++)
            ARRAY_PUSH(&leaks->findings, all.found[job].items[i]);
        free(all.found[job].items);
    }
    free(all.groups);
    free(all.keys.processes);
    free(all.keys.lines);
    free(all.keys.paths);
    free(all.keys.kinds.items);
}
