#include "analyze/model/naming/span_paths.h"

#include <string.h>

const char *catalog_step(const void *catalog, uint32_t *path) {
    const struct span_path *node = &((const struct catalog *)catalog)->paths.items[*path];
    *path = node->parent;
    return catalog_name(catalog, node->name);
}

const char **path_names(const void *tree, path_step *step, uint32_t node, size_t most) {
    size_t count = 0;
    for (uint32_t at = node; at != ROOT_PATH && count <= most; count++)
        step(tree, &at);
    const char **names = xcalloc(count + 1, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[count - 1 - i] = i < most ? step(tree, &node) : "…";
    return names;
}

char *path_text(const void *tree, path_step *step, uint32_t node, size_t most) {
    const char **names = path_names(tree, step, node, most);
    size_t size = 1;
    for (const char **name = names; *name; name++)
        size += strlen(*name) + strlen(" > ");
    char *text = xcalloc(size, 1), *end = text;
    for (const char **name = names; *name; name++)
        end = stpcpy(stpcpy(end, name == names ? "" : " > "), *name);
    free(names);
    return text;
}
