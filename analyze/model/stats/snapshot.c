#include "analyze/model/stats/snapshot.h"

#include "analyze/model/schema.h"
#include "analyze/model/stats/json_document.h"
#include "analyze/support/text.h"

#include <json-c/json_object_iterator.h>
#include <math.h>
#include <string.h>

// Above any 64-bit value, and low enough that no arithmetic on it overflows.
static const double max_number = 1e20;

struct reader {
    struct snapshot *snapshot;
    const char *twice_key; // one that an object has twice
    bool has_repeated_keys;
    struct error fault; // without its place
};

// NULL if it is absent or null. With a key given twice, neither value would be safe to take.
static json_object *member(struct reader *reader, json_object *object, const char *key) {
    if (reader->has_repeated_keys) {
        char *repeated = xasprintf(REPEATED_KEY_PREFIX "%s", key);
        if (json_object_object_get_ex(object, repeated, NULL))
            reader->twice_key = key;
        free(repeated);
    }
    return json_object_object_get(object, key);
}

static bool is_text(const json_object *value) {
    return json_object_is_type(value, json_type_string);
}

static const char *text_at(const json_object *array, size_t index) {
    return json_object_get_string(json_object_array_get_idx(array, index));
}

static bool has_no_key_twice(struct reader *reader) {
    return !reader->twice_key || FAIL(&reader->fault, "\"%s\" occurs twice", reader->twice_key);
}

// Leaves `number` alone if the key is absent.
static bool read_number(struct reader *reader, json_object *object, const char *key, double least,
                        double *number) {
    json_object *value = member(reader, object, key);
    if (!value)
        return true;
    bool is_integer = json_object_is_type(value, json_type_int);
    if (!is_integer && !json_object_is_type(value, json_type_double))
        return FAIL(&reader->fault, "\"%s\" must be a number, without quotes or a unit", key);
    if (is_integer && json_object_get_uint64(value) == UINT64_MAX) // json-c cut it to that
        return FAIL(&reader->fault, "\"%s\" is out of range", key);
    *number = json_object_get_double(value);
    return (*number >= least && *number <= max_number) ||
           FAIL(&reader->fault, "\"%s\" is out of range: %.40s", key,
                json_object_get_string(value));
}

static bool read_text(struct reader *reader, json_object *object, const char *key, char **text) {
    json_object *value = member(reader, object, key);
    if (is_text(value))
        *text = xstrdup(json_object_get_string(value));
    return !value || *text || FAIL(&reader->fault, "\"%s\" must be a text", key);
}

// NULL unless it is an array of texts.
static json_object *member_texts(struct reader *reader, json_object *object, const char *key) {
    json_object *array = member(reader, object, key);
    bool is_valid = json_object_is_type(array, json_type_array);
    for (size_t i = 0; is_valid && i < json_object_array_length(array); i++)
        is_valid = is_text(json_object_array_get_idx(array, i));
    if (!is_valid)
        error_set(&reader->fault, "\"%s\" must be an array of names", key);
    return is_valid ? array : NULL;
}

static bool check_kind(struct reader *reader, json_object *root) {
    json_object *kind = member(reader, root, "kind");
    double version = NAN;
    if (!read_number(reader, root, "schema_version", 0, &version))
        return false;
    if (!isnan(version) && version != SCHEMA_VERSION)
        return FAIL(&reader->fault,
                    "the snapshot has schema version %g, and this spananalyze reads version %d; "
                    "save it again with 'stats --save'",
                    version, SCHEMA_VERSION);
    if (!is_text(kind) || strcmp(json_object_get_string(kind), SNAPSHOT_KIND) != 0)
        return FAIL(&reader->fault,
                    "not a snapshot from 'stats --save': \"kind\" is not \"" SNAPSHOT_KIND "\"");
    return !isnan(version) || FAIL(&reader->fault, "\"schema_version\" is missing");
}

