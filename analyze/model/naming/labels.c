#include "analyze/model/naming/labels.h"

#include "analyze/symbols/function_pattern.h"

#include <string.h>

struct frame_labels {
    bool is_known;
    uint32_t first;
    uint32_t count;
};

static void add_name(struct labels *labels, enum label_kind kind, const char *name,
                     const char *short_name) {
    struct label label = {kind, labels->all.count, name, short_name, NULL, 0, false, NULL};
    ARRAY_PUSH(&labels->all, label);
}

struct labels *labels_create(struct analysis *analysis, struct blame *blame, bool with_lines) {
    struct labels *labels = xcalloc(1, sizeof *labels);
    labels->analysis = analysis;
    labels->blame = blame;
    labels->with_lines = with_lines;
    const char *no_frames = blame ? RUNTIME_SITE : "[no stack]";
    add_name(labels, LABEL_SPAN, "[no span]", "[no span]");
    add_name(labels, LABEL_FUNCTION, "[cut stack]", "[cut stack]");
    add_name(labels, LABEL_FUNCTION, no_frames, no_frames);
    return labels;
}

void labels_destroy(struct labels *labels) {
    id_map_release(&labels->name_ids);
    id_map_release(&labels->file_ids);
    id_map_release(&labels->place_ids);
    id_map_release(&labels->line_ids);
    free(labels->all.items);
    free(labels->frames.items);
    free(labels->frame_label_ids.items);
    free(labels);
}

static uint32_t intern_name(struct labels *labels, enum label_kind kind, uint32_t name_id,
                            const char *name, const char *short_name) {
    uint32_t id = id_map_intern(&labels->name_ids, id_pair(kind, name_id), labels->all.count);
    if (id == labels->all.count)
        add_name(labels, kind, name, short_name);
    return id;
}

uint32_t label_of_span(struct labels *labels, uint32_t name) {
    const char *text = catalog_name(labels->analysis->catalog, name);
    return intern_name(labels, LABEL_SPAN, name, text, text);
}

static uint32_t number_of(struct id_map *map, uint64_t key) {
    return id_map_intern(map, key, map->count);
}

uint32_t label_of_source(struct labels *labels, const struct source_frame *source) {
    const struct function *function = source->function;
    uint32_t plain =
        intern_name(labels, LABEL_FUNCTION, function->id, function->name, function->short_name);
    labels->all.items[plain].is_offset = !function->is_named;
    labels->all.items[plain].function = function;
    if (!labels->with_lines || !source->file)
        return plain;
    uint32_t file = number_of(&labels->file_ids, (uintptr_t)source->file);
    uint32_t place = number_of(&labels->place_ids, id_pair(plain, file));
    uint32_t id = id_map_intern(&labels->line_ids, id_pair(place, source->line), labels->all.count);
    if (id == labels->all.count)
        ARRAY_PUSH(&labels->all,
                   (struct label){LABEL_FUNCTION, plain, function->name, function->short_name,
                                  source->file, source->line, !function->is_named, function});
    return id;
}

uint32_t label_of_site(struct labels *labels, const struct blamed_frame *site) {
    return site->is_own ? label_of_source(labels, &site->source) : LIBRARY_LABEL;
}

static bool is_shown(const struct labels *labels, uint32_t frame,
                     const struct source_frame *source) {
    enum frame_role role = labels->blame ? blame_role(labels->blame, frame, source) : FRAME_OWN;
    return role != FRAME_LIBRARY && (role != FRAME_WRAPPER || !labels->hides_wrappers);
}

static void append_frame_labels(struct labels *labels, uint32_t frame) {
    if (frame == UNKNOWN_FRAME) {
        ARRAY_PUSH(&labels->frame_label_ids, CUT_LABEL);
        return;
    }
    if (labels->blame && blame_skips_module(labels->blame, frame))
        return;
    struct source_frames sources = analysis_frames(labels->analysis, frame);
    for (size_t i = sources.count; i-- > 0;)
        if (is_shown(labels, frame, &sources.items[i]))
            ARRAY_PUSH(&labels->frame_label_ids, label_of_source(labels, &sources.items[i]));
}

struct label_list labels_of_frame(struct labels *labels, uint32_t frame) {
    struct frame_labels *known = ARRAY_AT(&labels->frames, frame);
    if (!known->is_known) {
        uint32_t first = labels->frame_label_ids.count;
        append_frame_labels(labels, frame);
        *known = (struct frame_labels){true, first, labels->frame_label_ids.count - first};
    }
    return (struct label_list){known->count ? labels->frame_label_ids.items + known->first : NULL,
                               known->count};
}

bool label_matches_search(const struct label *label, const char *pattern) {
    const char *file = label->file && !strchr(pattern, '/') ? basename(label->file) : label->file;
    return pattern_matches_names(MATCH_AS_SEARCH, pattern, label->name, label->short_name) ||
           pattern_matches_as(MATCH_AS_SEARCH, pattern, file);
}
