#include "analyze/model/analysis.h"

#include "analyze/model/parallel_replay.h"
#include "analyze/symbols/function_pattern.h"

#include <pthread.h>
#include <string.h>

// The shards of a trace share a symbolizer.
static pthread_mutex_t symbols_lock = PTHREAD_MUTEX_INITIALIZER;

#define WITH_SYMBOLS(question)                                                                     \
    __extension__({                                                                                \
        pthread_mutex_lock(&symbols_lock);                                                         \
        __auto_type answer_ = (question);                                                          \
        pthread_mutex_unlock(&symbols_lock);                                                       \
        answer_;                                                                                   \
    })

static void add_packed_symbols(struct analysis *analysis, const struct trace_entry *entry) {
    size_t plain_bytes = 0;
    uint8_t *plain = trace_entry_unpack(analysis->trace, entry, &plain_bytes);
    struct error cause = {"they are damaged"};
    if (!plain ||
        !(entry->kind == ENTRY_SYMBOLS ? symbolizer_add_packed : symbolizer_add_packed_variables)(
            analysis->symbolizer, plain, plain_bytes, &cause))
        health_warn(&analysis->symbol_health, HEALTH_OF_STACKS, "packed symbols were not used: %s",
                    cause.message);
    free(plain);
}

// It may come before a replay has gathered the health, or after.
static void add_symbol_note(void *context, const char *note) {
    struct analysis *analysis = context;
    health_warn(&analysis->symbol_health, HEALTH_OF_STACKS, "%s", note);
    health_warn(&analysis->health, HEALTH_OF_STACKS, "%s", note);
}

static const char *name_function(void *context, uint32_t frame) {
    struct analysis *analysis = context;
    const struct function *function = analysis_function(analysis, frame);
    analysis->has_function_spans = true;
    struct user_pattern *wanted = analysis->function_patterns;
    return !wanted || user_patterns_match_function(wanted, function) ? function->name : NULL;
}

struct analysis *analysis_open(const char *path, const struct analysis_settings *settings,
                               struct error *error) {
    struct trace *trace = trace_open(path, error);
    if (!trace)
        return NULL;
    struct analysis *analysis = xcalloc(1, sizeof *analysis);
    analysis->trace = trace;
    analysis->catalog = catalog_create();
    analysis->options = settings->replay;
    analysis->options.name_function = name_function;
    analysis->options.name_function_context = analysis;
    analysis->function_patterns = settings->function_patterns;

    struct symbol_search search = settings->symbols;
    for (size_t i = 0; i < search.debug_dir_count; i++)
        ARRAY_PUSH(&analysis->debug_dirs, search.debug_dirs[i]);
    search.debug_dirs = analysis->debug_dirs.items;
    analysis->symbolizer = symbolizer_create(&search);
    symbolizer_listen(analysis->symbolizer, add_symbol_note, analysis);
    for (size_t i = 0; i < trace->entries.count; i++)
        if (trace->entries.items[i].kind == ENTRY_SYMBOLS ||
            trace->entries.items[i].kind == ENTRY_VARIABLES)
            add_packed_symbols(analysis, &trace->entries.items[i]);
    return analysis;
}

struct analysis *analysis_of_shard(struct analysis *whole, const uint8_t *roles) {
    struct analysis *shard = xcalloc(1, sizeof *shard);
    *shard = (struct analysis){xcalloc(1, sizeof *shard->trace),
                               catalog_create(),
                               whole->symbolizer,
                               {.roles = roles},
                               .whole = whole};
    *shard->trace = trace_for_thread(whole->trace);
    return shard;
}

void analysis_close(struct analysis *analysis) {
    if (!analysis)
        return;
    replay_destroy(analysis->replay);
    catalog_destroy(analysis->catalog);
    if (analysis->whole) {
        trace_leave_thread(analysis->trace);
        free(analysis->trace);
    } else {
        symbolizer_destroy(analysis->symbolizer);
        trace_close(analysis->trace);
    }
    health_release(&analysis->health);
    health_release(&analysis->symbol_health);
    free(analysis->symbol_modules.items);
    free(analysis->frame_symbols.items);
    free(analysis->debug_dirs.items);
    free(analysis);
}

void analysis_keep_window(struct analysis *analysis, uint64_t from_ns, uint64_t to_ns) {
    replay_destroy(analysis->replay);
    analysis->replay = NULL;
    analysis->result = NULL;
    catalog_destroy(analysis->catalog);
    analysis->catalog = catalog_create();
    ARRAY_RELEASE(&analysis->symbol_modules);
    ARRAY_RELEASE(&analysis->frame_symbols);
    trace_narrow(analysis->trace, from_ns, to_ns);
}

// The symbolizer's number for a module of the catalog.
static uint32_t symbol_module(struct analysis *analysis, uint32_t module_id) {
    if (module_id == UNKNOWN_MODULE)
        return OUTSIDE_MODULES;
    uint32_t *number = ARRAY_AT(&analysis->symbol_modules, module_id);
    if (!*number) {
        const struct module *module = &analysis->catalog->modules.items[module_id];
        struct module_identity identity = {module->path, module->build_id, module->build_id_bytes,
                                           module->file_bytes, module->file_mtime_ns};
        *number = symbolizer_add_module(analysis->symbolizer, &identity);
    }
    return *number;
}

