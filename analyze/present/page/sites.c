// The lines that allocate, with the source code around them.
#include "analyze/model/naming/source_file.h"
#include "analyze/present/page/scope.h"

#include <math.h>
#include <sys/param.h>

enum { CONTEXT_LINES = 4 };

static const enum metric shown_metrics[] = {METRIC_ALLOCATIONS, METRIC_ALLOCATED_BYTES,
                                            METRIC_PEAK_BYTES, METRIC_LIVE_BYTES};

static bool is_suspected(const struct scope *scope, const struct top_site *site) {
    const struct leaks *leaks = scope->leaks;
    for (size_t i = 0; i < leaks->suspect_count && i < scope->budget.sites; i++) {
        const struct source_frame *source = &leaks->findings.items[i].site.source;
        if (source->function == site->source.function && source->line == site->source.line)
            return true;
    }
    return false;
}

site_choice choose_sites(struct scope *scope, const char *function) {
    const struct top_sites *lines = scope_lines(scope);
    struct costs whole = {0};
    for (size_t i = 0; i < lines->sites.count; i++)
        costs_add(&whole, &lines->sites.items[i].costs);
    site_choice choice = {0};
    for (uint32_t i = 0; i < lines->sites.count; i++) {
        const struct top_site *site = &lines->sites.items[i];
        double share = 0;
        for (const enum metric *metric = shown_metrics;
             metric < shown_metrics + COUNT_OF(shown_metrics); metric++)
            share = fmax(share, (double)site->costs.value[*metric] /
                                    fmax((double)whole.value[*metric], 1));
        if (!function || strcmp(function, site->source.function->short_name) == 0)
            ARRAY_PUSH(
                &choice,
                (struct ranked){(uint64_t)((share + is_suspected(scope, site)) * 0x1p61), NULL, i});
    }
    sort_ranked(choice.items, choice.count);
    choice.count = MIN(choice.count, scope->budget.sites);
    return choice;
}

void json_site_costs(struct json *json, const struct top_site *site) {
    const struct source_frame *source = &site->source;
    json_begin_object(json, NULL);
    if (site->is_own && source->function)
        json_page_source(json, "site", source->function->short_name, source->file, source->line);
    else
        json_page_source(json, "site", site->is_own ? "other" : RUNTIME_SITE, NULL, 0);
    for (size_t i = 0; i < COUNT_OF(shown_metrics); i++)
        json_uint(json, metric_infos[shown_metrics[i]].key, site->costs.value[shown_metrics[i]]);
    json_end_object(json);
}

static int compare_places(const void *left, const void *right) {
    const struct top_site *a = left, *b = right;
    return strcmp(a->source.file, b->source.file)
               ?: compare_numbers(a->source.line, b->source.line);
}

static void write_line(struct json *json, uint32_t number, const char *text) {
    char *spaced = expand_tabs(text);
    json_begin_array(json, NULL);
    json_uint(json, NULL, number);
    json_page_text(json, NULL, spaced);
    json_end_array(json);
    free(spaced);
}

// The sites are of one file, and in order of line.
static void write_excerpt(struct json *json, const struct analysis *analysis,
                          const struct top_site *sites, size_t count) {
    struct source_file file;
    struct error cause;
    bool is_read = source_file_read(&file, analysis, sites[0].source.file, sites[0].stack,
                                    sites[count - 1].source.line, &cause);
    json_begin_object(json, NULL);
    json_page_text(json, "file", sites[0].source.file);
    json_page_text(json, "why_not", is_read ? NULL : cause.message);
    json_begin_array(json, "lines");
    uint32_t next = 1;
    for (size_t i = 0; is_read && i < count; i++) {
        uint32_t line = sites[i].source.line;
        for (next = MAX(next, line - MIN(line, CONTEXT_LINES));
             next <= line + CONTEXT_LINES && next <= file.lines.count; next++)
            write_line(json, next, file.lines.items[next - 1]);
    }
    json_end_array(json);
    json_end_object(json);
    source_file_release(&file);
}

static void write_sources(struct json *json, struct scope *scope, const site_choice *sites) {
    ARRAY(struct top_site) placed = {0};
    for (size_t i = 0; i < sites->count; i++) {
        const struct top_site *site = &scope_lines(scope)->sites.items[sites->items[i].id];
        if (site->is_own && site->source.file && site->source.line)
            ARRAY_PUSH(&placed, *site);
    }
    ARRAY_SORT(&placed, compare_places);
    json_begin_array(json, "sources");
    for (size_t first = 0, end = 0; first < placed.count; first = end) {
        while (end < placed.count &&
               placed.items[end].source.file == placed.items[first].source.file)
            end++;
        write_excerpt(json, scope->input->analysis, placed.items + first, end - first);
    }
    json_end_array(json);
    free(placed.items);
}

void json_sites(struct json *json, struct scope *scope, const site_choice *sites) {
    const struct top_sites *lines = scope_lines(scope);
    json_uint(json, "site_count", lines->sites.count);
    JSON_ARRAY(json, "sites", sites->count,
               json_site_costs(json, &lines->sites.items[sites->items[i].id]));
    if (scope->input->shows_source)
        write_sources(json, scope, sites);
}
