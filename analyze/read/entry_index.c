// Finds the entries of a file, stepping over what a kill, a full disk or later damage has torn.
#include "analyze/read/opening.h"
#include "collector/format/ring.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum { SEARCH_WINDOW_BYTES = 16 << 10, ENVELOPE_BYTES = sizeof(struct entry_envelope) };

struct scan {
    struct trace *trace;
    uint64_t end;
    uint32_t generation; // of a ring's entries; NO_ID takes that of the first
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
        .kind = is_ring(trace) ? envelope.kind % (1 << ENTRY_KIND_BITS) : envelope.kind,
        .body_bytes = envelope.frame_bytes - (ENVELOPE_BYTES - SKIPPABLE_PREFIX_BYTES),
        .packed_bytes = envelope.packed_bytes,
    };
    if (entry->body_bytes > MAX_ENTRY_BODY_BYTES ||
        entry->packed_bytes > ZSTD_COMPRESSBOUND(MAX_PLAIN_BYTES) ||
        offset + trace_entry_bytes(entry) > scan->end)
        return false;
    uint32_t generation = is_ring(trace) ? envelope.kind >> ENTRY_KIND_BITS : 0;
    if (generation != scan->generation && scan->generation != NO_ID)
        return false;
    scan->effort_left_bytes -= entry->body_bytes;
    if (!read_exactly(trace->fd, scan->body, entry->body_bytes, offset + ENVELOPE_BYTES) ||
        envelope.check != entry_check(&envelope, scan->body, entry->body_bytes))
        return false;
    scan->generation = generation;
    return true;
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
    while (offset + ENVELOPE_BYTES <= scan->end && scan->effort_left_bytes > 0) {
        if (offset < scan->window_offset ||
            offset + sizeof magic > scan->window_offset + scan->window_bytes) {
            // Most of a new ring is a hole.
            off_t data = lseek(scan->trace->fd, (off_t)offset, SEEK_DATA);
            if (data < 0 ? errno == ENXIO : (uint64_t)data + ENVELOPE_BYTES > scan->end)
                return false;
            offset = data < 0 ? offset : (uint64_t)data;
            uint64_t left = scan->end - offset;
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

static struct scan *begin_scan(struct trace *trace, uint64_t start, uint64_t end,
                               uint32_t generation) {
    struct scan *scan = xreallocarray(NULL, 1, sizeof *scan);
    scan->trace = trace;
    bool is_copy = trace->opening->ring_fd >= 0; // which may be longer than the file
    scan->end = is_copy || end < trace->file_bytes ? end : trace->file_bytes;
    scan->generation = generation;
    scan->effort_left_bytes = scan->end > start ? (int64_t)(scan->end - start) * 4 : 0;
    scan->effort_left_bytes += is_ring(trace) ? 0 : MAX_PLAIN_BYTES;
    scan->window_offset = scan->window_bytes = 0;
    return scan;
}

uint32_t find_generation(struct trace *trace, uint64_t start, uint64_t end) {
    struct scan *scan = begin_scan(trace, start, end, NO_ID);
    search_entry(scan, start, &(struct trace_entry){0});
    uint32_t generation = scan->generation;
    free(scan);
    return generation;
}

void index_entries(struct opening *opening) {
    struct stat status;
    if (fstat(opening->trace->fd, &status) == 0)
        opening->trace->file_bytes = (uint64_t)status.st_size;
    index_generation(opening, opening->trace->file_bytes, 0);
}

void index_generation(struct opening *opening, uint64_t end_offset, uint32_t generation) {
    struct scan *scan = begin_scan(opening->trace, opening->indexed_bytes, end_offset, generation);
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
