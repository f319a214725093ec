#include "preload/foreign/registered_names.h"

#include "collector/format/container.h"
#include "collector/system/pages.h"

#include <string.h>

enum { BUCKET_COUNT = 512, ROOM_BYTES = 64 << 10, KEPT_BYTES = MAX_NAME_BYTES + 1 };

struct registered_name {
    struct itt_domain domain;
    struct registered_name *next;
    char text[];
};

static _Atomic(struct registered_name *) buckets[BUCKET_COUNT] LARGE;

static struct registered_name *allocate(size_t length) {
    static __thread char *room;
    static __thread size_t room_bytes;
    size_t size = (sizeof(struct registered_name) + length + sizeof room) & -sizeof room;
    if (size > room_bytes) {
        char *fresh = pages_map(ROOM_BYTES);
        if (!fresh)
            return NULL;
        room = fresh;
        room_bytes = ROOM_BYTES;
    }
    room_bytes -= size;
    return (struct registered_name *)(room + room_bytes);
}

// Two threads may both add a text, which costs only the room.
struct itt_domain *register_name(const char *text) {
    if (!text)
        return NULL;
    size_t length = strnlen(text, KEPT_BYTES);
    size_t bucket = check_more(CHECK_SEED, text, length) % BUCKET_COUNT;
    struct registered_name *name = buckets[bucket];
    while (name && strncmp(name->text, text, KEPT_BYTES) != 0)
        name = name->next;
    if (name || !(name = allocate(length)))
        return name ? &name->domain : NULL;
    name->domain = (struct itt_domain){1, {.text = memcpy(name->text, text, length)}};
    name->next = buckets[bucket];
    while (!atomic_compare_exchange_weak(&buckets[bucket], &name->next, name)) {
    }
    return &name->domain;
}