static bool read_header(struct reader *reader, json_object *root) {
    struct snapshot *snapshot = reader->snapshot;
    if (!check_kind(reader, root))
        return false;
    json_object *keys = member_texts(reader, root, "metrics");
    if (!keys)
        return false;
    for (size_t i = 0; i < json_object_array_length(keys); i++)
        string_intern(&snapshot->metric_keys, text_at(keys, i));
    json_object *nodes = member(reader, root, "nodes"),
                *complete = member(reader, root, "complete");
    if (!json_object_is_type(nodes, json_type_array))
        return FAIL(&reader->fault, "\"nodes\" must be an array");
    if (complete && !json_object_is_type(complete, json_type_boolean))
        return FAIL(&reader->fault, "\"complete\" must be true or false");
    snapshot->is_complete = !complete || json_object_get_boolean(complete);
    return read_text(reader, root, "group", &snapshot->group) &&
           read_text(reader, root, "name", &snapshot->name) &&
           read_text(reader, root, "pool", &snapshot->pool) &&
           read_number(reader, root, "sample_interval_bytes", 0,
                       &snapshot->sample_interval_bytes) &&
           has_no_key_twice(reader);
}

static bool read_path(struct reader *reader, json_object *object, uint32_t *node) {
    struct snapshot *snapshot = reader->snapshot;
    json_object *path = member_texts(reader, object, "path");
    if (!path)
        return false;
    *node = SNAPSHOT_ROOT;
    for (size_t i = 0; i < json_object_array_length(path); i++) {
        uint32_t parent = *node, unused = (uint32_t)snapshot->nodes.count;
        uint32_t name = string_intern(&snapshot->names, text_at(path, i));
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

static bool read_metric(struct reader *reader, const char *key, json_object *object) {
    struct snapshot *snapshot = reader->snapshot;
    struct saved_metric metric = {string_find(&snapshot->metric_keys, key),
                                  {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, 0, 0, 0}};
    struct summary *summary = &metric.summary;
    if (starts_with(key, REPEATED_KEY_PREFIX))
        return FAIL(&reader->fault, "\"%s\" occurs twice", key + strlen(REPEATED_KEY_PREFIX));
    if (metric.key == NO_ID)
        return FAIL(&reader->fault, "\"%s\" is not in the snapshot's list of \"metrics\"", key);
    if (!read_number(reader, object, "samples", 1, &summary->samples) ||
        !read_number(reader, object, "mean", -max_number, &summary->mean) ||
        !read_number(reader, object, "min", -max_number, &summary->min) ||
        !read_number(reader, object, "max", -max_number, &summary->max) ||
        !read_number(reader, object, "median", -max_number, &summary->median) ||
        !read_number(reader, object, "stddev", 0, &summary->stddev) ||
        !read_number(reader, object, "p90", -max_number, &summary->p90) ||
        !read_number(reader, object, "p99", -max_number, &summary->p99) ||
        !read_number(reader, object, "noise_below", 0, &summary->noise_below) ||
        !read_number(reader, object, "noise_above", 0, &summary->noise_above))
        return false;
    if (isnan(summary->samples) || isnan(summary->median))
        return FAIL(&reader->fault, "\"%s\" needs \"samples\" and \"median\"", key);
    ARRAY_PUSH(&snapshot->metrics, metric);
    return true;
}

static int compare_keys(const void *first, const void *second) {
    const struct saved_metric *a = first, *b = second;
    return compare_numbers(a->key, b->key);
}

// The node's metrics are the last ones.
static void finish_node(struct snapshot *snapshot, struct saved_node *node) {
    node->is_listed = true;
    node->metric_count = (uint32_t)snapshot->metrics.count - node->first_metric;
    for (size_t i = node->first_metric; i < snapshot->metrics.count; i++)
        node->samples = fmax(node->samples, snapshot->metrics.items[i].summary.samples);
    if (node->metric_count)
        qsort(snapshot->metrics.items + node->first_metric, node->metric_count,
              sizeof(struct saved_metric), compare_keys);
}

static bool read_node(struct reader *reader, json_object *object) {
    struct snapshot *snapshot = reader->snapshot;
    uint32_t id;
    if (!read_path(reader, object, &id))
        return false;
    json_object *metrics = member(reader, object, "metrics");
    if (!json_object_is_type(metrics, json_type_object))
        return FAIL(&reader->fault, "a node's \"metrics\" must be an object");
    struct saved_node *node = &snapshot->nodes.items[id];
    node->first_metric = (uint32_t)snapshot->metrics.count;
    struct json_object_iterator each = json_object_iter_begin(metrics);
    struct json_object_iterator end = json_object_iter_end(metrics);
    for (; !json_object_iter_equal(&each, &end); json_object_iter_next(&each))
        if (!read_metric(reader, json_object_iter_peek_name(&each),
                         json_object_iter_peek_value(&each)))
            return false;
    finish_node(snapshot, node);
    return has_no_key_twice(reader);
}

bool snapshot_read(struct snapshot *snapshot, FILE *in, const char *file_name,
                   struct error *error) {
    struct json_document document = {0};
    struct reader reader = {.snapshot = snapshot};
    ARRAY_PUSH(&snapshot->nodes, (struct saved_node){.parent = NO_ID, .name = NO_ID});
    bool done = json_document_read(&document, in, file_name, "nodes", error);
    reader.has_repeated_keys = document.repeated_keys.count > 0;
    if (done && !read_header(&reader, document.root))
        done = FAIL(error, "%s: %s", file_name, reader.fault.message);
    for (size_t i = 0; done && i < document.elements.count; i++) {
        json_object *node = json_document_element(&document, i, error);
        done = node && (read_node(&reader, node) ||
                        FAIL(error, "%s, the node at line %zu: %s", file_name,
                             json_document_line(&document, document.elements.items[i].start),
                             reader.fault.message));
        json_object_put(node);
    }
    json_document_release(&document);
    return done;
}

static uint32_t intern_and_free(struct string_table *table, char *text) {
    uint32_t id = string_intern(table, text);
    free(text);
    return id;
}

void snapshot_take(struct snapshot *snapshot, const struct cost_tree *tree,
                   const struct span_stats *stats) {
    const struct analysis *analysis = tree->labels->analysis;
    const struct catalog *catalog = analysis->catalog;
    snapshot->is_complete = !analysis->health.incomplete;
    snapshot->sample_interval_bytes = (double)analysis->result->totals.sample_interval_bytes;
    ARRAY_PUSH(&snapshot->nodes, (struct saved_node){.parent = NO_ID, .name = NO_ID});
    for (uint32_t path = 1; path < catalog->paths.count; path++) {
        const struct span_path *span = &catalog->paths.items[path];
        uint32_t name =
            intern_and_free(&snapshot->names, saved_name(catalog_name(catalog, span->name)));
        id_map_set(&snapshot->children, id_pair(span->parent, name), path);
        ARRAY_PUSH(&snapshot->nodes, (struct saved_node){.parent = span->parent, .name = name});
    }
    for (uint32_t id = ROOT_NODE + 1; id < tree->nodes.count; id++) {
        uint32_t path = tree->nodes.items[id].path;
        const struct node_stats *node = span_stats_node(stats, path);
        snapshot->nodes.items[path].first_metric = (uint32_t)snapshot->metrics.count;
        for (size_t i = 0; i < node->series_count; i++) {
            const struct series *series = &node->series[i];
            if (series->distribution.count)
                ARRAY_PUSH(
                    &snapshot->metrics,
                    (struct saved_metric){intern_and_free(&snapshot->metric_keys,
                                                          metric_key(catalog, series->metric)),
                                          summarize(&series->distribution, series->metric)});
        }
        finish_node(snapshot, &snapshot->nodes.items[path]);
    }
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

const struct summary *snapshot_summary(const struct snapshot *snapshot, uint32_t node,
                                       uint32_t key) {
    const struct saved_node *saved = &snapshot->nodes.items[node];
    const struct saved_metric *found =
        !saved->metric_count ? NULL
                             : bsearch(&(struct saved_metric){.key = key},
                                       snapshot->metrics.items + saved->first_metric,
                                       saved->metric_count, sizeof *found, compare_keys);
    return found ? &found->summary : NULL;
}

const char *snapshot_step(const void *snapshot, uint32_t *node) {
    const struct snapshot *old = snapshot;
    const struct saved_node *saved = &old->nodes.items[*node];
    *node = saved->parent;
    return string_text(&old->names, saved->name);
}
