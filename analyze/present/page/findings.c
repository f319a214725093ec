// The leak findings of a scope, in the words of the leaks view.
#include "analyze/present/leaks/findings.h"
#include "analyze/model/costs/bottom_up.h"
#include "analyze/present/page/scope.h"

#include <math.h>

enum { MAX_OTHER_SITES = 24, CALLER_ROWS_A_FINDING = 10 };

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

// From the call of the allocator outwards, with what each caller has of the finding's bytes.
static void write_callers(struct json *json, const struct scope *scope,
                          const struct finding *finding) {
    const struct report_input *input = scope->input;
    struct cost_table stacks = finding_stacks(scope->leaks, finding);
    struct tree_settings settings = {BY_STACK, input->keeps_all_frames ? NULL : input->blame,
                                     .with_lines = true};
    struct cost_tree *calls = cost_tree_build(input->analysis, &stacks, &settings);
    struct focus whole;
    focus_find(calls, NULL, &whole, &(struct error){0});
    struct cost_tree *callers = bottom_up_build(calls, &whole, NULL, true);
    struct outline_limits limits =
        outline_unlimited((struct sort_key){.metric = METRIC_LIVE_BYTES});
    limits.rows = CALLER_ROWS_A_FINDING * scope->budget.findings;
    struct outline outline;
    outline_build(&outline, callers, &(uint32_t){ROOT_NODE}, 1, &limits);
    json_outline_rows(json, "callers", callers, &outline);
    outline_release(&outline);
    cost_tree_destroy(callers);
    focus_release(&whole);
    cost_tree_destroy(calls);
    cost_table_release(&stacks);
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

static void write_evidence(struct json *json, const struct scope *scope,
                           const struct finding *finding) {
    const struct leaks *leaks = scope->leaks;
    json_uint(json, "growth_bytes", finding->growth_bytes);
    json_double(json, "growth_error", ceil(sqrt(finding->growth_bytes_variance)));
    write_sentences(json, "evidence", finding_evidence(leaks, finding));
    json_begin_array(json, "other_sites");
    for (size_t i = 0; i < finding->other_sites.count && i < MAX_OTHER_SITES; i++)
        write_source(json, NULL, &finding->other_sites.items[i].source);
    json_end_array(json);
    write_callers(json, scope, finding);
    write_curve(json, leaks, finding);
}

static void write_finding(struct json *json, const struct scope *scope,
                          const struct finding *finding, size_t twin_count) {
    const struct analysis *analysis = scope->input->analysis;
    json_begin_object(json, NULL);
    json_string(json, "verdict", verdict_names[finding->verdict]);
    json_string(json, "certainty", certainty_names[finding->certainty]);
    json_uint(json, "pid", analysis->trace->processes.items[finding->process].pid);
    json_uint(json, "process_count", 1 + twin_count);
    json_page_text(json, "pool", catalog_pool_name(analysis->catalog, finding->pool));
    json_page_path(json, "span", analysis->catalog, finding->path);
    write_source(json, "site", &finding->site.source);
    json_boolean(json, "is_runtime", finding->is_runtime);
    json_uint(json, "held_bytes", finding->held_bytes);
    json_uint(json, "live_bytes", finding->live_bytes);
    if (is_accusation(finding->verdict))
        write_evidence(json, scope, finding);
    json_end_object(json);
}

// Returns how many are left out.
static size_t write_findings(struct json *json, const char *key, const struct scope *scope,
                             size_t first, size_t end) {
    const struct leaks *leaks = scope->leaks;
    bool *is_told = xcalloc(leaks->findings.count + 1, sizeof *is_told);
    size_t left = end - first;
    json_begin_array(json, key);
    for (size_t i = first, shown = 0; i < end && shown < scope->budget.findings; i++) {
        if (is_told[i])
            continue;
        size_t twin_count = claim_twins(leaks, i, is_told);
        write_finding(json, scope, &leaks->findings.items[i], twin_count);
        left -= 1 + twin_count;
        shown++;
    }
    json_end_array(json);
    free(is_told);
    return left;
}

void json_scope_findings(struct json *json, const struct scope *scope) {
    const struct leaks *leaks = scope->leaks;
    json_begin_object(json, "leaks");
    write_sentence(json, "conclusion", leaks_conclusion(leaks));
    write_sentences(json, "notes", leaks_notes(leaks));
    json_uint(json, "scanned_processes", leaks->scanned_count);
    json_uint(json, "unscanned_processes", leaks->unscanned.count);
    json_lost_sums(json, &leaks->lost);
    size_t suspect_count = leaks->suspect_count;
    json_uint(json, "more_suspects", write_findings(json, "suspects", scope, 0, suspect_count));
    json_uint(json, "more_others",
              write_findings(json, "others", scope, suspect_count, leaks->findings.count));
    json_end_object(json);
}
