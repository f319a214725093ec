#include "analyze/model/parallel_replay.h"

struct part {
    struct analysis *analysis;
    void **states; // by model of the whole
    struct part_in_whole place;
    struct error error;
    bool is_played;
};

struct pass {
    const struct model *models;
    size_t model_count;
    struct part parts[MAX_PARALLEL_JOBS]; // the first is the whole's analysis and models
    size_t part_count;
};

struct trace_parts parts_for_models(const struct analysis *analysis, const struct model *models,
                                    size_t count) {
    const struct replay_options *options = &analysis->options;
    bool has_model = false;
    bool must_be_whole = options->pid || options->thread || options->pool || options->has_to ||
                         options->from.time_ns || options->from.event;
    for (size_t i = 0; i < count; i++) {
        has_model |= is_model(models[i]);
        must_be_whole |=
            is_model(models[i]) &&
            (!(models[i].split || models[i].is_split_by_owner) || models[i].listener.pid);
    }
    // A replay without models is after the very event of the peak.
    return divide_trace(analysis->trace, has_model && !must_be_whole ? usable_cores() : 1);
}

static struct part begin_part(struct analysis *whole, const struct pass *pass,
                              const uint8_t *roles) {
    struct part part = {analysis_of_part(whole, roles), xcalloc(pass->model_count, sizeof(void *)),
                        .place.roles = roles};
    model_list models = {0};
    for (size_t i = 0; i < pass->model_count; i++) {
        const struct model *model = &pass->models[i];
        if (model->split)
            part.states[i] = model->split(model->listener.context, part.analysis, &models);
    }
    analysis_begin(part.analysis, models.items, models.count);
    free(models.items);
    return part;
}

static void play_part(void *context, size_t index) {
    struct part *part = &((struct pass *)context)->parts[index];
    const struct analysis *analysis = part->analysis;
    part->is_played = replay_play(analysis->replay, &part->error);
    if (analysis->catalog->paths.count > 1 || analysis->catalog->pools.count > MMAP_POOL + 1)
        part->is_played = FAIL(&part->error,
                               "%s has lost its notice of spans, so it cannot be read on several "
                               "cores; run this with 'taskset -c 0'",
                               analysis->trace->path);
}

static void merge_model(void *context, size_t index) {
    const struct pass *pass = context;
    const struct model *model = &pass->models[index];
    for (size_t i = 1; i < pass->part_count && model->merge; i++)
        model->merge(model->listener.context, pass->parts[i].states[index], &pass->parts[i].place);
}

bool play_parts(struct analysis *analysis, const struct trace_parts *parts,
                const struct model *models, size_t count, struct error *error) {
    struct pass pass = {models, count, {{.analysis = analysis}}, parts->count};
    for (size_t i = 1; i < parts->count; i++)
        pass.parts[i] = begin_part(analysis, &pass, parts->roles[i]);
    run_in_parallel(parts->count, play_part, &pass);
    for (struct part *part = pass.parts + 1; part < pass.parts + parts->count; part++) {
        part->place.ids = catalog_absorb(analysis->catalog, part->analysis->catalog);
        part->place.has_peak = replay_absorb(analysis->replay, part->analysis->replay);
    }
    run_in_parallel(count, merge_model, &pass);
    for (struct part *part = pass.parts + 1; part < pass.parts + parts->count; part++) {
        catalog_mapping_release(&part->place.ids);
        analysis_close(part->analysis);
        free((void *)part->states);
    }
    for (size_t i = 0; i < parts->count; i++) {
        if (!pass.parts[i].is_played) {
            *error = pass.parts[i].error;
            return false;
        }
    }
    return true;
}
