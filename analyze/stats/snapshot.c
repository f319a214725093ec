#include "analyze/stats/snapshot.h"

#include "analyze/print/caveats.h"
#include "analyze/stats/json_document.h"

#include <math.h>
#include <string.h>

// Above any 64-bit value, and low enough that no arithmetic on it overflows.
static const double max_number = 1e20;

struct reader {
    struct snapshot *snapshot;
    uint32_t *last_users;  // by metric key: the last node that had it
    const char *twice_key; // one that an object has twice
    struct error fault;    // without its place
};

// NULL if it is absent or null. With a key given twice, neither value would be safe to take.
static yajl_val member(struct reader *reader, yajl_val object, const char *key) {
    yajl_val found = NULL;
    for (size_t i = 0; YAJL_IS_OBJECT(object) && i < object->u.object.len; i++)
        if (strcmp(object->u.object.keys[i], key) == 0) {
            reader->twice_key = found ? key : reader->twice_key;
            found = object->u.object.values[i];
        }
    return YAJL_IS_NULL(found) ? NULL : found;
}

static bool has_no_key_twice(struct reader *reader) {
    return !reader->twice_key || FAIL(&reader->fault, "\"%s\" occurs twice", reader->twice_key);
}

// Leaves `number` alone if the key is absent.
static bool read_number(struct reader *reader, yajl_val object, const char *key, double least,
                        double *number) {
    yajl_val value = member(reader, object, key);
    if (!value)
        return true;
    if (!YAJL_IS_NUMBER(value))
        return FAIL(&reader->fault, "\"%s\" must be a number, without quotes or a unit", key);
    *number = value->u.number.d;
    return (*number >= least && *number <= max_number) ||
           FAIL(&reader->fault, "\"%s\" is out of range: %.40s", key, value->u.number.r);
}

static bool read_text(struct reader *reader, yajl_val object, const char *key, char **text) {
    yajl_val value = member(reader, object, key);
    if (YAJL_IS_STRING(value))
        *text = xstrdup(value->u.string);
    return !value || *text || FAIL(&reader->fault, "\"%s\" must be a text", key);
}

// NULL unless it is an array of texts.
static yajl_val member_texts(struct reader *reader, yajl_val object, const char *key) {
    yajl_val array = member(reader, object, key);
    bool is_valid = YAJL_IS_ARRAY(array);
    for (size_t i = 0; is_valid && i < array->u.array.len; i++)
        is_valid = YAJL_IS_STRING(array->u.array.values[i]);
    if (!is_valid)
        error_set(&reader->fault, "\"%s\" must be an array of names", key);
    return is_valid ? array : NULL;
}

static bool check_kind(struct reader *reader, yajl_val root) {
    yajl_val kind = member(reader, root, "kind");
    double version = NAN;
    if (!read_number(reader, root, "schema_version", 0, &version))
        return false;
    if (!isnan(version) && version != SCHEMA_VERSION)
        return FAIL(&reader->fault,
                    "the snapshot has schema version %g, and this spananalyze reads version %d; "
                    "save it again with 'stats --save'",
                    version, SCHEMA_VERSION);
    if (!YAJL_IS_STRING(kind) || strcmp(kind->u.string, SNAPSHOT_KIND) != 0)
        return FAIL(&reader->fault,
                    "not a snapshot from 'stats --save': \"kind\" is not \"" SNAPSHOT_KIND "\"");
    return !isnan(version) || FAIL(&reader->fault, "\"schema_version\" is missing");
}

static bool read_header(struct reader *reader, yajl_val root) {
    struct snapshot *snapshot = reader->snapshot;
    if (!check_kind(reader, root))
        return false;
    yajl_val keys = member_texts(reader, root, "metrics");
    if (!keys)
        return false;
    for (size_t i = 0; i < keys->u.array.len; i++)
        string_intern(&snapshot->metric_keys, keys->u.array.values[i]->u.string);
    reader->last_users = xcalloc(keys->u.array.len + 1, sizeof *reader->last_users);
    yajl_val nodes = member(reader, root, "nodes"), complete = member(reader, root, "complete");
    if (!YAJL_IS_ARRAY(nodes))
        return FAIL(&reader->fault, "\"nodes\" must be an array");
    if (complete && !YAJL_IS_TRUE(complete) && !YAJL_IS_FALSE(complete))
        return FAIL(&reader->fault, "\"complete\" must be true or false");
    snapshot->is_complete = !YAJL_IS_FALSE(complete);
    return read_text(reader, root, "group", &snapshot->group) &&
           read_text(reader, root, "name", &snapshot->name) &&
           read_text(reader, root, "pool", &snapshot->pool) &&
           read_number(reader, root, "sample_interval_bytes", 0,
                       &snapshot->sample_interval_bytes) &&
           has_no_key_twice(reader);
}

