// Gives each allocation site a verdict, from what a scan found lost and from how its live bytes
// went through the run.
// docs/internals/leak-rules.md states the rules.
#ifndef ANALYZE_MODEL_LEAKS_LEAKS_H
#define ANALYZE_MODEL_LEAKS_LEAKS_H

#include "analyze/model/costs/cost_table.h"
#include "analyze/model/scans/held_by.h"
#include "analyze/model/scans/losses.h"

enum verdict { VERDICT_LEAKED, VERDICT_GROWING, VERDICT_BOUNDED, VERDICT_ONE_TIME, VERDICT_COUNT };

extern const char *const verdict_names[VERDICT_COUNT]; // "leaked", "growing", "bounded", "one-time"

static inline bool is_accusation(enum verdict verdict) {
    return verdict <= VERDICT_GROWING;
}

enum certainty { CERTAINTY_PROVEN, CERTAINTY_LIKELY, CERTAINTY_UNSURE, CERTAINTY_COUNT };

extern const char *const certainty_names[CERTAINTY_COUNT]; // "proven", "likely", "unsure"

struct lost_sums {
    uint64_t blocks, bytes;
    uint64_t indirect_blocks, indirect_bytes; // that those lead to
};

static inline bool has_losses(const struct lost_sums *sums) {
    return sums->blocks || sums->indirect_blocks;
}

static inline uint64_t all_lost_bytes(const struct lost_sums *sums) {
    return saturating_sum(sums->bytes, sums->indirect_bytes);
}

// How often something was lost. Blocks whose leader is not reported with them count one by one.
static inline uint64_t loss_count(const struct lost_sums *sums) {
    return sums->blocks ? sums->blocks : sums->indirect_blocks;
}

static inline void add_losses(struct lost_sums *sums, const struct lost_sums *part) {
    sums->blocks += part->blocks;
    sums->indirect_blocks += part->indirect_blocks;
    add_saturating(&sums->bytes, part->bytes);
    add_saturating(&sums->indirect_bytes, part->indirect_bytes);
}

// Where some of a site's blocks were freed.
struct free_place {
    struct source_frame source; // the function that called free; none if that is a library's
    uint32_t path;
    uint64_t blocks;
};

// A child span or a counter that tells the instances that kept memory from those that did not.
struct distinction {
    uint32_t path; // whose instances are compared
    uint32_t name;
    bool is_counter;
    uint64_t keeping, keeping_with; // instances that kept memory, and those of them that have it
    uint64_t others, others_with;
};

// One line of the user's code, in one span path, pool and process. What it lost is a finding of its
// own, the only kind that is proven, and whose live blocks include those that are indirectly lost.
struct finding {
    enum verdict verdict;
    enum certainty certainty;
    uint32_t process;
    uint32_t pool;
    uint32_t path;
    uint32_t stack; // of those merged here, the one that held the most
    struct blamed_frame site;
    ARRAY(struct blamed_frame) other_sites; // lines of the same call that grow in step with it
    bool is_runtime;                        // the C or C++ runtime's own blocks
    bool is_container;                      // one block, ever larger
    bool may_replace;       // its blocks may only take the place of some from before a late start
    bool is_gathered;       // it rose while its process was starting up, or building something
    bool is_major;          // it rose to a tenth of the peak or more, and must not be overlooked
    bool is_burst;          // all its losses were in a small part of the run
    bool is_early;          // and that part was its process's start-up
    bool has_other_callers; // than those in `stack`
    bool has_ended;         // its process exited, so what is live was never freed

    uint64_t allocations;
    uint64_t freed_blocks;
    uint64_t live_blocks; // at the end
    uint64_t live_bytes;
    double live_bytes_variance; // of an estimate from a sampled trace; else 0
    uint64_t held_bytes;        // the most that it held for any length of time

    // The rest is only for `leaked` and `growing`.
    struct lost_sums lost;
    uint64_t growth_bytes;
    double growth_bytes_variance;
    uint64_t growth_start_ns;
    uint64_t growth_end_ns;
    uint32_t unit_path;                   // the outermost span around it that repeats, or ROOT_PATH
    uint64_t unit_instances;              // of that span, while it grew
    ARRAY(struct free_place) free_places; // the most used first
    ARRAY(struct distinction) distinctions; // of distinctions_model; the clearest first

