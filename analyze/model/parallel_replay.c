#include "analyze/model/parallel_replay.h"

struct shard {
    struct analysis *analysis;
    void **states; // by model of the whole
    struct shard_place place;
    struct error error;
    bool is_played;
};

struct pass {
    const struct model *models;
    size_t model_count;
    struct shard shards[MAX_PARALLEL_JOBS]; // the first is the whole's analysis and models
    size_t shard_count;
};

struct trace_shards shards_for_models(const struct analysis *analysis, const struct model *models,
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

static struct shard begin_shard(struct analysis *whole, const struct pass *pass,
                                const uint8_t *roles) {
    struct shard shard = {analysis_of_shard(whole, roles),
                          xcalloc(pass->model_count, sizeof(void *)), .place.roles = roles};
    model_list models = {0};
    for (size_t i = 0; i < pass->model_count; i++) {
        const struct model *model = &pass->models[i];
        if (model->split)
            shard.states[i] = model->split(model->listener.context, shard.analysis, &models);
    }
    analysis_begin(shard.analysis, models.items, models.count);
    free(models.items);
    return shard;
}

static void play_shard(void *context, size_t index) {
    struct shard *shard = &((struct pass *)context)->shards[index];
    const struct analysis *analysis = shard->analysis;
    shard->is_played = replay_play(analysis->replay, &shard->error);
    if (analysis->catalog->paths.count > 1 || analysis->catalog->pools.count > MMAP_POOL + 1)
        shard->is_played = FAIL(&shard->error,
                                "%s has lost its notice of spans, so it cannot be read on several "
                                "cores; run this with 'taskset -c 0'",
                                analysis->trace->path);
}

static void merge_model(void *context, size_t index) {
    const struct pass *pass = context;
    const struct model *model = &pass->models[index];
    for (size_t i = 1; i < pass->shard_count && model->merge; i++)
        model->merge(model->listener.context, pass->shards[i].states[index],
                     &pass->shards[i].place);
}

bool play_shards(struct analysis *analysis, const struct trace_shards *shards,
                 const struct model *models, size_t count, struct error *error) {
    struct pass pass = {models, count, {{.analysis = analysis}}, shards->count};
    for (size_t i = 1; i < shards->count; i++)
        pass.shards[i] = begin_shard(analysis, &pass, shards->roles[i]);
    run_in_parallel(shards->count, play_shard, &pass);
    for (struct shard *shard = pass.shards + 1; shard < pass.shards + shards->count; shard++) {
        shard->place.ids = catalog_absorb(analysis->catalog, shard->analysis->catalog);
        shard->place.has_peak = replay_absorb(analysis->replay, shard->analysis->replay);
    }
    run_in_parallel(count, merge_model, &pass);
    for (struct shard *shard = pass.shards + 1; shard < pass.shards + shards->count; shard++) {
        catalog_mapping_release(&shard->place.ids);
        analysis_close(shard->analysis);
        free((void *)shard->states);
    }
    for (size_t i = 0; i < shards->count; i++) {
        if (!pass.shards[i].is_played) {
            *error = pass.shards[i].error;
            return false;
        }
    }
    return true;
}
