// Makes findings of a history's groups: gathering.c finds each line's groups, lines.c divides them,
// and findings.c has them judged.
#ifndef ANALYZE_MODEL_LEAKS_FINDINGS_H
#define ANALYZE_MODEL_LEAKS_FINDINGS_H

#include "analyze/model/leaks/profile.h"
#include "analyze/model/leaks/runtime_blocks.h"

#include <pthread.h>

// The groups of one line of the user's code, in one process and pool.
struct line {
    struct leaks *leaks;
    uint32_t process, pool;
    uint32_t suppression; // the index of the line that hides it, or NO_ID
    enum block_owner owner;
    const uint32_t *groups; // in order of path
    size_t count;
    const uint32_t *paths; // by group
    struct profile whole;
    finding_list *findings; // of this thread
    // Lines are judged on several threads. This is for the blame, the symbols and the suppressions.
    pthread_mutex_t *lock;
};

// Some groups of a line, and the span path that they have in common.
struct part {
    const uint32_t *groups;
    size_t count;
    uint32_t path;
};

struct finding make_lost_finding(const struct line *line, struct part part);
// Judges the blocks that are not lost. False if they make no finding, or, with `only_accused`, no
// suspect.
bool make_finding(const struct line *line, struct part part, bool only_accused,
                  struct finding *finding);
// Adds the places where the group's blocks were freed.
void add_places_of(const struct line *line, const struct group *group, struct finding *finding);

// Adds its findings to `line->findings`. The caller fills in all but `whole`.
void judge_line(struct line *line);
// Fills `leaks->findings`, in no order.
void gather_findings(struct leaks *leaks);
// Adds the blocks and the growth of `part` to `whole`, and releases `part`.
void finding_absorb(struct finding *whole, struct finding *part);
void finding_release(struct finding *finding);

void explainer_destroy(struct explainer *explainer); // takes NULL

#endif
