// Finds the entries of a file, stepping over what a kill, a full disk or later damage has torn.
#include "analyze/read/opening.h"

#include <string.h>
#include <sys/stat.h>
#include <zstd.h>

enum { SEARCH_WINDOW_BYTES = 16 << 10, ENVELOPE_BYTES = sizeof(struct entry_envelope) };

struct scan {
    struct trace *trace;
    // Checking a false entry costs up to its stated size. A file that is full of them must not
    // take quadratic time, so the scan gives up when this is spent.
    int64_t effort_left_bytes;
    uint64_t window_offset;
    size_t window_bytes;
    uint8_t window[SEARCH_WINDOW_BYTES];
    uint8_t body[MAX_ENTRY_BODY_BYTES];
};

// True if a sound envelope and body are at `offset`, and the file has room for the frame.
static bool read_entry(struct scan *scan, uint64_t offset, struct trace_entry *entry) {
    const struct trace *trace = scan->trace;
    struct entry_envelope envelope;
    if (!read_exactly(trace->fd, &envelope, sizeof envelope, offset) ||
        envelope.magic != ENTRY_MAGIC)
        return false;
    *entry = (struct trace_entry){
        .offset = offset,
        .process_key = envelope.process,
        .written = envelope.written,
        .unix_s = envelope.unix_s,
        .kind = envelope.kind,
        .body_bytes = envelope.frame_bytes - (ENVELOPE_BYTES - SKIPPABLE_PREFIX_BYTES),
        .packed_bytes = envelope.packed_bytes,
    };
    if (entry->body_bytes > MAX_ENTRY_BODY_BYTES ||
        entry->packed_bytes > ZSTD_COMPRESSBOUND(MAX_PLAIN_BYTES) ||
        offset + trace_entry_bytes(entry) > trace->file_bytes)
        return false;
    scan->effort_left_bytes -= entry->body_bytes;
    return read_exactly(trace->fd, scan->body, entry->body_bytes, offset + ENVELOPE_BYTES) &&
           envelope.check == entry_check(&envelope, scan->body, entry->body_bytes);
}

static bool frame_is_sound(struct scan *scan, const struct trace_entry *entry) {
    if (entry->packed_bytes == 0)
        return true;
    size_t plain_bytes = 0;
    uint8_t *plain = trace_entry_unpack(scan->trace, entry, &plain_bytes);
    bool is_sound = plain != NULL;
    free(plain);
    scan->effort_left_bytes -= entry->packed_bytes;
    return is_sound;
}

// The first entry at or after `offset`.
static bool search_entry(struct scan *scan, uint64_t offset, struct trace_entry *entry) {
    const uint32_t magic = ENTRY_MAGIC;
    uint64_t file_bytes = scan->trace->file_bytes;
    while (offset + ENVELOPE_BYTES <= file_bytes && scan->effort_left_bytes > 0) {
        if (offset < scan->window_offset ||
            offset + sizeof magic > scan->window_offset + scan->window_bytes) {
            uint64_t left = file_bytes - offset;
            scan->window_offset = offset;
            scan->window_bytes = left < SEARCH_WINDOW_BYTES ? left : SEARCH_WINDOW_BYTES;
            if (!read_exactly(scan->trace->fd, scan->window, scan->window_bytes, offset))
                return false;
        }
        size_t start = offset - scan->window_offset;
        const uint8_t *found =
            memmem(scan->window + start, scan->window_bytes - start, &magic, sizeof magic);
        if (!found) {
            offset = scan->window_offset + scan->window_bytes - (sizeof magic - 1);
            continue;
        }
        offset = scan->window_offset + (uint64_t)(found - scan->window);
        if (read_entry(scan, offset, entry))
            return true;
        offset++;
    }
    return false;
}

static void accept_entry(struct opening *opening, const struct trace_entry *entry) {
    if (entry->offset > opening->indexed_bytes) {
        opening->trace->damaged_bytes += entry->offset - opening->indexed_bytes;
        opening->damaged_places++;
    }
    ARRAY_PUSH(&opening->trace->entries, *entry);
    opening->indexed_bytes = entry->offset + trace_entry_bytes(entry);
}

void index_entries(struct opening *opening) {
    struct trace *trace = opening->trace;
    struct stat status;
    if (fstat(trace->fd, &status) == 0)
        trace->file_bytes = (uint64_t)status.st_size;
    struct scan *scan = xreallocarray(NULL, 1, sizeof *scan);
    scan->trace = trace;
    scan->effort_left_bytes = (int64_t)(trace->file_bytes * 4 + MAX_PLAIN_BYTES);
    scan->window_offset = scan->window_bytes = 0;

    struct trace_entry entry;
    bool found = search_entry(scan, opening->indexed_bytes, &entry);
    while (found) {
        // An entry that follows in the right place vouches for this one's frame being whole.
        uint64_t end = entry.offset + trace_entry_bytes(&entry);
        struct trace_entry next;
        if (read_entry(scan, end, &next)) {
            accept_entry(opening, &entry);
            entry = next;
        } else if (frame_is_sound(scan, &entry)) {
            accept_entry(opening, &entry);
            found = search_entry(scan, end + 1, &entry);
        } else {
            found = search_entry(scan, entry.offset + 1, &entry);
        }
    }
    free(scan);
}
