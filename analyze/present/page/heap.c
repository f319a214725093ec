// The heap of a scope over time: the layers to stack, and the holders of each moment.
#include "analyze/present/page/scope.h"

enum { LAYER_COUNT = 10, LISTED_HOLDINGS = 12, MAX_MARKS = 300 };

// The holders that the page names: the layers first, then any that a point lists.
struct named_holders {
    struct id_map indexes;
    ARRAY(uint32_t) holders;
};

static uint32_t name_holder(struct named_holders *named, uint32_t holder) {
    uint32_t index = id_map_intern(&named->indexes, holder, named->holders.count);
    if (index == named->holders.count)
        ARRAY_PUSH(&named->holders, holder);
    return index;
}

static void write_point(struct json *json, const struct timeline_point *point,
                        enum holder_kind kind, size_t layer_count, struct named_holders *named) {
    uint64_t layers[LAYER_COUNT];
    uint64_t rest = timeline_layers(point, kind, layer_count, layers);
    json_begin_object(json, NULL);
    json_begin_array(json, "layers");
    for (size_t i = 0; i < layer_count; i++)
        json_uint(json, NULL, layers[i]);
    json_uint(json, NULL, rest);
    json_end_array(json);

    rest = point->live_bytes;
    json_begin_array(json, "held");
    for (size_t i = 0; i < point->holdings[kind].count && i < LISTED_HOLDINGS; i++) {
        const struct holding *holding = &point->holdings[kind].items[i];
        json_begin_array(json, NULL);
        json_uint(json, NULL, name_holder(named, holding->holder));
        json_uint(json, NULL, holding->bytes);
        json_end_array(json);
        rest -= holding->bytes;
    }
    json_end_array(json);
    json_uint(json, "rest", rest);
    json_end_object(json);
}

static void write_holder(struct json *json, const struct scope *scope, enum holder_kind kind,
                         uint32_t id) {
    json_begin_object(json, NULL);
    if (kind == HOLDER_SPAN) {
        json_page_path(json, "span", scope->input->analysis->catalog, id);
    } else {
        const struct label *label = &scope->timeline->labels->all.items[id];
        json_page_source(json, "site", label->short_name, label->file, label->line);
    }
    json_end_object(json);
}

static void write_stacking(struct json *json, const char *key, const struct scope *scope,
                           enum holder_kind kind) {
    const struct timeline *timeline = scope->timeline;
    struct named_holders named = {0};
    size_t layer_count = 0;
    while (layer_count < LAYER_COUNT && layer_count < timeline->holders[kind].count &&
           timeline->holders[kind].items[layer_count].greatest_bytes)
        name_holder(&named, layer_count++);
    json_begin_object(json, key);
    json_uint(json, "layer_count", layer_count);
    JSON_ARRAY(json, "points", timeline->points.count,
               write_point(json, &timeline->points.items[i], kind, layer_count, &named));
    JSON_ARRAY(
        json, "holders", named.holders.count,
        write_holder(json, scope, kind, timeline->holders[kind].items[named.holders.items[i]].id));
    json_end_object(json);
    id_map_release(&named.indexes);
    free(named.holders.items);
}

// Of too many marks, an even choice.
static void write_marks(struct json *json, const struct scope *scope) {
    const struct mark_digest *marks = &scope->timeline->marks;
    size_t count = marks->kept.count;
    json_uint(json, "mark_count", marks->count);
    json_begin_array(json, "marks");
    for (size_t i = 0; i < count; i += (count + MAX_MARKS - 1) / MAX_MARKS) {
        json_begin_array(json, NULL);
        json_uint(json, NULL, marks->kept.items[i].time_ns);
        json_page_text(json, NULL, marks->kept.items[i].name);
        json_end_array(json);
    }
    json_end_array(json);
}

void json_scope_heap(struct json *json, const struct scope *scope) {
    const struct timeline *timeline = scope->timeline;
    json_begin_object(json, "heap");
    json_uint(json, "peak_point", timeline->peak_point);
    json_uint(json, "peak_resident_bytes", timeline->peak_resident_bytes);
    json_begin_array(json, "points");
    for (size_t i = 0; i < timeline->points.count; i++) {
        const struct timeline_point *point = &timeline->points.items[i];
        json_begin_array(json, NULL);
        json_uint(json, NULL, point->time_ns);
        json_uint(json, NULL, point->live_bytes);
        json_uint(json, NULL, point->is_resident_measured ? point->resident.resident_bytes : 0);
        json_end_array(json);
    }
    json_end_array(json);
    write_marks(json, scope);
    json_string(json, "usual_stacking",
                timeline_usual_kind(timeline) == HOLDER_SPAN ? "span" : "site");
    json_begin_object(json, "stackings");
    if (scope->table.has_spans)
        write_stacking(json, "span", scope, HOLDER_SPAN);
    write_stacking(json, "site", scope, HOLDER_SITE);
    json_end_object(json);
    json_end_object(json);
}
