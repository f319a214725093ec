#include "analyze/support/pair_index.h"

enum { MAX_MAPS = 256 };

uint32_t pair_find(const struct pair_index *index, uint32_t first, uint32_t second) {
    uint32_t id = pair_latest(index, first);
    if (id == NO_ID || index->latest.items[first].other == second)
        return id;
    if (second >= index->by_second.count)
        return NO_ID;
    struct pair_slot slot = index->by_second.items[second];
    if (!slot.id_plus_one || slot.other == first)
        return slot.id_plus_one - 1;
    return second % MAX_MAPS < index->others.count
               ? id_map_find(&index->others.items[second % MAX_MAPS], id_pair(first, second))
               : NO_ID;
}

static void keep(struct pair_index *index, uint32_t first, struct pair_slot leaving) {
    struct pair_slot *slot = ARRAY_AT(&index->by_second, leaving.other);
    if (!slot->id_plus_one)
        *slot = (struct pair_slot){first, leaving.id_plus_one};
    else if (slot->other != first)
        id_map_set(ARRAY_AT(&index->others, leaving.other % MAX_MAPS),
                   id_pair(first, leaving.other), leaving.id_plus_one - 1);
}

uint32_t pair_intern_slowly(struct pair_index *index, uint32_t first, uint32_t second) {
    uint32_t id = pair_find(index, first, second);
    id = id == NO_ID ? index->count++ : id;
    struct pair_slot *latest = ARRAY_AT(&index->latest, first);
    if (latest->id_plus_one)
        keep(index, first, *latest);
    *latest = (struct pair_slot){second, id + 1};
    return id;
}

void pair_index_release(struct pair_index *index) {
    for (size_t i = 0; i < index->others.count; i++)
        id_map_release(&index->others.items[i]);
    free(index->others.items);
    free(index->latest.items);
    free(index->by_second.items);
    *index = (struct pair_index){0};
}
