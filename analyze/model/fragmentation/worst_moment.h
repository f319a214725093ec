// Finds the process and the moment at which most memory was in use beyond the heap's bytes. A
// process that frees everything on its way out passes through a worse state, which is of no
// concern: only moments of work, of waiting, and the end count.
#ifndef ANALYZE_MODEL_FRAGMENTATION_WORST_MOMENT_H
#define ANALYZE_MODEL_FRAGMENTATION_WORST_MOMENT_H

#include "analyze/model/analysis.h"

struct process_moment {
    uint32_t process; // NO_ID if no process had a heap
    bool is_end;      // of the process, or of the replay if that stopped before
    struct moment at;
    uint64_t data_bytes;   // as resident_data_bytes(), of a sample near it; 0 if there is none
    uint64_t mapped_bytes; // of the pool mmap
};

// Set the first two.
struct moment_search {
    struct analysis *analysis;
    bool wants_end; // of the replay, if that stops early; or else of any process
    struct process_moment worst;

    struct watched_process *processes; // private
};

struct model moment_search_model(struct moment_search *search);
void moment_search_release(struct moment_search *search);

#endif