static bool read_path(struct reader *reader, yajl_val object, uint32_t *node) {
    struct snapshot *snapshot = reader->snapshot;
    yajl_val path = member_texts(reader, object, "path");
    if (!path)
        return false;
    *node = SNAPSHOT_ROOT;
    for (size_t i = 0; i < path->u.array.len; i++) {
        uint32_t parent = *node, unused = (uint32_t)snapshot->nodes.count;
        uint32_t name = string_intern(&snapshot->names, path->u.array.values[i]->u.string);
        *node = id_map_intern(&snapshot->children, id_pair(parent, name), unused);
        if (*node == unused)
            ARRAY_PUSH(&snapshot->nodes, (struct saved_node){.parent = parent, .name = name});
        if (*node > MAX_SNAPSHOT_NODES)
            return FAIL(&reader->fault, "more than %d nodes", MAX_SNAPSHOT_NODES);
    }
    if (*node == SNAPSHOT_ROOT)
        return FAIL(&reader->fault, "\"path\" is empty");
    return !snapshot->nodes.items[*node].is_listed ||
           FAIL(&reader->fault, "an earlier node has the same \"path\"");
}

static bool read_metric(struct reader *reader, uint32_t node, const char *key, yajl_val object) {
    struct snapshot *snapshot = reader->snapshot;
    struct saved_metric metric = {string_find(&snapshot->metric_keys, key),
                                  {NAN, NAN, NAN, NAN, NAN, 0, 0}};
    struct summary *summary = &metric.summary;
    if (metric.key == NO_ID)
        return FAIL(&reader->fault, "\"%s\" is not in the snapshot's list of \"metrics\"", key);
    if (reader->last_users[metric.key] == node)
        return FAIL(&reader->fault, "\"%s\" occurs twice", key);
    reader->last_users[metric.key] = node;
    if (!read_number(reader, object, "samples", 1, &summary->samples) ||
        !read_number(reader, object, "mean", -max_number, &summary->mean) ||
        !read_number(reader, object, "min", -max_number, &summary->min) ||
        !read_number(reader, object, "max", -max_number, &summary->max) ||
        !read_number(reader, object, "median", -max_number, &summary->median) ||
        !read_number(reader, object, "noise_below", 0, &summary->noise_below) ||
        !read_number(reader, object, "noise_above", 0, &summary->noise_above))
        return false;
    if (isnan(summary->samples) || isnan(summary->median))
        return FAIL(&reader->fault, "\"%s\" needs \"samples\" and \"median\"", key);
    ARRAY_PUSH(&snapshot->metrics, metric);
    return true;
}

static bool read_node(struct reader *reader, yajl_val object) {
    struct snapshot *snapshot = reader->snapshot;
    uint32_t id;
    if (!read_path(reader, object, &id))
        return false;
    yajl_val metrics = member(reader, object, "metrics");
    if (!YAJL_IS_OBJECT(metrics))
        return FAIL(&reader->fault, "a node's \"metrics\" must be an object");
    struct saved_node *node = &snapshot->nodes.items[id];
    node->is_listed = true;
    node->first_metric = (uint32_t)snapshot->metrics.count;
    for (; node->metric_count < metrics->u.object.len; node->metric_count++)
        if (!read_metric(reader, id, metrics->u.object.keys[node->metric_count],
                         metrics->u.object.values[node->metric_count]))
            return false;
    return has_no_key_twice(reader);
}

bool snapshot_read(struct snapshot *snapshot, FILE *in, const char *file_name,
                   struct error *error) {
    struct json_document document = {0};
    struct reader reader = {.snapshot = snapshot};
    ARRAY_PUSH(&snapshot->nodes, (struct saved_node){.parent = NO_ID, .name = NO_ID});
    bool done = json_document_read(&document, in, file_name, "nodes", error) &&
                (read_header(&reader, document.root) ||
                 FAIL(error, "%s: %s", file_name, reader.fault.message));
    for (size_t i = 0; done && i < document.elements.count; i++) {
        yajl_val node = json_document_element(&document, i);
        done =
            read_node(&reader, node) || FAIL(error, "%s, the node at line %zu: %s", file_name,
                                             document.elements.items[i].line, reader.fault.message);
        yajl_tree_free(node);
    }
    free(reader.last_users);
    json_document_release(&document);
    return done;
}

void snapshot_release(struct snapshot *snapshot) {
    free(snapshot->group);
    free(snapshot->name);
    free(snapshot->pool);
    string_table_release(&snapshot->metric_keys);
    string_table_release(&snapshot->names);
    free(snapshot->nodes.items);
    free(snapshot->metrics.items);
    id_map_release(&snapshot->children);
}

uint32_t snapshot_child(const struct snapshot *snapshot, uint32_t parent, const char *name) {
    uint32_t id = string_find(&snapshot->names, name);
    return parent == NO_ID || id == NO_ID ? NO_ID
                                          : id_map_find(&snapshot->children, id_pair(parent, id));
}

const char **snapshot_path(const struct snapshot *snapshot, uint32_t node, size_t *depth) {
    const struct saved_node *nodes = snapshot->nodes.items;
    *depth = 0;
    for (uint32_t id = node; id != SNAPSHOT_ROOT; id = nodes[id].parent)
        ++*depth;
    const char **names = xcalloc(*depth, sizeof *names);
    for (size_t i = *depth; i-- > 0; node = nodes[node].parent)
        names[i] = string_text(&snapshot->names, nodes[node].name);
    return names;
}
