#include "collector/stack/modules.h"

#include "collector/file/trace_file.h"
#include "collector/languages/runtime.h"
#include "collector/system/aside.h"
#include "collector/system/kernel.h"

#include <limits.h>

struct definition {
    struct stream *stream;
    const struct known_module *module;
};

static void define_module(void *context) {
    const struct definition *definition = context;
    struct stream *stream = definition->stream;
    const struct link_map *module = definition->module->loaded.link_map;
    uint8_t *out = stream_record_start(stream);
    char path[PATH_MAX];
    size_t path_length = module_path(module, path, PATH_MAX - 1);
    path[path_length] = '\0';
    runtimes_note_module(module, path);
    const uint8_t *build_id = out;
    size_t build_id_bytes = module_build_id(module, &build_id);
    struct stat status = {0};
    if (!build_id_bytes)
        KERNEL(newfstatat, AT_FDCWD, path, &status, 0);

    out = put_varint(put_varint(out, definition->module->id), module->l_addr);
    out = put_varint(out, (uint64_t)status.st_size);
    out = put_varint(out, (uint64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec);
    out = put_text(out, build_id, build_id_bytes);
    stream_define(stream, RECORD_MODULE, put_text(out, path, path_length));
}

static struct known_module *modules_of(const struct module_table *table) {
    return table->modules.start;
}

struct known_module *module_find(struct module_table *table, uintptr_t address) {
    for (uint32_t i = 0; i < table->count; i++)
        if (range_holds(&modules_of(table)[i].loaded.range, address))
            return &modules_of(table)[i];
    struct known_module module = {.id = NO_MODULE};
    if (!module_locate(address, &module.loaded))
        return NULL;
    if (!pages_reserve(&table->modules, (table->count + 1) * sizeof module)) {
        trace_file_stop(LOSS_OUT_OF_MEMORY, 0);
        return NULL;
    }
    modules_of(table)[table->count] = module;
    return &modules_of(table)[table->count++];
}

uint32_t module_id(struct module_table *table, struct stream *stream, struct known_module *module) {
    if (module->id == NO_MODULE) {
        module->id = ++table->last_id;
        run_aside(define_module, &(struct definition){stream, module});
    }
    return module->id;
}

void module_table_forget(struct module_table *table) {
    table->count = table->last_id = 0;
}

bool module_table_is_stale(struct module_table *table) {
    uint64_t number = table->loader_frees_seen;
    table->loader_frees_seen = modules_loader_free_count();
    for (; table->count && number < table->loader_frees_seen; number++) {
        const void *block = modules_loader_freed(number);
        // A block that is not known could have been any module.
        for (uint32_t i = 0; i < table->count; i++)
            if (!block || modules_of(table)[i].loaded.link_map == block)
                return true;
    }
    return false;
}
