// Finds the generations that a ring still has. One that is being written is copied first, since its
// oldest part would be overwritten while it is read. The copy has its generations in order, so
// later ones can be added to it.
#include "collector/format/ring.h"
#include "analyze/read/opening.h"
#include "analyze/support/scratch_file.h"

#include <sys/param.h>
#include <sys/sendfile.h>
#include <unistd.h>

// The generations to read. Their numbers are those in the entries, so they wrap around.
struct lap {
    uint32_t newest;
    uint32_t newest_segment;
    uint32_t count;
};

// A followed ring is read anew when its copy has grown to this many times its size.
enum { MAX_COPIED_LAPS = 2 };

static uint64_t entries_offset(const struct ring_layout *ring, uint32_t segment) {
    return segment_offset(ring, segment) + SKIPPABLE_PREFIX_BYTES;
}

// Of the generation that is `age` before the newest.
static uint32_t segment_of_age(const struct ring_layout *ring, struct lap lap, uint32_t age) {
    return (lap.newest_segment + ring->segment_count - age) % ring->segment_count;
}

// Tries a generation, and takes back what that did to the trace. Returns the offset of its first
// entry, or 0.
static uint64_t try_segment(struct opening *opening, struct lap lap, uint32_t age) {
    struct trace *trace = opening->trace;
    const struct ring_layout *ring = &trace->extension->ring;
    uint32_t segment = segment_of_age(ring, lap, age);
    opening->indexed_bytes = entries_offset(ring, segment);
    index_generation(opening, segment_offset(ring, segment + 1),
                     (lap.newest - age) & GENERATION_MASK);
    uint64_t offset = trace->entries.count ? trace->entries.items[0].offset : 0;
    trace->entries.count = trace->damaged_bytes = opening->damaged_places = 0;
    return offset;
}

static bool is_later(uint32_t generation, uint32_t than) {
    return ((than - generation) & GENERATION_MASK) > GENERATION_MASK / 2;
}

static struct lap find_lap(struct opening *opening) {
    struct trace *trace = opening->trace;
    const struct ring_layout *ring = &trace->extension->ring;
    struct lap lap = {.newest = NO_ID};
    for (uint32_t i = 0; i < ring->segment_count; i++) {
        uint32_t found =
            find_generation(trace, entries_offset(ring, i), segment_offset(ring, i + 1));
        if (found != NO_ID && (lap.newest == NO_ID || is_later(found, lap.newest)))
            lap = (struct lap){found, i, 0};
    }
    if (lap.newest == NO_ID)
        return (struct lap){.count = 1};
    // The first writer of the next generation may have been killed, and the others not.
    struct lap next = {(lap.newest + 1) & GENERATION_MASK,
                       (lap.newest_segment + 1) % ring->segment_count, 0};
    lap = try_segment(opening, next, 0) ? next : lap;
    lap.count = lap.newest == lap.newest_segment ? lap.newest + 1 : ring->segment_count;
    // Or it was killed in the middle of its write, which has torn the oldest.
    uint32_t oldest_segment = (lap.newest_segment + 1) % ring->segment_count;
    if (lap.count == ring->segment_count &&
        try_segment(opening, lap, lap.count - 1) != entries_offset(ring, oldest_segment))
        lap.count--;
    return lap;
}

// Leaves holes as they are. Returns 0 or an error number.
static int copy_range(int from, int to, off_t offset, off_t end, off_t shift) {
    while ((offset = lseek(from, offset, SEEK_DATA)) >= 0 && offset < end) {
        off_t hole = lseek(from, offset, SEEK_HOLE);
        size_t size = (size_t)((hole > offset && hole < end ? hole : end) - offset);
        if (lseek(to, offset + shift, SEEK_SET) < 0 || sendfile(to, from, &offset, size) <= 0)
            return errno ?: EIO;
    }
    return 0;
}

static uint32_t segment_at(const struct ring_layout *ring, uint64_t offset) {
    return (uint32_t)((offset - RING_START_BYTES) / ring->segment_bytes);
}

// In the copy.
static uint32_t segment_of_position(const struct opening *opening, uint64_t position) {
    return ring_generation(&position) - opening->first_copied;
}

// Fills the copy from `start` up to the writers' position. The oldest comes first, ahead of them.
static int copy_up_to(const struct opening *opening, uint64_t start, uint64_t position) {
    const struct trace *trace = opening->trace;
    const struct ring_layout *ring = &trace->extension->ring;
    uint32_t last = segment_of_position(opening, position);
    uint64_t end = entries_offset(ring, last) + (uint32_t)position;
    int cause = ftruncate(trace->fd, (off_t)segment_offset(ring, last + 1)) != 0 ? errno : 0;
    for (uint32_t segment = segment_at(ring, start); segment <= last && !cause; segment++) {
        uint32_t source = (opening->first_copied + segment) % ring->segment_count;
        off_t shift = (off_t)segment_offset(ring, segment) - (off_t)segment_offset(ring, source);
        cause = copy_range(opening->ring_fd, trace->fd,
                           (off_t)MAX(start, segment_offset(ring, segment)) - shift,
                           (off_t)MIN(end, segment_offset(ring, segment + 1)) - shift, shift);
    }
    return cause;
}

