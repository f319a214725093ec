#include "analyze/views/span_paths.h"

enum { MAX_SHOWN_NAMES = 16 };

char *format_span_path(const struct catalog *catalog, uint32_t path) {
    if (path == ROOT_PATH)
        return xstrdup("[no span]");
    const struct span_path *paths = catalog->paths.items;
    char *text = xstrdup(catalog_name(catalog, paths[path].name));
    for (size_t count = 1; count <= MAX_SHOWN_NAMES && paths[path].parent != ROOT_PATH; count++) {
        path = paths[path].parent;
        char *longer = xasprintf(
            "%s > %s", count < MAX_SHOWN_NAMES ? catalog_name(catalog, paths[path].name) : "…",
            text);
        free(text);
        text = longer;
    }
    return text;
}

void json_span_path(struct json *json, const char *key, const struct catalog *catalog,
                    uint32_t path) {
    ARRAY(uint32_t) names = {0};
    for (; path != ROOT_PATH; path = catalog->paths.items[path].parent)
        ARRAY_PUSH(&names, catalog->paths.items[path].name);
    json_begin_array(json, key);
    while (names.count)
        json_string(json, NULL, catalog_name(catalog, names.items[--names.count]));
    json_end_array(json);
    free(names.items);
}
