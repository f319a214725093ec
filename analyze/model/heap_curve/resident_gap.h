// Notices a process whose resident size is far above what was traced, and says the likely cause.
// It hears only the samples, so it costs nothing per event.
#ifndef ANALYZE_MODEL_HEAP_CURVE_RESIDENT_GAP_H
#define ANALYZE_MODEL_HEAP_CURVE_RESIDENT_GAP_H

#include "analyze/model/analysis.h"

// Less may be static data, stacks and the allocator's own tables.
enum { MIN_GAP_BYTES = 32 << 20 };

// Resident, and neither a mapped file nor the recorder's.
uint64_t resident_data_bytes(const struct resident_sample *sample);

// Follows one process's samples. All zero before the first.
struct resident_watch {
    bool has_sample;
    uint64_t inherited_bytes; // resident in a forked child from the start
    uint64_t time_ns;         // the rest is of the previous sample
    uint64_t allocations;
    uint64_t deallocations;
};

// A process that neither works nor waits is freeing its heap, perhaps on its way out.
struct resident_reading {
    uint64_t own_bytes;  // its data, less what it inherited
    uint64_t elapsed_ns; // since the previous sample; the rest is about that time
    bool was_working;
    bool was_waiting;
};

struct resident_reading watch_resident(struct resident_watch *watch,
                                       const struct analysis *analysis,
                                       const struct resident_sample *sample);

// Set the first three, and free `processes.items`.
struct resident_gaps {
    struct analysis *analysis;
    uint32_t pid;   // 0 for all
    bool is_silent; // it does not warn when it is finished
    ARRAY(struct process_gap) processes;
};

// It warns when it is finished. It is no model if the options leave out a part of the heap.
struct model resident_gaps_model(struct resident_gaps *gaps);
// Adds one warning to the analysis's health, about the widest gap.
void warn_of_resident_gap(const struct resident_gaps *gaps);
// The same about one process, if it has a gap that fragmentation cannot be the cause of.
bool warn_of_other_cause(const struct resident_gaps *gaps, uint32_t process);

struct resident_gap {
    uint64_t width_bytes; // 0 if there is none
    uint64_t resident_bytes;
    uint64_t traced_bytes;
};

// The widest gap that fragmentation may be the cause of.
struct resident_gap widest_fragmentation_gap(const struct resident_gaps *gaps);

#endif