static void gather_health(struct analysis *analysis) {
    unsigned ignored = analysis->health.ignored;
    health_release(&analysis->health);
    analysis->health.ignored = ignored;
    if (analysis->result->pool == HEAP_POOL) // pools stay exact
        analysis->health.sample_interval_bytes = analysis->trace->sample_interval_bytes;
    health_merge(&analysis->health, &analysis->result->health, "");
    health_merge(&analysis->health, &analysis->symbol_health, "");
    const struct catalog *catalog = analysis->catalog;
    bool *has_frames = xcalloc(catalog->modules.count, sizeof *has_frames);
    for (size_t frame = 0; frame < catalog->frames.count; frame++)
        has_frames[catalog->frames.items[frame].module] = true;
    for (uint32_t id = UNKNOWN_MODULE + 1; id < catalog->modules.count; id++) {
        if (!has_frames[id])
            continue;
        const char *warning =
            symbolizer_module_warning(analysis->symbolizer, symbol_module(analysis, id));
        if (warning)
            health_warn(&analysis->health, HEALTH_OF_STACKS, "%s", warning);
        analysis->lacks_binaries |= warning != NULL;
    }
    free(has_frames);
}

void analysis_begin(struct analysis *analysis, const struct model *models, size_t count) {
    replay_destroy(analysis->replay);
    analysis->replay = replay_create(analysis->trace, analysis->catalog, &analysis->options);
    analysis->result = replay_result(analysis->replay);
    for (size_t i = 0; i < count; i++)
        if (is_model(models[i]))
            replay_listen(analysis->replay, &models[i].listener);
}

static void finish_models(struct analysis *analysis, const struct model *models, size_t count) {
    replay_conclude(analysis->replay);
    gather_health(analysis);
    for (size_t i = 0; i < count; i++)
        if (models[i].finish)
            models[i].finish(models[i].listener.context);
}

bool analysis_finish(struct analysis *analysis, const struct model *models, size_t count,
                     struct error *error) {
    bool is_played = replay_play(analysis->replay, error);
    if (is_played)
        finish_models(analysis, models, count);
    return is_played;
}

bool analysis_replay(struct analysis *analysis, const struct model *models, size_t count,
                     struct error *error) {
    struct trace_shards shards = shards_for_models(analysis, models, count);
    analysis->options.roles = shards.roles[0];
    analysis_begin(analysis, models, count);
    analysis->options.roles = NULL;
    bool is_played = shards.count ? play_shards(analysis, &shards, models, count, error)
                                  : replay_play(analysis->replay, error);
    trace_shards_release(&shards);
    if (is_played)
        finish_models(analysis, models, count);
    return is_played;
}

void analysis_narrow(struct analysis *analysis, uint32_t pid) {
    analysis->result = replay_result_of_pid(analysis->replay, pid);
    gather_health(analysis);
}

void analysis_limit_warnings(struct analysis *analysis, bool shows_spans, bool shows_stacks) {
    // The spans of instrumented functions get their names as stacks do.
    shows_stacks |= shows_spans && analysis->has_function_spans;
    health_ignore(&analysis->health, (shows_spans ? 0 : HEALTH_OF_SPANS) |
                                         (shows_stacks ? 0 : HEALTH_OF_STACKS) |
                                         (analysis->options.pool ? 0 : HEALTH_OF_POOLS));
}

const struct code_name *analysis_code_name(const struct analysis *analysis, uint32_t frame) {
    struct frame at = analysis->catalog->frames.items[frame];
    return at.module == UNKNOWN_MODULE && at.address & NAMED_CODE
               ? &analysis->trace->code->names.all.items[at.address ^ NAMED_CODE]
               : NULL;
}

// Tells the symbolizer the frame's name, if the trace has one. Returns its number for the module.
static uint32_t introduce_frame(struct analysis *analysis, uint32_t frame) {
    struct frame at = analysis->catalog->frames.items[frame];
    const struct code_name *name = analysis_code_name(analysis, frame);
    if (name)
        symbolizer_add_generated(analysis->symbolizer, at.address, name);
    return symbol_module(analysis, at.module);
}

const struct function *analysis_function(struct analysis *analysis, uint32_t frame) {
    struct frame_symbols *known = ARRAY_AT(&analysis->frame_symbols, frame);
    if (!known->function)
        known->function =
            WITH_SYMBOLS(symbolizer_function(analysis->symbolizer, introduce_frame(analysis, frame),
                                             analysis->catalog->frames.items[frame].address));
    return known->function;
}

struct source_frames analysis_frames(struct analysis *analysis, uint32_t frame) {
    struct frame_symbols *known = ARRAY_AT(&analysis->frame_symbols, frame);
    if (!known->sources.count)
        known->sources =
            WITH_SYMBOLS(symbolizer_frames(analysis->symbolizer, introduce_frame(analysis, frame),
                                           analysis->catalog->frames.items[frame].address));
    return known->sources;
}

const char *analysis_module_path(const struct analysis *analysis, uint32_t frame) {
    const struct catalog *catalog = analysis->catalog;
    return catalog->modules.items[catalog->frames.items[frame].module].path;
}

struct variable analysis_variable(struct analysis *analysis, uint32_t module, uint64_t address) {
    return WITH_SYMBOLS(
        symbolizer_variable(analysis->symbolizer, symbol_module(analysis, module), address));
}

struct declaration analysis_declaration(struct analysis *analysis, uint32_t module,
                                        uint64_t start) {
    return symbolizer_declaration(analysis->symbolizer, symbol_module(analysis, module), start);
}
