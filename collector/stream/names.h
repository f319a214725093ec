// Gives each name of a span, counter or pool an id in the stream, by content.
// Takes no lock. Maps its table at the first use.
#ifndef COLLECTOR_STREAM_NAMES_H
#define COLLECTOR_STREAM_NAMES_H

#include "collector/stream/stream.h"
#include "collector/system/pages.h"

enum { NAME_GUESS_BITS = 7 };

struct name {
    uint64_t hash;       // of the content, so the same in every stream and process
    const char *literal; // where the executable has this text, read-only; or NULL
    uintptr_t function;  // that it is the name of, or 0
    uint32_t id;         // 0 until the stream has defined it
    uint32_t next;       // in its bucket
    char text[];
};

struct patched_name {
    uint64_t hash;
    uint32_t id; // 0 until it is defined
};

struct name_table {
    // By the address of the caller's text, which is usually a literal.
    const struct name *guesses[1 << NAME_GUESS_BITS];
    struct growing_pages store; // buckets, then names; links are offsets in it
    uint32_t used_bytes;
    uint32_t last_id;
    struct growing_pages patched; // by the number of a patched function
};

const struct name *name_intern(struct name_table *table, struct stream *stream, const char *text);
// The name of the function at `address`, which the analyzer looks up. `frame` is that address's.
const struct name *name_of_function(struct name_table *table, struct stream *stream,
                                    uintptr_t address, uint32_t frame);
// Also makes it known to known_patched_name.
const struct name *name_of_patched(struct name_table *table, struct stream *stream, uint32_t number,
                                   const char *text);
// The texts stay, without their ids.
void name_table_forget(struct name_table *table);
// NULL if the table has started again since it had that name.
const struct name *name_with_hash(const struct name_table *table, uint64_t hash);
// As the program gave it, so it may be NULL.
const char *name_text(const struct name *name);

// The flags and the text, as every record that carries a name has them.
uint8_t *put_name(uint8_t *out, const char *text);

// Or NULL.
ALWAYS_INLINE const struct patched_name *known_patched_name(const struct name_table *table,
                                                            uint32_t number) {
    const struct patched_name *names = table->patched.start;
    return number < table->patched.size_bytes / sizeof *names && names[number].id ? &names[number]
                                                                                  : NULL;
}

ALWAYS_INLINE const struct name **name_guess(struct name_table *table, const char *text) {
    return &table->guesses[hash_to_bits((uintptr_t)text, NAME_GUESS_BITS)];
}

ALWAYS_INLINE const struct name *name_find(struct name_table *table, struct stream *stream,
                                           const char *text) {
    const struct name *guess = *name_guess(table, text);
    if (likely(guess && text && (guess->literal == text || strcmp(guess->text, text) == 0)))
        return guess;
    return name_intern(table, stream, text);
}

#endif
