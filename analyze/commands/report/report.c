#include "analyze/commands/report/report.h"

#include "analyze/model/costs/sort_key.h"
#include "analyze/present/processes.h"

#include <string.h>

enum {
    TREE_BYTES = 4800000,
    PROCESS_TREE_BYTES = 1500000, // of those, for all single processes together
    PROCESS_DETAILED_SPANS = 150, // likewise
    LISTED_PROCESSES = 200,
};

static const struct scope_budget whole_budget = {TREE_BYTES, 400, 250, 20};

struct report {
    struct json *json;
    struct report_input *input;
    struct page_labels labels;
    struct lanes lanes;
    ARRAY(uint32_t) pids; // that get a scope
};

static void write_metrics(struct json *json) {
    static const char *const units[] = {
        [UNIT_COUNT] = "count", [UNIT_BYTES] = "bytes", [UNIT_NANOSECONDS] = "ns"};
    json_begin_array(json, "metrics");
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        json_begin_object(json, NULL);
        json_string(json, "key", metric_infos[i].key);
        json_string(json, "title", metric_infos[i].title);
        json_string(json, "unit", units[metric_infos[i].unit]);
        json_boolean(json, "needs_spans", metric_infos[i].needs_spans);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_process(struct json *json, const struct analysis *analysis, uint32_t id) {
    const struct trace_process *process = &analysis->trace->processes.items[id];
    json_begin_object(json, NULL);
    json_uint(json, "id", id);
    json_int(json, "parent", process->parent == NO_ID ? -1 : (int64_t)process->parent);
    json_uint(json, "pid", process->pid);
    json_page_text(json, "command", process->command);
    json_boolean(json, "forked", process->is_fork);
    json_string(json, "end", format_process_end(process).text);
    json_heap_totals(json, &analysis->result->processes[id].totals);
    json_end_object(json);
}

// Lists the first process and those with the greatest peaks, and chooses among them.
static void write_processes(struct report *report, size_t process_limit) {
    static const struct label no_name = {.name = ""};
    const struct analysis *analysis = report->input->analysis;
    ARRAY(struct ranked) chosen = {0};
    for (uint32_t id = 0; id < analysis->trace->processes.count; id++) {
        const struct process_result *result = &analysis->result->processes[id];
        uint64_t weight = chosen.count ? result->totals.peak_bytes : UINT64_MAX;
        if (result->is_chosen)
            ARRAY_PUSH(&chosen, (struct ranked){weight, &no_name, id});
    }
    sort_ranked(chosen.items, chosen.count);
    struct id_map pids = {0};
    json_uint(report->json, "process_count", chosen.count);
    json_begin_array(report->json, "processes");
    for (size_t i = 0; i < chosen.count && i < LISTED_PROCESSES; i++) {
        uint32_t pid = analysis->trace->processes.items[chosen.items[i].id].pid;
        write_process(report->json, analysis, chosen.items[i].id);
        bool lacks_thread = analysis->options.thread &&
                            !analysis->result->processes[chosen.items[i].id].thread_count;
        if (pid && !lacks_thread && id_map_intern(&pids, pid, i) == i &&
            report->pids.count < process_limit)
            ARRAY_PUSH(&report->pids, pid);
    }
    json_end_array(report->json);
    if (pids.count == 1)
        report->pids.count = 0;
    id_map_release(&pids);
    free(chosen.items);
}

static bool write_process_scopes(struct report *report, struct error *error) {
    size_t count = report->pids.count;
    bool written = true;
    json_begin_array(report->json, "process_scopes");
    for (size_t i = 0; written && i < count; i++) {
        struct scope scope = {
            .input = report->input,
            .labels = &report->labels,
            .budget = {PROCESS_TREE_BYTES / count, 120, 1 + PROCESS_DETAILED_SPANS / count, 8},
        };
        report->input->analysis->options.pid = report->pids.items[i];
        written = write_scope(report->json, NULL, &scope, error);
    }
    json_end_array(report->json);
    return written;
}

static void write_file_name(struct json *json, const struct report_input *input) {
    json_page_text(json, "file", basename(input->analysis->trace->path));
}

static bool write_baseline(struct json *json, struct report_input *baseline, struct error *error) {
    if (!BUILD_MODELS(baseline->analysis, error, cost_table_model(&baseline->table)))
        return false;
    json_begin_object(json, "baseline");
    write_file_name(json, baseline);
    json_input_totals(json, baseline);
    json_end_object(json);
    return true;
}

bool write_report_data(struct json *json, struct report_input *input, struct report_input *baseline,
                       size_t process_limit, struct error *error) {
    const struct analysis *analysis = input->analysis;
    struct report report = {.json = json, .input = input};
    struct scope whole = {input, baseline, &report.labels, whole_budget, .lanes = &report.lanes};
    if (analysis->trace->processes.count > 1 && process_limit && !analysis->options.pid)
        whole.budget.tree_bytes -= PROCESS_TREE_BYTES;

    json_begin_object(json, NULL);
    json_string(json, "version", SPANTRACE_VERSION);
    write_file_name(json, input);
    json_page_text(json, "pool", analysis->options.pool);
    json_page_text(json, "thread", analysis->options.thread);
    json_boolean(json, "has_all_frames", input->keeps_all_frames);
    write_metrics(json);
    bool written = (!baseline || write_baseline(json, baseline, error)) &&
                   write_scope(json, "whole", &whole, error);
    if (written) {
        json_lanes(json, &report.lanes, analysis, &report.labels);
        write_processes(&report, process_limit);
        written = write_process_scopes(&report, error);
        json_page_labels(json, &report.labels);
    }
    json_end_object(json);
    lanes_release(&report.lanes);
    page_labels_release(&report.labels);
    free(report.pids.items);
    return written;
}
