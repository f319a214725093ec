// Lists the chunks of each stream in order, each once.
#include "analyze/read/cursor.h"
#include "analyze/read/opening.h"

static enum chunk_verdict add_chunk(struct trace *trace, uint32_t entry_index) {
    const struct trace_entry *entry = &trace->entries.items[entry_index];
    uint8_t *body = trace_entry_body(trace, entry);
    if (!body)
        return CHUNK_MALFORMED;
    struct cursor cursor = cursor_over(body, entry->body_bytes);
    struct trace_chunk chunk = {.process_key = entry->process_key, .entry = entry_index};
    chunk.stream = cursor_varint32(&cursor);
    chunk.sequence = cursor_varint(&cursor);
    chunk.event_count = cursor_varint(&cursor);
    chunk.base_ticks = cursor_varint(&cursor);
    uint64_t plain_bytes = cursor_varint(&cursor);
    free(body);
    if (cursor.failed || chunk.event_count > plain_bytes)
        return CHUNK_MALFORMED;
    if (plain_bytes > MAX_PLAIN_BYTES)
        return CHUNK_TOO_LARGE;
    chunk.plain_bytes = (uint32_t)plain_bytes;
    ARRAY_PUSH(&trace->chunks, chunk);
    return CHUNK_SOUND;
}

// Of two copies of a chunk the better comes first: the one with more events, then the file's.
static int compare_chunks(const void *left_chunk, const void *right_chunk) {
    const struct trace_chunk *left = left_chunk, *right = right_chunk;
    int order = compare_numbers(left->process_key, right->process_key);
    order = order ? order : compare_numbers(left->stream, right->stream);
    order = order ? order : compare_numbers(left->sequence, right->sequence);
    order = order ? order : compare_numbers(right->event_count, left->event_count);
    return order ? order : compare_numbers(left->entry, right->entry);
}

static void drop_duplicates_and_find_gaps(struct trace *trace) {
    size_t kept = 0;
    uint64_t gaps = 0;
    trace->event_count = 0;
    for (size_t i = 0; i < trace->chunks.count; i++) {
        struct trace_chunk chunk = trace->chunks.items[i];
        const struct trace_chunk *last = kept ? &trace->chunks.items[kept - 1] : NULL;
        bool continues =
            last && last->process_key == chunk.process_key && last->stream == chunk.stream;
        if ((continues && last->sequence == chunk.sequence) ||
            (trace->is_running && chunk.base_ticks > trace->snapshot_ticks)) {
            free(chunk.plain);
            continue;
        }
        chunk.follows_gap = chunk.sequence != (continues ? last->sequence + 1 : 0);
        gaps += chunk.follows_gap;
        trace->event_count += chunk.event_count;
        trace->chunks.items[kept++] = chunk;
    }
    trace->chunks.count = kept;
    if (gaps)
        health_warn(&trace->health, HEALTH_INCOMPLETE,
                    "chunks of events are missing in %" PRIu64 " place%s", gaps, plural(gaps));
}

void filter_chunks(struct trace *trace,
                   bool (*is_kept)(const struct trace_chunk *chunk, const void *context),
                   const void *context) {
    size_t kept = 0;
    trace->event_count = 0;
    for (size_t i = 0; i < trace->chunks.count; i++) {
        struct trace_chunk chunk = trace->chunks.items[i];
        if (is_kept(&chunk, context)) {
            trace->event_count += chunk.event_count;
            trace->chunks.items[kept++] = chunk;
        } else {
            free(chunk.plain);
        }
    }
    trace->chunks.count = kept;
}

void index_chunks(struct opening *opening) {
    struct trace *trace = opening->trace;
    uint64_t *verdicts = opening->chunk_verdicts;
    for (size_t i = opening->known_entry_count; i < trace->entries.count; i++)
        if (trace->entries.items[i].kind == ENTRY_CHUNK)
            verdicts[add_chunk(trace, (uint32_t)i)]++;
    uint64_t malformed = verdicts[CHUNK_MALFORMED], too_large = verdicts[CHUNK_TOO_LARGE];
    if (malformed)
        health_warn(&trace->health, HEALTH_INCOMPLETE, "skipped %" PRIu64 " malformed chunk%s",
                    malformed, plural(malformed));
    if (too_large)
        health_warn(&trace->health, HEALTH_INCOMPLETE,
                    "skipped %" PRIu64 " chunk%s past the limit of %d MiB decompressed", too_large,
                    plural(too_large), MAX_PLAIN_BYTES >> 20);
    drop_unread_streams(opening);
    ARRAY_SORT(&trace->chunks, compare_chunks);
    drop_duplicates_and_find_gaps(trace);
}
