// A heap's holders as JSON. docs/reference/json.md describes the keys.
#include "analyze/present/holders/holders.h"
#include "analyze/present/span_path.h"

#include <math.h>

static void json_scans(struct json *json, const struct scan_choice *choice) {
    static const char *const occasions[] = {[SCAN_AT_EXIT] = "exit",
                                            [SCAN_BEFORE_DESTRUCTORS] = "before-destructors",
                                            [SCAN_BY_CALL] = "call",
                                            [SCAN_FROM_OUTSIDE] = "outside"};
    json_begin_array(json, "scans");
    for (size_t i = 0; i < choice->scans.count; i++) {
        const struct trace_scan *scan = choice->scans.items[i];
        json_begin_object(json, NULL);
        json_uint(json, "time_ns", scan->time_ns);
        json_string(json, "occasion", occasions[scan->occasion]);
        json_boolean(json, "has_pointers", scan_has_pointers(scan));
        json_end_object(json);
    }
    json_end_array(json);
}

static void json_amounts(struct json *json, const struct holders *holders, uint32_t node) {
    const struct costs *costs = node_total(holders->tree, node);
    json_uint(json, "retained_bytes", costs->value[RETAINED_BYTES]);
    json_uint(json, "retained_blocks", costs->value[RETAINED_BLOCKS]);
    if (costs->variance[RETAINED_BYTES] > 0)
        json_double(json, "standard_error", ceil(sqrt(costs->variance[RETAINED_BYTES])));
    if (holders->choice.earlier) {
        json_int(json, "gained_bytes", change_in_bytes(costs));
        json_int(json, "gained_blocks", change_in_blocks(costs));
    }
}

static void json_node(struct json *json, const struct holders *holders, uint32_t node) {
    const struct label *label = node_label(holders->tree, node);
    json_begin_object(json, NULL);
    json_path(json, "path", holders->tree, cost_tree_step, node);
    json_string(json, "kind", holder_kind(holders, node));
    json_string(json, "file", label->file);
    json_uint(json, "line", label->line);
    json_amounts(json, holders, node);
    json_end_object(json);
}

void json_holders(struct json *json, const struct holders *holders, const struct outline *outline) {
    const struct scan_choice *choice = &holders->choice;
    json_boolean(json, "scanned", holders->tree);
    json_scans(json, choice);
    if (holders->tree) {
        json_uint(json, "pid", choice->pid);
        json_uint(json, "scan", scan_number(choice, choice->shown));
        if (choice->earlier)
            json_uint(json, "since", scan_number(choice, choice->earlier));
        json_amounts(json, holders, ROOT_NODE);
    }
    json_begin_array(json, "nodes");
    for (size_t i = 0; holders->tree && i < outline->rows.count; i++)
        if (outline->rows.items[i].node != NO_ID && outline->rows.items[i].node != ROOT_NODE)
            json_node(json, holders, outline->rows.items[i].node);
    json_end_array(json);
}
