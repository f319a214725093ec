#include "analyze/present/span_path.h"

enum { MAX_SHOWN_NAMES = 16 };

char *format_path(const void *tree, path_step *step, uint32_t node) {
    if (node == ROOT_PATH)
        return xstrdup("[no span]");
    char *text = xstrdup(step(tree, &node));
    for (size_t count = 1; count <= MAX_SHOWN_NAMES && node != ROOT_PATH; count++) {
        char *longer =
            xasprintf("%s > %s", count < MAX_SHOWN_NAMES ? step(tree, &node) : "…", text);
        free(text);
        text = longer;
    }
    return text;
}

void json_path(struct json *json, const char *key, const void *tree, path_step *step,
               uint32_t node) {
    ARRAY(const char *) names = {0};
    while (node != ROOT_PATH)
        ARRAY_PUSH(&names, step(tree, &node));
    json_begin_array(json, key);
    while (names.count)
        json_string(json, NULL, names.items[--names.count]);
    json_end_array(json);
    free(names.items);
}

static const char *step_in_catalog(const void *tree, uint32_t *node) {
    const struct catalog *catalog = tree;
    const struct span_path *path = &catalog->paths.items[*node];
    *node = path->parent;
    return catalog_name(catalog, path->name);
}

char *format_span_path(const struct catalog *catalog, uint32_t path) {
    return format_path(catalog, step_in_catalog, path);
}

void json_span_path(struct json *json, const char *key, const struct catalog *catalog,
                    uint32_t path) {
    json_path(json, key, catalog, step_in_catalog, path);
}
