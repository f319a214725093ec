#include "analyze/symbols/build_id_index.h"

#include "analyze/symbols/elf_file.h"

#include <fts.h>
#include <string.h>

static path_list *paths_of(struct build_id_index *index, const uint8_t *build_id, size_t size) {
    uint32_t id = string_intern_bytes(&index->build_ids, build_id, size);
    return ARRAY_AT(&index->paths, id);
}

// The same file is then chosen on every file system.
static int compare_names(const FTSENT **left, const FTSENT **right) {
    return strcmp((*left)->fts_name, (*right)->fts_name);
}

void build_id_index_add_tree(struct build_id_index *index, const char *tree) {
    char *roots[] = {(char *)tree, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_names);
    if (!walk)
        return;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        struct elf_file *file = elf_file_open_with_descriptor(entry->fts_path);
        if (file && file->build_id_bytes) {
            path_list *paths = paths_of(index, file->build_id, file->build_id_bytes);
            ARRAY_PUSH(paths, xstrdup(file->path));
        }
        elf_file_close(file);
    }
    fts_close(walk);
}

const path_list *build_id_index_find(struct build_id_index *index, const uint8_t *build_id,
                                     size_t build_id_bytes) {
    return paths_of(index, build_id, build_id_bytes);
}

void build_id_index_release(struct build_id_index *index) {
    for (size_t id = 0; id < index->paths.count; id++) {
        for (size_t i = 0; i < index->paths.items[id].count; i++)
            free(index->paths.items[id].items[i]);
        free(index->paths.items[id].items);
    }
    free(index->paths.items);
    string_table_release(&index->build_ids);
}
