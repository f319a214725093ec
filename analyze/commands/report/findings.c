// The leak findings of a scope, in the words of the leaks view.
#include "analyze/present/leaks/findings.h"
#include "analyze/commands/report/scope.h"

enum { MAX_SHOWN_FRAMES = 24 };

static void write_source(struct json *json, const char *key, const struct source_frame *source) {
    json_page_source(json, key, source->function->short_name, source->file, source->line);
}

static void write_sentence(struct json *json, const char *key, char *sentence) {
    if (sentence)
        json_page_text(json, key, sentence);
    free(sentence);
}

static void write_sentences(struct json *json, const char *key, sentence_list sentences) {
    json_begin_array(json, key);
    for (size_t i = 0; i < sentences.count; i++)
        write_sentence(json, NULL, sentences.items[i]);
    json_end_array(json);
    free(sentences.items);
}

// From the blamed line outwards.
static void write_callers(struct json *json, struct analysis *analysis, struct blamed_frame site) {
    size_t count = 0;
    uint32_t stack = site.stack;
    json_begin_array(json, "stack");
    for (size_t first = site.inline_index; stack != ROOT_STACK && count < MAX_SHOWN_FRAMES;
         first = 0) {
        struct stack_node node = analysis->catalog->stacks.items[stack];
        struct source_frames sources = analysis_frames(analysis, node.frame);
        for (size_t i = first; i < sources.count; i++, count++)
            write_source(json, NULL, &sources.items[i]);
        stack = node.parent;
    }
    json_end_array(json);
    json_boolean(json, "is_stack_cut", stack != ROOT_STACK);
}

static void write_curve(struct json *json, const struct leaks *leaks,
                        const struct finding *finding) {
    struct curve_point points[MAX_CURVE_POINTS];
    size_t count = finding_curve(leaks, finding, points);
    json_begin_array(json, "curve");
    for (size_t i = 0; i < count; i++) {
        json_begin_array(json, NULL);
        json_uint(json, NULL, points[i].time_ns);
        json_uint(json, NULL, points[i].live_bytes);
        json_end_array(json);
    }
    json_end_array(json);
}

static void write_evidence(struct json *json, const struct leaks *leaks,
                           const struct finding *finding) {
    json_uint(json, "growth_bytes", finding->growth_bytes);
    write_sentences(json, "evidence", finding_evidence(leaks, finding));
    json_begin_array(json, "other_sites");
    for (size_t i = 0; i < finding->other_sites.count && i < MAX_SHOWN_FRAMES; i++)
        write_source(json, NULL, &finding->other_sites.items[i].source);
    json_end_array(json);
    write_callers(json, leaks->analysis, finding->site);
    write_curve(json, leaks, finding);
}

static void write_findings(struct json *json, const char *key, const struct scope *scope,
                           size_t first, size_t end) {
    const struct analysis *analysis = scope->input->analysis;
    const struct catalog *catalog = analysis->catalog;
    json_begin_array(json, key);
    for (size_t i = first; i < end && i < first + scope->budget.findings; i++) {
        const struct finding *finding = &scope->leaks->findings.items[i];
        json_begin_object(json, NULL);
        json_string(json, "verdict", verdict_names[finding->verdict]);
        json_string(json, "certainty", certainty_names[finding->certainty]);
        json_uint(json, "pid", analysis->trace->processes.items[finding->process].pid);
        json_page_text(json, "pool", catalog_name(catalog, catalog->pools.items[finding->pool]));
        json_uint(json, "path", finding->path);
        json_page_path(json, "span", catalog, finding->path);
        write_source(json, "site", &finding->site.source);
        json_boolean(json, "is_runtime", finding->is_runtime);
        json_uint(json, "held_bytes", finding->held_bytes);
        json_uint(json, "live_bytes", finding->live_bytes);
        if (is_accusation(finding->verdict))
            write_evidence(json, scope->leaks, finding);
        json_end_object(json);
    }
    json_end_array(json);
}

void json_scope_findings(struct json *json, const struct scope *scope) {
    const struct leaks *leaks = scope->leaks;
    json_begin_object(json, "leaks");
    write_sentence(json, "conclusion", leaks_conclusion(leaks));
    write_sentences(json, "notes", leaks_notes(leaks));
    json_uint(json, "scanned_processes", leaks->scanned_count);
    json_uint(json, "unscanned_processes", leaks->unscanned.count);
    json_lost_sums(json, &leaks->lost);
    json_uint(json, "suspect_count", leaks->suspect_count);
    json_uint(json, "other_count", leaks->findings.count - leaks->suspect_count);
    write_findings(json, "suspects", scope, 0, leaks->suspect_count);
    write_findings(json, "others", scope, leaks->suspect_count, leaks->findings.count);
    json_end_object(json);
}