// The first of the copy's segments whose original cannot have been overwritten yet.
static uint32_t first_intact_segment(const struct opening *opening) {
    uint32_t next = segment_of_position(opening, read_ring_position(opening)) + 1;
    return next - MIN(next, opening->trace->extension->ring.segment_count);
}

// Adds the entries from `indexed_bytes` to the end of that segment.
static void add_generation(struct opening *opening, uint32_t segment, uint32_t generation,
                           uint32_t age) {
    struct trace *trace = opening->trace;
    uint64_t damaged_bytes = trace->damaged_bytes, damaged_places = opening->damaged_places;
    uint64_t unbroken_end = opening->indexed_bytes;
    size_t first = trace->entries.count;
    index_generation(opening, segment_offset(&trace->extension->ring, segment + 1),
                     generation & GENERATION_MASK);
    for (size_t i = first; i < trace->entries.count; i++)
        if (trace->entries.items[i].offset == unbroken_end)
            unbroken_end += trace_entry_bytes(&trace->entries.items[i]);
    bool is_closed = trace->entries.count > first &&
                     trace->entries.items[trace->entries.count - 1].kind == ENTRY_SEGMENT_END;
    trace->entries.count -= is_closed;
    if (trace->is_running && age <= 1) { // room may have been taken, and not yet written
        trace->damaged_bytes = damaged_bytes;
        opening->damaged_places = damaged_places;
        if (!opening->unsettled_offset && !(is_closed && unbroken_end == opening->indexed_bytes))
            opening->unsettled_offset = unbroken_end;
    } else if (age && !is_closed) {
        trace->damaged_bytes += sizeof(struct entry_envelope);
        opening->damaged_places++;
    }
}

static void index_copy(struct opening *opening, uint64_t start, uint64_t position) {
    const struct ring_layout *ring = &opening->trace->extension->ring;
    uint32_t last = segment_of_position(opening, position);
    opening->unsettled_offset = 0;
    for (uint32_t segment = segment_at(ring, start); segment <= last; segment++) {
        opening->indexed_bytes = MAX(start, entries_offset(ring, segment));
        add_generation(opening, segment, opening->first_copied + segment, last - segment);
    }
}

static bool index_running_ring(struct opening *opening, struct error *error) {
    struct trace *trace = opening->trace;
    const struct ring_layout *ring = &trace->extension->ring;
    uint64_t position = read_ring_position(opening);
    uint32_t newest = ring_generation(&position);
    opening->first_copied = newest - MIN(newest, ring->segment_count - 1);
    find_slot_owners(opening);
    opening->ring_fd = trace->fd;
    trace->fd = open_scratch_file();
    int cause = trace->fd < 0 ? errno : copy_up_to(opening, segment_offset(ring, 0), position);
    if (cause)
        return FAIL(error,
                    "%s is being overwritten, and cannot be copied to %s for reading: %s; set "
                    "TMPDIR to another folder",
                    trace->path, scratch_folder(), strerror(cause));
    uint32_t first = first_intact_segment(opening);
    if (first > segment_of_position(opening, position))
        return FAIL(error, "%s is overwritten faster than it can be read; raise SPANTRACE_KEEP",
                    trace->path);
    opening->oldest_generation = (opening->first_copied + first) & GENERATION_MASK;
    opening->has_dropped_entries = opening->first_copied + first != 0;
    index_copy(opening, segment_offset(ring, first), position);
    return true;
}

static void index_still_ring(struct opening *opening) {
    const struct ring_layout *ring = &opening->trace->extension->ring;
    struct lap lap = find_lap(opening);
    for (uint32_t age = lap.count; age-- > 0;) {
        uint32_t segment = segment_of_age(ring, lap, age);
        opening->indexed_bytes = entries_offset(ring, segment);
        add_generation(opening, segment, lap.newest - age, age);
    }
    opening->oldest_generation = (lap.newest + 1 - lap.count) & GENERATION_MASK;
    opening->has_dropped_entries =
        opening->oldest_generation || lap.count != lap.newest_segment + 1;
}

bool index_ring(struct opening *opening, struct error *error) {
    struct trace *trace = opening->trace;
    if (!trace->is_running)
        index_still_ring(opening);
    else if (!index_running_ring(opening, error))
        return false;
    opening->indexed_bytes = trace->file_bytes;
    if (opening->has_dropped_entries)
        trace->late_cause = LATE_BY_TRIMMING;
    return true;
}

bool index_ring_news(struct opening *opening) {
    const struct ring_layout *ring = &opening->trace->extension->ring;
    uint64_t start = opening->indexed_bytes, position = read_ring_position(opening);
    find_slot_owners(opening);
    if (!start || segment_of_position(opening, position) >= MAX_COPIED_LAPS * ring->segment_count ||
        copy_up_to(opening, start, position) != 0 ||
        first_intact_segment(opening) > segment_at(ring, start))
        return false;
    index_copy(opening, start, position);
    opening->indexed_bytes = opening->trace->file_bytes;
    return true;
}
