// Spans as time-weighted samples. A stretch is the time between two span edges on a thread; it
// weighs what it added to its span's self time. A trace with CPU samples shows those instead, since
// the viewer has one kind for each thread.
#ifndef ANALYZE_COMMANDS_EXPORT_FIREFOX_SAMPLES_H
#define ANALYZE_COMMANDS_EXPORT_FIREFOX_SAMPLES_H

#include "analyze/commands/export/firefox/stacks.h"
#include "analyze/commands/export/slice_table.h"

// Set the two limits; the rest starts as zero.
struct time_samples {
    struct slice_table stretches;
    struct slice_table cpu_samples;
    bool has_cpu_time;
    ARRAY(struct sampled_thread) threads;
};

struct model time_samples_model(struct time_samples *samples);
void time_samples_write(struct time_samples *samples, uint32_t thread, struct shared_tables *shared,
                        struct json *json);
void time_samples_release(struct time_samples *samples);

#endif
