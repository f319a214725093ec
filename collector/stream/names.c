#include "collector/stream/names.h"

#include "collector/file/trace_file.h"
#include "collector/system/aside.h"

enum { FIRST_STORE_BYTES = 16 << 10, MAX_STORE_BYTES = 2 << 20, BYTES_PER_BUCKET = 256 };

// A function's key has the length of no text, so the two cannot be taken for each other.
enum { FUNCTION_KEY = MAX_NAME_BYTES + 2, NULL_KEY };

static uint64_t hash_text(const char *text, size_t length) {
    uint64_t hash = length;
    for (size_t done = 0; done < length; done += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, text + done, length - done < sizeof word ? length - done : sizeof word);
        hash = hash_pair(hash, word);
    }
    return hash;
}

const char *name_text(const struct name *name) {
    return name->hash == hash_pair(NULL_KEY, 0) ? NULL : name->text;
}

uint8_t *put_name(uint8_t *out, const char *text) {
    if (!text)
        return put_text(put_varint(out, NAME_WAS_NULL), "", 0);
    size_t length = strnlen(text, MAX_NAME_BYTES + 1);
    bool cut = length > MAX_NAME_BYTES;
    return put_text(put_varint(out, cut ? NAME_WAS_CUT : 0), text, length - cut);
}

static size_t bucket_count(const struct name_table *table) {
    return table->store.size_bytes / BYTES_PER_BUCKET;
}

static uint32_t *bucket_of(const struct name_table *table, uint64_t hash) {
    return (uint32_t *)table->store.start + (hash_to_bits(hash, 32) & (bucket_count(table) - 1));
}

static struct name *name_at(const struct name_table *table, size_t offset) {
    return (struct name *)((char *)table->store.start + offset);
}

static size_t stored_bytes(size_t length) {
    return (sizeof(struct name) + length + _Alignof(struct name)) & -_Alignof(struct name);
}

static size_t first_offset(const struct name_table *table) {
    return bucket_count(table) * sizeof(uint32_t);
}

static size_t next_offset(const struct name_table *table, size_t offset) {
    return offset + stored_bytes(strlen(name_at(table, offset)->text));
}

void name_table_forget(struct name_table *table) {
    memset(table->guesses, 0, sizeof table->guesses);
    for (size_t at = first_offset(table); at < table->used_bytes; at = next_offset(table, at))
        name_at(table, at)->id = 0;
    table->last_id = 0;
    pages_release(&table->patched);
}

// A full store grows. At its limit it starts again, and names that come back get new ids.
static void make_room(void *context) {
    struct name_table *table = context;
    size_t old_first = first_offset(table), kept_bytes = table->used_bytes - old_first;
    size_t grown_bytes = table->store.start ? 4 * table->store.size_bytes : FIRST_STORE_BYTES;
    pages_reserve(&table->store, grown_bytes < MAX_STORE_BYTES ? grown_bytes : MAX_STORE_BYTES);
    size_t first = first_offset(table);
    if (!first)
        return;
    kept_bytes = first > old_first ? kept_bytes : 0;
    memmove(name_at(table, first), name_at(table, old_first), kept_bytes);
    table->used_bytes = (uint32_t)(first + kept_bytes);
    memset(table->store.start, 0, first);
    memset(table->guesses, 0, sizeof table->guesses);
    for (size_t at = first; at < table->used_bytes; at = next_offset(table, at)) {
        uint32_t *bucket = bucket_of(table, name_at(table, at)->hash);
        name_at(table, at)->next = *bucket;
        *bucket = (uint32_t)at;
    }
}

// `text` may be NULL, and then the hash alone decides.
static struct name *find(const struct name_table *table, uint64_t hash, const char *text,
                         size_t length) {
    for (uint32_t link = table->store.start ? *bucket_of(table, hash) : 0; link;) {
        struct name *name = name_at(table, link);
        if (name->hash == hash && (!text || strncmp(name->text, text, length) == 0))
            return name;
        link = name->next;
    }
    return NULL;
}

const struct name *name_with_hash(const struct name_table *table, uint64_t hash) {
    return find(table, hash, NULL, 0);
}

// NULL when there is no memory.
static struct name *add(struct name_table *table, uint64_t hash, const char *text, size_t length) {
    if (table->used_bytes + stored_bytes(length) > table->store.size_bytes)
        run_aside(make_room, table);
    if (!table->store.start)
        return NULL;
    uint32_t *bucket = bucket_of(table, hash);
    struct name *name = name_at(table, table->used_bytes);
    *name = (struct name){.hash = hash, .next = *bucket};
    memcpy(name->text, text, length);
    name->text[length] = '\0';
    *bucket = table->used_bytes;
    table->used_bytes = (uint32_t)next_offset(table, table->used_bytes);
    return name;
}

// Sets `added` if the name is new to the stream, and has yet to be defined.
static struct name *find_or_add(struct name_table *table, uint64_t hash, const char *text,
                                size_t length, bool *added) {
    static struct name unknown = {.id = UINT32_MAX}; // a reader shows it as lost
    struct name *name = find(table, hash, text, length) ?: add(table, hash, text, length);
    if (!name) {
        trace_file_stop(LOSS_OUT_OF_MEMORY, 0);
        return &unknown;
    }
    *added = !name->id;
    if (*added)
        name->id = ++table->last_id;
    return name;
}

const struct name *name_intern(struct name_table *table, struct stream *stream, const char *text) {
    size_t length = text ? strnlen(text, MAX_NAME_BYTES + 1) : 0;
    uint64_t hash = text ? hash_text(text, length) : hash_pair(NULL_KEY, 0);
    bool added = false;
    struct name *name = find_or_add(table, hash, text ? text : "", length, &added);
    if (added)
        stream_define(stream, RECORD_NAME,
                      put_name(put_varint(stream_record_start(stream), name->id), text));
    if (range_holds(&process.literals, (uintptr_t)text))
        name->literal = text;
    if (text)
        *name_guess(table, text) = name;
    return name;
}

const struct name *name_of_function(struct name_table *table, struct stream *stream,
                                    uintptr_t address, uint32_t frame) {
    bool added = false;
    struct name *name = find_or_add(table, hash_pair(FUNCTION_KEY, address), "", 0, &added);
    name->function = address;
    if (added)
        stream_define(stream, RECORD_FUNCTION,
                      put_varint(put_varint(stream_record_start(stream), name->id), frame));
    return name;
}

const struct name *name_of_patched(struct name_table *table, struct stream *stream, uint32_t number,
                                   const char *text) {
    const struct name *name = name_find(table, stream, text);
    if (pages_reserve(&table->patched, (number + 1) * sizeof(struct patched_name)))
        ((struct patched_name *)table->patched.start)[number] =
            (struct patched_name){name->hash, name->id};
    return name;
}
