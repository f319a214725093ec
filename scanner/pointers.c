// The scan's inner loop: finds the words that point into a region with blocks, and encodes them.
#include "scanner/state.h"

// A run of words adds this much at most to a column, beside its first pointer's distances.
enum { RUN_WORDS = 1024, RUN_BYTES = (RUN_WORDS + 2) * MAX_VARINT_BYTES };

struct encoder {
    bool only_counts;
    uint64_t read_bytes, pointer_count;
    uint64_t part_pointers;
    uint64_t last_place, last_value;
    uint32_t lengths[2];
    // Values come in streaks, inside one target or in one gap between two.
    struct extent last_hit, last_gap;
};

void find_targets(struct scan *scan) {
    for (size_t i = 0; i < scan->region_count; i++) {
        struct region region = scan->regions[i];
        if (!(region.flags & REGION_HAS_BLOCKS) || region.flags & REGION_IS_SKIPPED)
            continue;
        if (scan->target_count && scan->targets[scan->target_count - 1].end == region.start)
            scan->targets[scan->target_count - 1].end = region.end;
        else
            scan->targets[scan->target_count++] = (struct extent){region.start, region.end};
    }
}

static inline bool holds(struct extent extent, uint64_t address) {
    return address - extent.start < extent.end - extent.start;
}

// The last target that starts at or before the value, or the first. There must be one.
static inline const struct extent *nearest_target(const struct scan *scan, uint64_t value) {
    const struct extent *target = scan->targets;
    for (size_t count = scan->target_count; count > 1; count -= count / 2)
        target += target[count / 2].start <= value ? count / 2 : 0;
    return target;
}

bool is_target(const struct scan *scan, uint64_t value) {
    return scan->target_count && holds(*nearest_target(scan, value), value);
}

// For a value between the first target's start and the last one's end.
static inline bool points_to_target(const struct scan *scan, struct encoder *encoder,
                                    uint64_t value) {
    if (holds(encoder->last_hit, value))
        return true;
    if (holds(encoder->last_gap, value))
        return false;
    const struct extent *target = nearest_target(scan, value);
    if (value < target->end)
        encoder->last_hit = *target;
    else
        encoder->last_gap = (struct extent){target->end, target[1].start};
    return value < target->end;
}

static void write_part(struct scan *scan, struct encoder *encoder) {
    struct scan_result *result = &scan->result;
    if (!encoder->part_pointers || !scan_goes_on(scan))
        return;
    struct scan_entry entry = {
        ENTRY_SCAN_PART,
        {result->ticks, result->part_count++, encoder->part_pointers, encoder->lengths[0]},
        4,
        {{scan->columns[0], encoder->lengths[0]}, {scan->columns[1], encoder->lengths[1]}},
    };
    int error = scan->request->write(scan->request->context, &entry);
    if (error)
        scan_fail(scan, SCAN_CUT_SHORT, error);
    encoder->part_pointers = encoder->last_place = encoder->last_value = 0;
    encoder->lengths[0] = encoder->lengths[1] = 0;
}

// Without a branch, which would be mispredicted for most pointers.
static size_t find_candidates(struct scan *scan, const uint64_t *words, size_t count) {
    uint64_t least = scan->targets[0].start,
             span = scan->targets[scan->target_count - 1].end - least;
    size_t found = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        scan->candidates[found] = (uint16_t)i;
        found += words[i] - least < span;
    }
    return found;
}

