// The live heap and the resident size over time, and who held the heap. One replay fills it, and
// its size follows the points and the distinct sites, not the events.
//
// Each point stands for a slice of time, and shows the instant in it at which the heap was
// greatest. So no peak is lost, and the holders of a point add up to its heap.
#ifndef ANALYZE_MODEL_HEAP_CURVE_TIMELINE_H
#define ANALYZE_MODEL_HEAP_CURVE_TIMELINE_H

#include "analyze/model/heap_curve/mark_digest.h"
#include "analyze/model/naming/labels.h"

enum { MAX_TIMELINE_POINTS = 10000, MAX_POINT_HOLDERS = 256 };

enum holder_kind { HOLDER_SPAN, HOLDER_SITE, HOLDER_KINDS };

// A span path, with the blocks allocated directly in it; or a line of the user's own code.
struct holder {
    uint32_t id;             // a path of the catalog, or one of `timeline.labels`
    uint64_t peak_bytes;     // what it held at the timeline's peak
    uint64_t greatest_bytes; // the most that it held at any point, or at the end
    uint64_t live_bytes;     // what it never freed, or still held when the replay stopped
};

struct holding {
    uint32_t holder; // indexes `holders` of its kind
    uint64_t bytes;
};

struct timeline_point {
    uint64_t start_ns;
    uint64_t time_ns; // of the instant shown
    uint64_t live_bytes;
    uint64_t lowest_bytes;   // the least in the slice
    uint64_t last_bytes;     // at its end
    uint64_t last_change_ns; // 0 if the heap did not change in it
    // The slice's greatest sample, or else the latest before it; 0 if there is none. It is a sum
    // over processes, so pages that they share count once for each.
    struct resident_sample resident;
    bool is_resident_measured; // in this slice
    uint32_t mark_groups;      // a bit for each that has a mark in this slice; see mark_digest_add
    // The greatest first, and at most MAX_POINT_HOLDERS. The rest of `live_bytes` is "other".
    ARRAY(struct holding) holdings[HOLDER_KINDS];
};

struct timeline {
    uint64_t start_ns;
    uint64_t end_ns;
    ARRAY(struct timeline_point) points; // of about equal slices; never empty once finished
    size_t peak_point;                   // the earliest, on a tie
    uint64_t peak_resident_bytes;
    uint64_t live_bytes;
    struct mark_digest marks; // of the chosen threads, between the start and the end
    // Once finished, the first are the ones to draw: they are in order of `greatest_bytes`.
    ARRAY(struct holder) holders[HOLDER_KINDS];
    struct labels *labels; // with lines

    struct timeline_builder *builder; // private
};

struct timeline_settings {
    size_t point_count;  // at most; from 1 to MAX_TIMELINE_POINTS
    struct blame *blame; // names the sites, and must outlive the timeline; NULL to have none
    // Where the chart starts; blocks from before it are still shown. It ends with the chosen
    // processes, or at the replay's `to`.
    uint64_t from_ns;
    uint32_t pid;   // if not 0, of this pid alone
    uint64_t to_ns; // if not 0, it is from `from_ns` to this, whatever the processes do
    bool ignores_holders;
    bool adds_end; // one more point, for what was held as the run ended
};

// Set the analysis's options first.
struct timeline *timeline_create(struct analysis *analysis,
                                 const struct timeline_settings *settings);
struct model timeline_model(struct timeline *timeline);
void timeline_destroy(struct timeline *timeline); // takes NULL

// By site if the spans hold next to nothing, which would make a chart of one colour.
enum holder_kind timeline_usual_kind(const struct timeline *timeline);

// For stacking: sets bytes[0] to bytes[count - 1] to what the first `count` holders held at the
// point, and returns the rest of its heap.
uint64_t timeline_layers(const struct timeline_point *point, enum holder_kind kind, size_t count,
                         uint64_t *bytes);

#endif
