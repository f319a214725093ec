// Each process's heap and resident size over time, thinned for drawing. A process's life is cut
// into at most 2,000 slices, and each gives its highest point and its last: so a curve reaches the
// true peak, and ends at the live bytes.
#ifndef ANALYZE_MODEL_HEAP_CURVE_MEMORY_CURVES_H
#define ANALYZE_MODEL_HEAP_CURVE_MEMORY_CURVES_H

#include "analyze/model/spans/tracks.h"

enum curve_kind { CURVE_HEAP, CURVE_RESIDENT, CURVE_KINDS };

struct curve_point {
    uint64_t time_ns;
    uint64_t bytes;
};

// Set the first four fields. A curve's points come in order of time, and the heap's first is 0.
struct memory_curves {
    const struct tracks *tracks;
    uint64_t max_points; // of one kind, over all processes
    void (*on_point)(void *context, uint32_t process, enum curve_kind kind,
                     struct curve_point point);
    void *context;
    ARRAY(struct curve) curves;
};

struct model memory_curves_model(struct memory_curves *curves);
void memory_curves_release(struct memory_curves *curves);

#endif