static void encode_words(struct scan *scan, struct encoder *shared, const uint64_t *words,
                         size_t count, uint64_t first_place) {
    struct encoder encoder = *shared; // stays in registers, whatever the stores may alias
    size_t candidate_count = find_candidates(scan, words, count);
    uint64_t found = 0;
    for (size_t i = 0; i < candidate_count; i++) {
        uint64_t value = words[scan->candidates[i]];
        if (!points_to_target(scan, &encoder, value))
            continue;
        found++;
        if (encoder.only_counts)
            continue;
        uint64_t place = first_place + scan->candidates[i] * (uint64_t)SCAN_WORD_BYTES;
        int64_t from_place = (int64_t)(value - place),
                from_value = (int64_t)(value - encoder.last_value);
        bool base_is_place = zigzag(from_place) < zigzag(from_value);
        int64_t distance = base_is_place ? from_place : from_value;
        bool is_in_bytes = distance & (SCAN_WORD_BYTES - 1);
        distance >>= is_in_bytes ? 0 : __builtin_ctz(SCAN_WORD_BYTES);
        uint64_t head = (place - encoder.last_place) / SCAN_WORD_BYTES << POINTER_GAP_SHIFT |
                        base_is_place * POINTER_BASE_IS_PLACE | is_in_bytes * POINTER_IS_IN_BYTES;
        uint8_t *out = scan->columns[0] + encoder.lengths[0];
        encoder.lengths[0] += (uint32_t)(put_varint(out, head) - out);
        encoder.lengths[1] += store_varint(scan->columns[1] + encoder.lengths[1], zigzag(distance));
        encoder.last_place = place;
        encoder.last_value = value;
    }
    encoder.pointer_count += found;
    encoder.part_pointers += encoder.only_counts ? 0 : found;
    *shared = encoder;
}

static void scan_run(struct scan *scan, struct extent run, void *context) {
    struct encoder *encoder = context;
    while (run.start < run.end && scan_goes_on(scan)) {
        size_t wanted = run.end - run.start < COPY_BYTES ? run.end - run.start : COPY_BYTES;
        size_t count = read_memory(scan, scan->copy, run.start, wanted) / SCAN_WORD_BYTES;
        for (size_t i = 0; i < count && scan_goes_on(scan); i += RUN_WORDS) {
            if (encoder->lengths[0] + RUN_BYTES > COLUMN_BYTES ||
                encoder->lengths[1] + RUN_BYTES > COLUMN_BYTES)
                write_part(scan, encoder);
            encode_words(scan, encoder, scan->copy + i,
                         count - i < RUN_WORDS ? count - i : RUN_WORDS,
                         run.start + i * SCAN_WORD_BYTES);
        }
        encoder->read_bytes += count * SCAN_WORD_BYTES;
        run.start = count ? run.start + count * SCAN_WORD_BYTES
                          : (run.start + scan->page_bytes) & -scan->page_bytes;
        if (encoder->pointer_count > scan->request->max_pointers)
            scan_fail(scan, SCAN_TOO_MANY_POINTERS, 0);
    }
}

static void visit_all_pages(struct scan *scan, run_visitor *visit, void *context) {
    for (size_t i = 0; i < scan->region_count; i++)
        if (!(scan->regions[i].flags & REGION_IS_SKIPPED))
            visit_used_pages(scan, scan->regions[i], visit, context);
}

static void measure_run(struct scan *scan, struct extent run, void *unused) {
    (void)unused;
    scan->result.resident_bytes += run.end - run.start;
    if (scan->result.resident_bytes > scan->request->max_bytes)
        scan_fail(scan, SCAN_TOO_LARGE, 0);
}

// Limits are checked first, so that a scan which is given up leaves nothing in the trace.
void write_pointers(struct scan *scan) {
    if (!scan->target_count)
        return;
    if (scan->page_map < 0) // or the caller has gone by the resident size
        visit_all_pages(scan, measure_run, NULL);
    if (scan->request->max_pointers != UINT64_MAX)
        visit_all_pages(scan, scan_run, &(struct encoder){.only_counts = true});
    struct encoder encoder = {0};
    visit_all_pages(scan, scan_run, &encoder);
    write_part(scan, &encoder);
    if (scan_goes_on(scan))
        scan->result.resident_bytes = encoder.read_bytes;
    scan->result.pointer_count = encoder.pointer_count;
}
