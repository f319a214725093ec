#include "analyze/commands/export/functions.h"

uint32_t function_of_label(struct function_table *table, const struct labels *labels,
                           uint32_t label) {
    const struct label *named = &labels->all.items[label];
    uint32_t file = id_map_intern(&table->file_ids, (uintptr_t)named->file, table->file_ids.count);
    uint32_t id = id_map_intern(&table->ids, id_pair(named->without_line, file), table->ids.count);
    if (id == table->labels.count)
        ARRAY_PUSH(&table->labels, label);
    return id;
}

void function_table_release(struct function_table *table) {
    free(table->labels.items);
    id_map_release(&table->file_ids);
    id_map_release(&table->ids);
}
