#include "analyze/commands/export/firefox/stacks.h"

#include "analyze/commands/export/firefox/columns.h"

static uint32_t stack_below(struct shared_tables *shared, uint32_t parent, uint32_t label) {
    uint32_t id = id_map_intern(&shared->stack_ids, id_pair(parent, label), shared->stacks.count);
    if (id == shared->stacks.count)
        ARRAY_PUSH(&shared->stacks, (struct stack_node){parent, label});
    return id;
}

// Paths are added in order of id, so each finds its parent there.
uint32_t shared_span_stack(struct shared_tables *shared, uint32_t path) {
    const struct span_path *paths = shared->labels->analysis->catalog->paths.items;
    for (uint32_t id = shared->path_stacks.count; id <= path; id++) {
        uint32_t stack = NO_ID;
        if (id != ROOT_PATH)
            stack = stack_below(shared, *ARRAY_AT(&shared->path_stacks, paths[id].parent),
                                label_of_span(shared->labels, paths[id].name));
        ARRAY_PUSH(&shared->path_stacks, stack);
    }
    return shared->path_stacks.items[path];
}

static uint32_t add_frame(struct shared_tables *shared, uint32_t stack, uint32_t frame) {
    struct label_list labels = labels_of_frame(shared->labels, frame);
    for (size_t i = 0; i < labels.count; i++)
        stack = stack_below(shared, stack, labels.ids[i]);
    return stack;
}

uint32_t shared_site_stack(struct shared_tables *shared, uint32_t path, uint32_t stack) {
    uint32_t result = id_map_find(&shared->site_stacks, id_pair(path, stack));
    if (result != NO_ID)
        return result;
    const struct stack_node *nodes = shared->labels->analysis->catalog->stacks.items;
    for (uint32_t node = stack; node != ROOT_STACK; node = nodes[node].parent)
        ARRAY_PUSH(&shared->frames, nodes[node].frame);
    result = shared_span_stack(shared, path);
    if (stack == ROOT_STACK)
        result = stack_below(shared, result, LIBRARY_LABEL);
    while (shared->frames.count)
        result = add_frame(shared, result, shared->frames.items[--shared->frames.count]);
    id_map_set(&shared->site_stacks, id_pair(path, stack), result);
    return result;
}

uint32_t shared_caller_stack(struct shared_tables *shared, uint32_t path, uint32_t frame) {
    if (frame == UNKNOWN_FRAME)
        return shared_site_stack(shared, path, ROOT_STACK);
    return add_frame(shared, shared_span_stack(shared, path), frame);
}

uint32_t shared_named_stack(struct shared_tables *shared, const char *name) {
    uint32_t id = string_intern(&shared->labels->analysis->catalog->names, name);
    return stack_below(shared, NO_ID, label_of_span(shared->labels, id));
}

static void write_stack_table(const struct shared_tables *shared, struct json *json) {
    size_t count = shared->stacks.count;
    begin_table(json, "stackTable", count);
    JSON_ARRAY(json, "prefix", count, write_index(json, shared->stacks.items[i].parent));
    JSON_ARRAY(json, "frame", count, write_index(json, shared->stacks.items[i].frame));
    json_end_object(json);
}

// Inlined functions are frames like any other: the viewer's own kind needs a native symbol.
static void write_frame_table(const struct labels *labels, struct function_table *functions,
                              struct json *json) {
    const struct label *all = labels->all.items;
    size_t count = labels->all.count;
    begin_table(json, "frameTable", count);
    JSON_ARRAY(json, "func", count, write_index(json, function_of_label(functions, labels, i)));
    JSON_ARRAY(json, "line", count, write_index(json, all[i].line ?: NO_ID));
    JSON_ARRAY(json, "category", count,
               write_index(json, all[i].kind == LABEL_SPAN ? CATEGORY_SPAN : CATEGORY_FUNCTION));
    JSON_ARRAY(json, "subcategory", count, write_index(json, 0));
    JSON_ARRAY(json, "inlineDepth", count, write_index(json, 0));
    JSON_ARRAY(json, "address", count, json_int(json, NULL, -1));
    JSON_ARRAY(json, "nativeSymbol", count, json_null(json, NULL));
    JSON_ARRAY(json, "innerWindowID", count, json_null(json, NULL));
    JSON_ARRAY(json, "column", count, json_null(json, NULL));
    json_end_object(json);
}

static uint32_t source_index(struct string_table *files, const char *file) {
    return file ? string_intern(files, file) : NO_ID;
}

// Spans are "relevant for JS", so the viewer's JavaScript filter leaves them alone.
static void write_function_tables(struct shared_tables *shared,
                                  const struct function_table *functions, struct json *json) {
    const struct label *all = shared->labels->all.items;
    const uint32_t *ids = functions->labels.items;
    size_t count = functions->labels.count;
    struct string_table files = {0};
    begin_table(json, "funcTable", count);
    JSON_ARRAY(json, "name", count,
               write_index(json, string_intern(&shared->strings, all[ids[i]].name)));
    JSON_ARRAY(json, "source", count, write_index(json, source_index(&files, all[ids[i]].file)));
    JSON_ARRAY(json, "relevantForJS", count,
               json_boolean(json, NULL, all[ids[i]].kind == LABEL_SPAN));
    JSON_ARRAY(json, "isJS", count, json_boolean(json, NULL, false));
    JSON_ARRAY(json, "resource", count, json_int(json, NULL, -1));
    JSON_ARRAY(json, "lineNumber", count, json_null(json, NULL));
    JSON_ARRAY(json, "columnNumber", count, json_null(json, NULL));
    json_end_object(json);

    begin_table(json, "sources", files.strings.count);
    JSON_ARRAY(json, "filename", files.strings.count,
               write_index(json, string_intern(&shared->strings, string_text(&files, i))));
    JSON_ARRAY(json, "uuid", files.strings.count, json_null(json, NULL));
    json_end_object(json);
    string_table_release(&files);
}

static void write_empty_table(struct json *json, const char *key, const char *const columns[4]) {
    begin_table(json, key, 0);
    for (size_t i = 0; i < 4; i++)
        json_empty_array(json, columns[i]);
    json_end_object(json);
}

void shared_tables_write(struct shared_tables *shared, struct json *json) {
    struct function_table functions = {0};
    json_begin_object(json, "shared");
    write_stack_table(shared, json);
    write_frame_table(shared->labels, &functions, json);
    write_function_tables(shared, &functions, json);
    write_empty_table(json, "resourceTable", (const char *[]){"lib", "name", "host", "type"});
    write_empty_table(json, "nativeSymbols",
                      (const char *[]){"libIndex", "address", "name", "functionSize"});
    JSON_ARRAY(json, "stringArray", shared->strings.strings.count,
               json_string(json, NULL, string_text(&shared->strings, i)));
    json_end_object(json);
    function_table_release(&functions);
}

void shared_tables_release(struct shared_tables *shared) {
    labels_destroy(shared->labels);
    string_table_release(&shared->strings);
    id_map_release(&shared->stack_ids);
    id_map_release(&shared->site_stacks);
    free(shared->stacks.items);
    free(shared->path_stacks.items);
    free(shared->frames.items);
}
