// One trace, ready for models to be built from it: its catalog, its symbols, the user's choice of
// process, thread and pool, and everything that is known to be wrong with it.
#ifndef ANALYZE_MODEL_ANALYSIS_H
#define ANALYZE_MODEL_ANALYSIS_H

#include "analyze/model/model.h"
#include "analyze/replay/replay.h"
#include "analyze/support/pattern.h"
#include "analyze/symbols/symbolizer.h"

// The texts are borrowed; the arrays of them are copied.
struct analysis_settings {
    struct replay_options replay; // but for the naming of functions, which is set here
    struct symbol_search symbols;
    // Instrumented functions become spans only if they match one of these; none keeps all.
    struct user_pattern *function_patterns;
};

// What has been asked of a frame so far.
struct frame_symbols {
    const struct function *function;
    struct source_frames sources;
};

struct analysis {
    struct trace *trace;
    struct catalog *catalog;
    struct symbolizer *symbolizer;
    struct replay_options options; // of the next replay: set `from` and `to` here

    // Of the latest replay; NULL before the first. During one, for listeners.
    struct replay *replay;
    struct replay_result *result;
    // The latest replay's, and the symbols'. Callers may add to it after their last replay.
    struct health health;
    bool lacks_binaries; // a module with frames is missing, or has changed

    struct health symbol_health; // the rest is private
    struct analysis *whole;      // if this is of a shard
    bool has_function_spans;
    ARRAY(uint32_t) symbol_modules;
    ARRAY(struct frame_symbols) frame_symbols;
    struct user_pattern *function_patterns;
    ARRAY(const char *) debug_dirs;
};

struct analysis *analysis_open(const char *path, const struct analysis_settings *settings,
                               struct error *error);
// For a shard of the trace (replay/shards.h), on another thread. It has a catalog of its own, and
// shares the symbols.
struct analysis *analysis_of_shard(struct analysis *whole, const uint8_t *roles);
void analysis_close(struct analysis *analysis); // takes NULL

// As trace_narrow. No id of the catalog stays.
void analysis_keep_window(struct analysis *analysis, uint64_t from_ns, uint64_t to_ns);

// Plays the trace to the models, and finishes them in order. It may be called again; catalog ids
// stay the same.
bool analysis_replay(struct analysis *analysis, const struct model *models, size_t count,
                     struct error *error);
#define BUILD_MODELS(analysis, error, ...)                                                         \
    analysis_replay(analysis, (struct model[]){__VA_ARGS__},                                       \
                    sizeof((struct model[]){__VA_ARGS__}) / sizeof(struct model), error)

// The two halves of analysis_replay, between which a followed trace may grow.
void analysis_begin(struct analysis *analysis, const struct model *models, size_t count);
bool analysis_finish(struct analysis *analysis, const struct model *models, size_t count,
                     struct error *error);

// Makes `result` and `health` those of one pid, of which the latest replay had a model.
void analysis_narrow(struct analysis *analysis, uint32_t pid);
// For a view of one pool, after a replay: drops the warnings that cannot concern its numbers.
void analysis_limit_warnings(struct analysis *analysis, bool shows_spans, bool shows_stacks);

// These take a frame of the catalog. The first is cheap; the second reads debug information.
const struct function *analysis_function(struct analysis *analysis, uint32_t frame);
struct source_frames analysis_frames(struct analysis *analysis, uint32_t frame);
// NULL unless the frame is generated code that has a name. The pointer holds until a replay goes
// on.
const struct code_name *analysis_code_name(const struct analysis *analysis, uint32_t frame);
// "" for code outside every module.
const char *analysis_module_path(const struct analysis *analysis, uint32_t frame);

// As the symbolizer's, for a module of the catalog.
struct variable analysis_variable(struct analysis *analysis, uint32_t module, uint64_t address);
struct declaration analysis_declaration(struct analysis *analysis, uint32_t module, uint64_t start);

#endif
