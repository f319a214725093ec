#include "analyze/model/heap_curve/memory_curves.h"

enum { MAX_SLICES = 2000 };

struct curve {
    bool has_points; // in the current slice
    uint64_t slice_end_ns;
    struct curve_point highest, last;
};

static struct curve *curve_of(struct memory_curves *curves, uint32_t process,
                              enum curve_kind kind) {
    return ARRAY_AT(&curves->curves, (size_t)process * CURVE_KINDS + kind);
}

static void end_slice(struct memory_curves *curves, uint32_t process, enum curve_kind kind) {
    struct curve *curve = curve_of(curves, process, kind);
    if (curve->has_points && curve->highest.bytes != curve->last.bytes)
        curves->on_point(curves->context, process, kind, curve->highest);
    if (curve->has_points)
        curves->on_point(curves->context, process, kind, curve->last);
    curve->has_points = false;
}

static uint64_t slice_ns(const struct memory_curves *curves, uint32_t process) {
    const struct track *track = &curves->tracks->processes.items[process];
    uint64_t slices = curves->max_points / 2 / curves->tracks->shown_processes;
    return (track->end_ns - track->start_ns) / (slices > MAX_SLICES ? MAX_SLICES : slices ?: 1) + 1;
}

static void add_point(struct memory_curves *curves, uint32_t process, enum curve_kind kind,
                      struct curve_point point) {
    struct curve *curve = curve_of(curves, process, kind);
    if (point.time_ns >= curve->slice_end_ns) {
        end_slice(curves, process, kind);
        curve->slice_end_ns = point.time_ns + slice_ns(curves, process);
    }
    if (!curve->has_points || point.bytes > curve->highest.bytes)
        curve->highest = point;
    curve->last = point;
    curve->has_points = true;
}

static void on_alloc(void *curves, const struct block *block, bool is_realloc) {
    (void)is_realloc;
    uint64_t bytes = curve_of(curves, block->process, CURVE_HEAP)->last.bytes + block->bytes;
    add_point(curves, block->process, CURVE_HEAP, (struct curve_point){block->time_ns, bytes});
}

static void on_block_end(void *curves, const struct block *block, const struct block_end *end) {
    if (end->fate != BLOCK_FREED && end->fate != BLOCK_OVERWRITTEN)
        return;
    uint64_t bytes = curve_of(curves, block->process, CURVE_HEAP)->last.bytes - block->bytes;
    add_point(curves, block->process, CURVE_HEAP, (struct curve_point){end->time_ns, bytes});
}

static void on_resident(void *curves, const struct resident_sample *sample) {
    add_point(curves, sample->process, CURVE_RESIDENT,
              (struct curve_point){sample->time_ns, sample->resident_bytes});
}

static void on_process_begin(void *context, uint32_t process, uint64_t time_ns) {
    struct memory_curves *curves = context;
    curves->on_point(curves->context, process, CURVE_HEAP, (struct curve_point){time_ns, 0});
}

static void on_process_end(void *context, uint32_t process, uint64_t time_ns) {
    struct memory_curves *curves = context;
    end_slice(curves, process, CURVE_HEAP);
    end_slice(curves, process, CURVE_RESIDENT);
    uint64_t bytes = curve_of(curves, process, CURVE_HEAP)->last.bytes;
    curves->on_point(curves->context, process, CURVE_HEAP, (struct curve_point){time_ns, bytes});
}

struct model memory_curves_model(struct memory_curves *curves) {
    return (struct model){{.context = curves,
                           .on_alloc = on_alloc,
                           .on_block_end = on_block_end,
                           .on_resident = on_resident,
                           .on_process_begin = on_process_begin,
                           .on_process_end = on_process_end},
                          NULL};
}

void memory_curves_release(struct memory_curves *curves) {
    free(curves->curves.items);
}
