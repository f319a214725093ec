// Follows the live bytes of each allocation site through the run, and gives it a verdict.
// docs/internals/leak-rules.md states the rules.
#ifndef ANALYZE_MODEL_LEAKS_LEAKS_H
#define ANALYZE_MODEL_LEAKS_LEAKS_H

#include "analyze/model/naming/blame.h"

enum verdict { VERDICT_LEAKED, VERDICT_GROWING, VERDICT_BOUNDED, VERDICT_ONE_TIME, VERDICT_COUNT };

extern const char *const verdict_names[VERDICT_COUNT]; // "leaked", "growing", "bounded", "one-time"

static inline bool is_accusation(enum verdict verdict) {
    return verdict <= VERDICT_GROWING;
}

// Where some of a site's blocks were freed.
struct free_place {
    struct source_frame source; // the function that called free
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

// One line of the user's code, in one span path, pool and process.
struct finding {
    enum verdict verdict;
    uint32_t process;
    uint32_t pool;
    uint32_t path;
    uint32_t stack; // of those merged here, the one that held the most
    struct blamed_frame site;
    ARRAY(struct blamed_frame) other_sites; // lines of the same call that grow in step with it
    bool is_runtime;                        // the C or C++ runtime's own blocks
    bool is_container;                      // one block, ever larger
    bool is_unsettled; // `one-time` only because the work had not begun to repeat
    bool has_ended;    // its process exited, so what is live was never freed

    uint64_t allocations;
    uint64_t freed_blocks;
    uint64_t live_blocks; // at the end
    uint64_t live_bytes;
    double live_bytes_variance; // of an estimate from a sampled trace; else 0
    uint64_t held_bytes;        // the most that it held for any length of time

    // The rest is only for `leaked` and `growing`.
    uint64_t growth_bytes;
    double growth_bytes_variance;
    uint64_t growth_start_ns;
    uint64_t growth_end_ns;
    uint32_t unit_path;                   // the outermost span around it that repeats, or ROOT_PATH
    uint64_t unit_instances;              // of that span, while it grew
    ARRAY(struct free_place) free_places; // the most used first
    ARRAY(struct distinction) distinctions; // of distinctions_model; the clearest first

    ARRAY(uint32_t) groups; // private
};

static inline double finding_bytes_per_second(const struct finding *finding) {
    uint64_t time_ns = finding->growth_end_ns - finding->growth_start_ns;
    return (double)finding->growth_bytes * 1e9 / (double)(time_ns ? time_ns : 1);
}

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

    // The rest is set when it is finished. The suspects, `leaked` and `growing`, come first, by
    // growth; then the others by bytes held, with the runtime's last.
    ARRAY(struct finding) findings;
    size_t suspect_count;
    size_t suppressed_suspects;
    bool is_too_short; // no process did enough work for growth to show
    bool is_blind;     // some allocations could not be seen, so finding nothing proves nothing

    struct leak_settings settings; // private
    struct history *history;
    struct explainer *explainer;
};

// `settings` may be NULL. The analysis and the blame must outlive the result.
struct leaks *leaks_create(struct analysis *analysis, struct blame *blame,
                           const struct leak_settings *settings);
void leaks_destroy(struct leaks *leaks); // takes NULL

// For one replay. It hears of every pool, unless the replay's options name one.
struct model leaks_model(struct leaks *leaks);
// The findings in the processes with one pid, without their distinctions. It borrows from `whole`.
struct leaks *leaks_of_pid(const struct leaks *whole, uint32_t pid);
// For a second replay: fills in the distinctions of the worst suspects. It is no model unless one
// of them is in a span that repeats.
struct model distinctions_model(struct leaks *leaks);

struct curve_point {
    uint64_t time_ns;
    uint64_t live_bytes;
};

enum { MAX_CURVE_POINTS = 200 };

// The finding's live bytes from its process's first event to its last. Points are closer where the
// process was busier. Returns how many there are.
size_t finding_curve(const struct leaks *leaks, const struct finding *finding,
                     struct curve_point points[MAX_CURVE_POINTS]);

#endif
