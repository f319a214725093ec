#include "analyze/model/spans/tracks.h"

#include <string.h>

enum { ID_REUSE_STEP = 10000000 };

static uint64_t unique_id(struct tracks *tracks, uint32_t id) {
    uint32_t uses = id_map_intern(&tracks->id_uses, id, 0);
    id_map_set(&tracks->id_uses, id, uses + 1);
    return id + (uint64_t)uses * ID_REUSE_STEP;
}

static void begin_process(void *context, uint32_t process, uint64_t time_ns) {
    struct tracks *tracks = context;
    uint64_t id = unique_id(tracks, tracks->analysis->trace->processes.items[process].pid);
    *ARRAY_AT(&tracks->processes, process) = (struct track){true, id, time_ns, time_ns, NO_ID};
    if (!tracks->shown_processes++)
        tracks->start_ns = tracks->end_ns = time_ns;
}

static void end_process(void *context, uint32_t process, uint64_t time_ns) {
    struct tracks *tracks = context;
    ARRAY_AT(&tracks->processes, process)->end_ns = tracks->end_ns = time_ns;
}

static void begin_thread(void *context, const struct span_instance *span) {
    struct tracks *tracks = context;
    if (span->kind != SPAN_ROOT)
        return;
    struct track *process = ARRAY_AT(&tracks->processes, span->process);
    uint32_t tid = tracks->analysis->catalog->threads.items[span->thread].tid;
    bool has_main = process->main_thread < tracks->threads.count &&
                    tracks->threads.items[process->main_thread].id == process->id;
    bool is_main = !has_main && tid == tracks->analysis->trace->processes.items[span->process].pid;
    if (is_main || process->main_thread == NO_ID)
        process->main_thread = span->thread;
    *ARRAY_AT(&tracks->threads, span->thread) =
        (struct track){true, is_main ? process->id : unique_id(tracks, tid), span->start_ns,
                       span->start_ns, NO_ID};
}

static void end_thread(void *context, const struct span_instance *span) {
    struct tracks *tracks = context;
    if (span->kind == SPAN_ROOT)
        ARRAY_AT(&tracks->threads, span->thread)->end_ns = span->end_ns;
}

struct model tracks_model(struct tracks *tracks, const struct analysis *analysis) {
    *tracks = (struct tracks){.analysis = analysis};
    return (struct model){{.context = tracks,
                           .on_process_begin = begin_process,
                           .on_process_end = end_process,
                           .on_span_begin = begin_thread,
                           .on_span_end = end_thread},
                          .finish = NULL};
}

void tracks_release(struct tracks *tracks) {
    free(tracks->processes.items);
    free(tracks->threads.items);
    id_map_release(&tracks->id_uses);
}

const struct track *process_track_of(const struct tracks *tracks, uint32_t thread) {
    return &tracks->processes.items[tracks->analysis->catalog->threads.items[thread].process];
}

const char *thread_track_name(const struct tracks *tracks, uint32_t thread) {
    const struct analysis *analysis = tracks->analysis;
    const struct thread_info *info = &analysis->catalog->threads.items[thread];
    if (info->name != EMPTY_NAME)
        return catalog_name(analysis->catalog, info->name);
    return basename(analysis->trace->processes.items[info->process].executable);
}
