// Makes findings of a history's groups: lines.c chooses the groups, and findings.c has them judged.
#ifndef ANALYZE_MODEL_LEAKS_FINDINGS_H
#define ANALYZE_MODEL_LEAKS_FINDINGS_H

#include "analyze/model/leaks/profile.h"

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
void add_places_of(const struct leaks *leaks, const struct group *group, struct finding *finding);

// Fills `leaks->findings`, in no order.
void gather_findings(struct leaks *leaks);
// Adds the blocks and the growth of `part` to `whole`, and releases `part`.
void finding_absorb(struct finding *whole, struct finding *part);
void finding_release(struct finding *finding);

void explainer_destroy(struct explainer *explainer); // takes NULL

#endif
