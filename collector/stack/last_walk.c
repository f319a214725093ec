#include "collector/stack/last_walk.h"

struct walk_notes walk_notes_in(void *room, size_t frame_count) {
    struct walk_notes notes = {.points = room};
    notes.frame_ids = (uint32_t *)(notes.points + frame_count);
    notes.loads = (struct walk_load *)(notes.frame_ids + frame_count);
    return notes;
}

void last_walk_start(struct last_walk *last, void *room, size_t frame_count) {
    static const uintptr_t zero = 0;
    struct walk_notes arrays = walk_notes_in(room, frame_count);
    size_t capacity = frame_count - 1;
    last->end = arrays.points + capacity;
    last->frame_ids_end = arrays.frame_ids + capacity;
    *last->end = (struct walk_point){(const uintptr_t *)UINTPTR_MAX,
                                     .first_load = arrays.loads + LOADS_PER_FRAME * capacity};
    *last->end->first_load = (struct walk_load){&zero, 1}; // fails, and so ends the checks
    last_walk_forget(last);
}

void last_walk_forget(struct last_walk *last) {
    last->notes = (struct walk_notes){.points = last->end};
}

void last_walk_keep(struct last_walk *last, const struct walk_notes *inner,
                    struct walk_point *joint) {
    struct walk_notes kept = {joint - inner->depth, .loads = joint->first_load - inner->load_count};
    kept.depth = (uint32_t)(last->end - kept.points);
    kept.load_count = (uint32_t)(last->end->first_load - kept.loads);
    kept.frame_ids = last->frame_ids_end - kept.depth;
    for (uint32_t i = 0; i < inner->depth; i++) {
        kept.points[i] = inner->points[i];
        kept.points[i].first_load = kept.loads + (inner->points[i].first_load - inner->loads);
        kept.frame_ids[i] = inner->frame_ids[i];
    }
    for (uint32_t i = 0; i < inner->load_count; i++)
        kept.loads[i] = inner->loads[i];
    last->notes = kept;
}
