// Finds the moment to measure fragmentation at, and what would help.
#include "analyze/model/fragmentation/fragmentation.h"
#include "analyze/model/heap_curve/resident_gap.h"

#include <sys/param.h>

// A kind of waste gets its remedy if it is this much, and this share of the memory in use.
enum { MIN_WASTE_BYTES = 1 << 20, MIN_WASTE_SHARE = 5 };

// With `has_other_cause`, a warning says what else is resident.
static void choose_remedies(struct fragmentation *found, const struct analysis *analysis,
                            bool has_other_cause) {
    const struct allocator *allocator = found->allocator;
    uint32_t threads = analysis->result->processes[found->moment.process].thread_count;
    uint64_t kept_bytes = has_other_cause ? 0 : found->other_bytes;
    struct {
        uint64_t bytes;
        const char *remedy;
    } wastes[MAX_REMEDIES] = {
        {found->whole.pinned_bytes - found->overhead_bytes, allocator->pinned_remedy},
        {found->overhead_bytes,
         "Headers and rounding take much of the heap. Allocate small objects "
         "together, in arrays or from a pool."},
        {kept_bytes, allocator->kept_remedy},
        {threads > 1 && allocator->threads_remedy ? kept_bytes : 0, allocator->threads_remedy}};
    uint64_t used_bytes = found->whole.live_bytes + found->whole.pinned_bytes + kept_bytes;
    while (found->remedy_count < MAX_REMEDIES) {
        size_t worst = 0;
        for (size_t i = 1; i < MAX_REMEDIES; i++)
            worst = wastes[i].bytes > wastes[worst].bytes ? i : worst;
        if (wastes[worst].bytes < MAX(MIN_WASTE_BYTES, used_bytes / MIN_WASTE_SHARE))
            break;
        found->remedies[found->remedy_count++] = wastes[worst].remedy;
        wastes[worst].bytes = 0;
    }
}

bool check_sees_all_blocks(const struct analysis *analysis, struct error *error) {
    const struct replay_options *options = &analysis->options;
    if (options->thread)
        return FAIL(error, "--thread does not apply: threads share their pages");
    if (options->pool && strcmp(options->pool, "heap") != 0)
        return FAIL(error, "--pool does not apply: only the heap's pages are measured");
    if (analysis->trace->sample_interval_bytes)
        return FAIL(error, "a sampled trace does not show how full pages are; record again without "
                           "SPANTRACE_SAMPLE or --sample");
    return true;
}

bool find_fragmentation(struct fragmentation *found, struct analysis *analysis, struct blame *blame,
                        bool wants_end, struct error *error) {
    struct moment_search search = {.analysis = analysis, .wants_end = wants_end};
    struct resident_gaps gaps = {.analysis = analysis, .is_silent = true};
    bool done =
        BUILD_MODELS(analysis, error, moment_search_model(&search), resident_gaps_model(&gaps));
    struct process_moment moment = search.worst;
    if (done && moment.process == NO_ID)
        done =
            FAIL(error, "no process had a heap%s", analysis->options.has_to ? " at that time" : "");
    bool has_other_cause = done && warn_of_other_cause(&gaps, moment.process);
    moment_search_release(&search);
    free(gaps.processes.items);
    if (!done)
        return false;
    if (analysis->result->processes[moment.process].has_hidden_blocks)
        health_warn(&analysis->health, HEALTH_NOTE,
                    "blocks that were allocated during spantrace_pause count as unused, so pinned "
                    "bytes may be too high");
    if (!measure_fragmentation(found, analysis, blame, moment, error))
        return false;
    choose_remedies(found, analysis, has_other_cause);
    return true;
}
