// The last walk by rules. A new stack mostly differs from it in a few inner frames, so a walk that
// arrives where the last one has been checks that one's remaining loads, and takes over its frames:
//
//   this walk   [x] [y] --.
//   last walk   [a] [b] [c] [d] [e] [f]
//
// As in the memo, the checks run in the walk's order. Only a walk that stayed on the thread's own
// stack may be kept. Takes no lock.
#ifndef COLLECTOR_STACK_LAST_WALK_H
#define COLLECTOR_STACK_LAST_WALK_H

#include "collector/system/compiler.h"

#include <stddef.h>
#include <stdint.h>

struct walk_load {
    const uintptr_t *place;
    uintptr_t value;
};

// All that the rest of a walk depends on when it arrives at a frame, besides the words that it
// loads.
struct walk_point {
    const uintptr_t *stack_pointer;
    const uintptr_t *rbp_place;
    struct walk_load *first_load; // of the frame's return address
};

// Innermost first.
struct walk_notes {
    struct walk_point *points;
    uint32_t *frame_ids;
    struct walk_load *loads;
    uint32_t depth;
    uint32_t load_count;
};

enum {
    LOADS_PER_FRAME = 2,
    WALK_NOTES_BYTES_PER_FRAME =
        sizeof(struct walk_point) + sizeof(uint32_t) + LOADS_PER_FRAME * sizeof(struct walk_load),
};

// Its notes lie at the ends of their arrays, so that the outer frames never move.
struct last_walk {
    struct walk_notes notes;
    struct walk_point *end; // one more point, which lies above every stack
    uint32_t *frame_ids_end;
    uint32_t stack;
};

// Empty notes, in `frame_count` times WALK_NOTES_BYTES_PER_FRAME. The count must be even.
struct walk_notes walk_notes_in(void *room, size_t frame_count);
// The same. It holds one frame less.
void last_walk_start(struct last_walk *last, void *room, size_t frame_count);
void last_walk_forget(struct last_walk *last);
// Replaces the frames before `joint`, which is a point of the last walk or its end.
void last_walk_keep(struct last_walk *last, const struct walk_notes *inner,
                    struct walk_point *joint);

// From `load` on, the first that has another value now. If none has, that is the end's.
ALWAYS_INLINE const struct walk_load *last_walk_first_change(const struct walk_load *load) {
    for (;; load += 2) {
        if (*load[0].place != load[0].value)
            return load;
        if (*load[1].place != load[1].value)
            return load + 1;
    }
}

#endif
