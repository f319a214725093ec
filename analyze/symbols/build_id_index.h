// The ELF files of some directory trees by build-id, whatever their names.
#ifndef ANALYZE_SYMBOLS_BUILD_ID_INDEX_H
#define ANALYZE_SYMBOLS_BUILD_ID_INDEX_H

#include "analyze/support/string_table.h"

typedef ARRAY(char *) path_list;

// All zero is empty.
struct build_id_index {
    struct string_table build_ids;
    ARRAY(path_list) paths; // by the id of the build-id
};

// Reads the header of every file in the tree. Links to files are followed, to directories not.
void build_id_index_add_tree(struct build_id_index *index, const char *tree);
// The list lives until the next call.
const path_list *build_id_index_find(struct build_id_index *index, const uint8_t *build_id,
                                     size_t build_id_bytes);
void build_id_index_release(struct build_id_index *index);

#endif
