#include "analyze/model/naming/span_paths.h"

#include <string.h>

const char **span_path_names(const struct catalog *catalog, uint32_t path) {
    const struct span_path *paths = catalog->paths.items;
    const char **names = xcalloc(paths[path].depth + 1, sizeof *names);
    for (; path != ROOT_PATH; path = paths[path].parent)
        names[paths[path].depth - 1] = catalog_name(catalog, paths[path].name);
    return names;
}

char *span_path_text(const struct catalog *catalog, uint32_t path) {
    const char **names = span_path_names(catalog, path);
    size_t size = 1;
    for (const char **name = names; *name; name++)
        size += strlen(*name) + strlen(" > ");
    char *text = xcalloc(size, 1), *end = text;
    for (const char **name = names; *name; name++)
        end = stpcpy(stpcpy(end, name == names ? "" : " > "), *name);
    free(names);
    return text;
}
