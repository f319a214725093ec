// The holders of a scope's heap, as rows of the holders view.
#include "analyze/present/holders/holders.h"
#include "analyze/present/page/scope.h"

static void write_row(struct json *json, const struct cost_tree *tree,
                      const struct outline_row *row) {
    const struct costs *costs =
        row->node == NO_ID ? &tree->records.items[row->record] : node_total(tree, row->node);
    json_begin_object(json, NULL);
    json_uint(json, "depth", row->depth);
    if (row->node != NO_ID) {
        const struct label *label = node_label(tree, row->node);
        json_page_source(json, "site", row->depth ? label->short_name : "all", label->file,
                         label->line);
    }
    json_uint(json, "left_out", row->left_out);
    json_begin_array(json, "amounts");
    json_uint(json, NULL, costs->value[RETAINED_BYTES]);
    json_uint(json, NULL, costs->value[RETAINED_BLOCKS]);
    json_int(json, NULL, change_in_bytes(costs));
    json_int(json, NULL, change_in_blocks(costs));
    json_end_array(json);
    json_end_object(json);
}

void json_outline_rows(struct json *json, const char *key, const struct cost_tree *tree,
                       const struct outline *outline) {
    JSON_ARRAY(json, key, outline->rows.count, write_row(json, tree, &outline->rows.items[i]));
}

static void write_notes(struct json *json, const struct holders *holders,
                        const struct outline *outline) {
    char *notes[MAX_HOLDER_NOTES];
    size_t count = holder_notes(holders, outline, notes);
    struct health doubts = {0};
    warn_of_raced_scans(holders, &doubts);
    json_begin_array(json, "notes");
    for (size_t i = 0; i < doubts.warnings.count; i++)
        json_page_text(json, NULL, doubts.warnings.items[i].text);
    for (size_t i = 0; i < count; i++) {
        json_page_text(json, NULL, notes[i]);
        free(notes[i]);
    }
    json_end_array(json);
    health_release(&doubts);
}

void json_scope_holders(struct json *json, const struct scope *scope) {
    const struct holders *holders = scope->holders;
    struct outline outline = {0};
    if (holders->tree) {
        struct outline_limits limits =
            outline_unlimited((struct sort_key){.metric = RETAINED_BYTES});
        limits.rows = scope->budget.holders;
        outline_build(&outline, holders->tree, &(uint32_t){ROOT_NODE}, 1, &limits);
    }
    char *subject = holders->tree ? holders_subject(holders) : why_no_holders(holders);
    json_begin_object(json, "holders");
    json_page_text(json, "subject", subject);
    json_boolean(json, "is_compared", holders->choice.earlier);
    write_notes(json, holders, &outline);
    json_uint(json, "time_ns", holders->tree ? holders->choice.shown->time_ns : 0);
    json_outline_rows(json, "rows", holders->tree, &outline);
    json_end_object(json);
    free(subject);
    outline_release(&outline);
}
