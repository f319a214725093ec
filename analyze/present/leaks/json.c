// A finding as JSON. docs/reference/json.md describes the keys.
#include "analyze/present/holders/chains.h"
#include "analyze/present/leaks/findings.h"
#include "analyze/present/span_path.h"

#include <math.h>

static void json_source(struct json *json, const struct source_frame *source) {
    json_string(json, "function", source->function ? source->function->name : NULL);
    json_string(json, "file", source->file);
    json_uint(json, "line", source->line);
}

// The frames inside the user's line, then that line and its callers.
static void json_stacks(struct json *json, const struct leaks *leaks,
                        const struct finding *finding) {
    const struct stack_node *stacks = leaks->analysis->catalog->stacks.items;
    bool has_site = false;
    json_begin_array(json, "skipped_frames");
    if (finding->site.pool) {
        json_end_array(json);
        json_begin_array(json, "stack");
        json_begin_object(json, NULL);
        json_source(json, &finding->site.source);
        json_string(json, "module",
                    analysis_module_path(leaks->analysis, stacks[finding->site.stack].frame));
        json_end_object(json);
        json_end_array(json);
        json_string(json, "remedy", finding->site.pool->remedy);
        return;
    }
    for (uint32_t at = finding->stack; at != ROOT_STACK; at = stacks[at].parent) {
        struct source_frames sources = analysis_frames(leaks->analysis, stacks[at].frame);
        for (uint32_t i = 0; i < sources.count; i++) {
            if (at == finding->site.stack && i == finding->site.inline_index) {
                json_end_array(json);
                json_begin_array(json, "stack");
                has_site = true;
            }
            json_begin_object(json, NULL);
            json_source(json, &sources.items[i]);
            json_string(json, "module", analysis_module_path(leaks->analysis, stacks[at].frame));
            json_end_object(json);
        }
    }
    json_end_array(json);
    if (!has_site) {
        json_begin_array(json, "stack");
        json_end_array(json);
    }
}

static void json_growth(struct json *json, const struct catalog *catalog,
                        const struct finding *finding) {
    json_begin_object(json, "growth");
    json_uint(json, "bytes", finding->growth_bytes);
    if (finding->growth_bytes_variance > 0)
        json_double(json, "standard_error", sqrt(finding->growth_bytes_variance));
    json_uint(json, "start_ns", finding->growth_start_ns);
    json_uint(json, "end_ns", finding->growth_end_ns);
    json_double(json, "bytes_per_second", finding_bytes_per_second(finding));
    json_boolean(json, "is_container", finding->is_container);
    json_boolean(json, "is_burst", finding->is_burst);
    if (finding->unit_instances) {
        json_span_path(json, "span_path", catalog, finding->unit_path);
        json_uint(json, "instances", finding->unit_instances);
        json_double(json, "bytes_per_instance",
                    (double)finding->growth_bytes / (double)finding->unit_instances);
    }
    json_end_object(json);
}

static void json_clues(struct json *json, const struct leaks *leaks,
                       const struct finding *finding) {
    const struct catalog *catalog = leaks->analysis->catalog;
    json_begin_array(json, "other_sites");
    for (size_t i = 0; i < finding->other_sites.count; i++) {
        json_begin_object(json, NULL);
        json_source(json, &finding->other_sites.items[i].source);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "freed_by");
    for (size_t i = 0; i < finding->free_places.count; i++) {
        const struct free_place *place = &finding->free_places.items[i];
        json_begin_object(json, NULL);
        json_source(json, &place->source);
        json_span_path(json, "span_path", catalog, place->path);
        json_uint(json, "blocks", place->blocks);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "distinctions");
    for (size_t i = 0; i < finding->distinctions.count; i++) {
        const struct distinction *distinction = &finding->distinctions.items[i];
        json_begin_object(json, NULL);
        json_span_path(json, "span_path", catalog, distinction->path);
        json_string(json, "kind", distinction->is_counter ? "counter" : "span");
        json_string(json, "name", catalog_name(catalog, distinction->name));
        json_uint(json, "keeping", distinction->keeping);
        json_uint(json, "keeping_with", distinction->keeping_with);
        json_uint(json, "others", distinction->others);
        json_uint(json, "others_with", distinction->others_with);
        json_end_object(json);
    }
    json_end_array(json);
}

static void json_curve(struct json *json, const struct leaks *leaks,
                       const struct finding *finding) {
    struct curve_point points[MAX_CURVE_POINTS];
    size_t count = finding_curve(leaks, finding, points);
    json_begin_array(json, "curve");
    for (size_t i = 0; i < count; i++) {
        json_begin_object(json, NULL);
        json_uint(json, "time_ns", points[i].time_ns);
        json_uint(json, "live_bytes", points[i].live_bytes);
        json_end_object(json);
    }
    json_end_array(json);
}

void json_lost_sums(struct json *json, const struct lost_sums *lost) {
    json_uint(json, "lost_bytes", lost->bytes);
    json_uint(json, "lost_blocks", lost->blocks);
    json_uint(json, "indirectly_lost_bytes", lost->indirect_bytes);
    json_uint(json, "indirectly_lost_blocks", lost->indirect_blocks);
}

void json_finding(struct json *json, const struct leaks *leaks, const struct finding *finding) {
    const struct catalog *catalog = leaks->analysis->catalog;
    json_begin_object(json, NULL);
    json_string(json, "verdict", verdict_names[finding->verdict]);
    json_string(json, "certainty", certainty_names[finding->certainty]);
    json_boolean(json, "is_runtime", finding->is_runtime);
    json_boolean(json, "is_gathered", finding->is_gathered);
    json_boolean(json, "is_unsettled", finding->is_gathered && !is_accusation(finding->verdict));
    json_uint(json, "pid", leaks->analysis->trace->processes.items[finding->process].pid);
    json_string(json, "pool", catalog_name(catalog, catalog->pools.items[finding->pool]));
    json_span_path(json, "span_path", catalog, finding->path);
    json_stacks(json, leaks, finding);
    json_uint(json, "allocations", finding->allocations);
    json_uint(json, "freed_blocks", finding->freed_blocks);
    json_uint(json, "live_blocks", finding->live_blocks);
    json_uint(json, "live_bytes", finding->live_bytes);
    if (finding->live_bytes_variance > 0)
        json_double(json, "live_bytes_standard_error", sqrt(finding->live_bytes_variance));
    json_uint(json, "held_bytes", finding->held_bytes);
    json_lost_sums(json, &finding->lost);
    struct holder_chains holders = finding_holders(leaks, finding);
    json_held_by(json, &holders);
    if (is_accusation(finding->verdict)) {
        json_growth(json, catalog, finding);
        json_clues(json, leaks, finding);
        json_curve(json, leaks, finding);
    }
    json_end_object(json);
}
