#include "analyze/model/heap_curve/mark_digest.h"

static void thin_out(struct mark_digest *digest) {
    for (size_t i = 0; i < MAX_KEPT_MARKS; i += 2) {
        free(digest->kept.items[i + 1].name);
        digest->kept.items[i / 2] = digest->kept.items[i];
    }
    digest->kept.count /= 2;
    digest->thinnings++;
}

uint32_t mark_digest_add(struct mark_digest *digest, const struct mark *mark) {
    uint64_t time_ns = mark->at.time_ns;
    if (digest->count++ % (UINT64_C(1) << digest->thinnings) == 0) {
        if (digest->kept.count == MAX_KEPT_MARKS)
            thin_out(digest);
        ARRAY_PUSH(&digest->kept, (struct kept_mark){time_ns, xstrdup(mark->name)});
    }
    uint32_t id = digest->group_names.strings.count < MAX_MARK_GROUPS
                      ? string_intern(&digest->group_names, mark->name)
                      : string_find(&digest->group_names, mark->name);
    if (id == NO_ID) {
        digest->ungrouped_count++;
        return MAX_MARK_GROUPS;
    }
    struct mark_group *group = &digest->groups[id];
    if (group->count++ == 0)
        group->first_ns = time_ns;
    group->last_ns = time_ns;
    return id;
}

void mark_digest_release(struct mark_digest *digest) {
    for (size_t i = 0; i < digest->kept.count; i++)
        free(digest->kept.items[i].name);
    free(digest->kept.items);
    string_table_release(&digest->group_names);
}