    ARRAY(uint32_t) groups; // the rest is private
    uint32_t callers;
};

static inline bool is_lost(const struct finding *finding) {
    return finding->certainty == CERTAINTY_PROVEN;
}

static inline double finding_bytes_per_second(const struct finding *finding) {
    uint64_t time_ns = finding->growth_end_ns - finding->growth_start_ns;
    return (double)finding->growth_bytes * 1e9 / (double)(time_ns ? time_ns : 1);
}

typedef ARRAY(struct finding) finding_list;

struct suppressions;

// All zero is every pool, with nothing suppressed.
struct leak_settings {
    struct suppressions *suppressions; // borrowed; the model adds up what each line hid
    bool ignores_frees;                // leave out `free_places`, which cost symbols
    bool will_explain;                 // keep what distinctions_model needs
};

struct leaks {
    struct analysis *analysis;
    struct blame *blame;
    uint32_t pid; // not 0 in a part of another's findings

    // The rest is set when it is finished. The suspects, `leaked` and `growing`, come first, the
    // worst first; then the others by bytes held, with the runtime's last.
    finding_list findings;
    size_t suspect_count;
    size_t suppressed_suspects;
    bool hides_losses;     // some of those are proven
    struct lost_sums lost; // of the findings, so without what is suppressed
    // The processes that are judged, by what a scan proved of them.
    size_t scanned_count;
    ARRAY(uint32_t) unscanned;
    bool may_miss_leaks;                 // a scan did not know all blocks
    const struct trace_scan *early_scan; // one that was a process's last, though it ran on; or NULL
    bool is_too_short;                   // no process did enough work for growth to show
    bool is_blind; // some allocations could not be seen, so finding nothing proves nothing

    struct leak_settings settings; // private
    struct losses *losses;
    struct held_by *held_by;
    struct history *history;
    uint64_t peak_bytes; // of the largest heap among the chosen processes
    struct explainer *explainer;
};

static inline bool leaks_are_scanned(const struct leaks *leaks) {
    return leaks->scanned_count && !leaks->unscanned.count;
}

// `settings` may be NULL. The analysis and the blame must outlive the result.
struct leaks *leaks_create(struct analysis *analysis, struct blame *blame,
                           const struct leak_settings *settings);
void leaks_destroy(struct leaks *leaks); // takes NULL
// For when the program is about to end, which frees a million groups much more quickly.
void leaks_abandon(struct leaks *leaks);

// For one replay, as in BUILD_MODELS(analysis, error, LEAK_MODELS(leaks)). They hear of every pool,
// unless the replay's options name one.
#define LEAK_MODELS(leaks)                                                                         \
    split_with_owner(losses_model((leaks)->losses)),                                               \
        split_with_owner(held_by_model((leaks)->held_by)), leaks_model(leaks)
struct model leaks_model(struct leaks *leaks);
// The findings in the processes with one pid, without their distinctions. It borrows from `whole`.
struct leaks *leaks_of_pid(const struct leaks *whole, uint32_t pid);
// For a second replay: fills in the distinctions of the worst suspects. It is no model unless one
// of them is in a span that repeats.
struct model distinctions_model(struct leaks *leaks);

// None for what is lost, or without a scan. It reads debug information.
struct holder_chains finding_holders(const struct leaks *leaks, const struct finding *finding);

// The workers of a pre-forking server share their bugs. Marks the later findings that are the same
// as this one in other processes, and are not marked yet. Returns their number.
size_t claim_twins(const struct leaks *leaks, size_t index, bool *is_claimed);

// The finding's stacks, each with what it lost or holds as its live bytes. Release the table.
struct cost_table finding_stacks(const struct leaks *leaks, const struct finding *finding);

struct curve_point {
    uint64_t time_ns;
    uint64_t live_bytes;
};

enum { MAX_CURVE_POINTS = 130 };

// The finding's live bytes from its first allocation to the end of its process, at equal steps of
// work. Returns how many points there are.
size_t finding_curve(const struct leaks *leaks, const struct finding *finding,
                     struct curve_point points[MAX_CURVE_POINTS]);

#endif
