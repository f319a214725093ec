// The processes and threads of a timeline, as a first replay finds them.
//
// Viewers tell tracks apart by id alone, but exec keeps a pid and the kernel reuses ids. So each
// further use of an id adds 10,000,000, which is more than any real one.
#ifndef ANALYZE_MODEL_SPANS_TRACKS_H
#define ANALYZE_MODEL_SPANS_TRACKS_H

#include "analyze/model/analysis.h"

struct track {
    bool is_shown;
    uint64_t id;
    uint64_t start_ns;
    uint64_t end_ns;
    uint32_t main_thread; // of a process: its main thread, else its first; NO_ID if none is shown
};

struct tracks {
    const struct analysis *analysis;
    ARRAY(struct track) processes; // by the ids of the trace and the catalog; these two may be
    ARRAY(struct track) threads;   // shorter
    size_t shown_processes;
    uint64_t start_ns;
    uint64_t end_ns;
    struct id_map id_uses;
};

struct model tracks_model(struct tracks *tracks, const struct analysis *analysis);
void tracks_release(struct tracks *tracks);

const struct track *process_track_of(const struct tracks *tracks, uint32_t thread);
// The thread's own name, or else its program's.
const char *thread_track_name(const struct tracks *tracks, uint32_t thread);

#endif
