// Finds the generations that a ring still has. One that is being written is copied first, since its
// oldest part would be overwritten while it is read.
#include "collector/format/ring.h"
#include "analyze/read/opening.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

// The generations to read. Their numbers are those in the entries, so they wrap around.
struct lap {
    uint32_t newest;
    uint32_t newest_segment;
    uint32_t count;
};

static uint64_t entries_offset(const struct ring_layout *ring, uint32_t segment) {
    return segment_offset(ring, segment) + SKIPPABLE_PREFIX_BYTES;
}

// Adds the entries of the generation that is `age` before the newest.
static void index_segment(struct opening *opening, struct lap lap, uint32_t age) {
    const struct ring_layout *ring = &opening->trace->extension->ring;
    uint32_t segment = (lap.newest_segment + ring->segment_count - age) % ring->segment_count;
    opening->indexed_bytes = entries_offset(ring, segment);
    index_generation(opening, segment_offset(ring, segment + 1),
                     (lap.newest - age) & GENERATION_MASK);
}

// Tries a generation, and takes back what that did to the trace. Returns the offset of its first
// entry, or 0.
static uint64_t try_segment(struct opening *opening, struct lap lap, uint32_t age) {
    struct trace *trace = opening->trace;
    index_segment(opening, lap, age);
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
static int copy_range(int from, int to, off_t offset, off_t end) {
    while ((offset = lseek(from, offset, SEEK_DATA)) >= 0 && offset < end) {
        off_t hole = lseek(from, offset, SEEK_HOLE);
        size_t size = (size_t)((hole > offset && hole < end ? hole : end) - offset);
        if (lseek(to, offset, SEEK_SET) < 0 || sendfile(to, from, &offset, size) <= 0)
            return errno ?: EIO;
    }
    return 0;
}

static bool copy_lap(struct opening *opening, struct lap *lap, struct error *error) {
    struct trace *trace = opening->trace;
    const struct ring_layout *ring = &trace->extension->ring;
    uint32_t newest = read_ring_generation(opening), count = ring->segment_count;
    find_slot_owners(opening);
    const char *folder = getenv("TMPDIR") ?: "/var/tmp";
    char *path = xasprintf("%s/spantrace-XXXXXX", folder);
    int copy = mkostemp(path, O_CLOEXEC);
    int cause =
        copy < 0 || unlink(path) != 0 || ftruncate(copy, (off_t)trace->file_bytes) != 0 ? errno : 0;
    free(path);
    for (uint32_t i = 1; i <= count && !cause; i++) {
        uint32_t segment = (newest % count + i) % count; // the oldest first, ahead of the writers
        cause = copy_range(trace->fd, copy, (off_t)segment_offset(ring, segment),
                           (off_t)segment_offset(ring, segment + 1));
    }
    close(trace->fd);
    trace->fd = copy;
    if (cause)
        return FAIL(error,
                    "%s is being overwritten, and cannot be copied to %s for reading: %s; set "
                    "TMPDIR to another folder",
                    trace->path, folder, strerror(cause));
    uint32_t overwritten = read_ring_generation(opening) - newest;
    if (overwritten >= count)
        return FAIL(error, "%s is overwritten faster than it can be read; raise SPANTRACE_KEEP",
                    trace->path);
    *lap = (struct lap){newest & GENERATION_MASK, newest % count,
                        newest < count - overwritten ? newest + 1 : count - overwritten};
    return true;
}

bool index_ring(struct opening *opening, struct error *error) {
    struct trace *trace = opening->trace;
    struct lap lap;
    if (!trace->is_running)
        lap = find_lap(opening);
    else if (!copy_lap(opening, &lap, error))
        return false;
    for (uint32_t age = lap.count; age-- > 0;) {
        uint64_t damaged_bytes = trace->damaged_bytes, damaged_places = opening->damaged_places;
        size_t first = trace->entries.count;
        index_segment(opening, lap, age);
        bool is_closed = trace->entries.count > first &&
                         trace->entries.items[trace->entries.count - 1].kind == ENTRY_SEGMENT_END;
        trace->entries.count -= is_closed;
        if (trace->is_running && age <= 1) { // room may have been taken, and not yet written
            trace->damaged_bytes = damaged_bytes;
            opening->damaged_places = damaged_places;
        } else if (age && !is_closed) {
            trace->damaged_bytes += sizeof(struct entry_envelope);
            opening->damaged_places++;
        }
    }
    opening->indexed_bytes = trace->file_bytes;
    opening->oldest_generation = (lap.newest + 1 - lap.count) & GENERATION_MASK;
    if (opening->oldest_generation || lap.count != lap.newest_segment + 1)
        trace->late_cause = LATE_BY_TRIMMING;
    return true;
}
