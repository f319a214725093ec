#include "analyze/present/missing_names.h"

#include "analyze/present/output/terminal.h"
#include "analyze/symbols/debuginfod.h"
#include "analyze/symbols/file_search.h"

enum { MOST_MODULES_SHOWN = 6 };

void missing_names_add(struct missing_names *missing, const struct function *function) {
    const struct module_identity *module =
        function ? symbolizer_stripped_module(missing->analysis->symbolizer, function) : NULL;
    uint32_t next = (uint32_t)missing->modules.count;
    if (module && id_map_intern(&missing->listed, (uintptr_t)module, next) == next)
        ARRAY_PUSH(&missing->modules, module);
}

static void release(struct missing_names *missing) {
    free(missing->modules.items);
    id_map_release(&missing->listed);
    *missing = (struct missing_names){.analysis = missing->analysis};
}

// Not cut or wrapped: a build-id is there to be copied.
static void print_module(const struct module_identity *module) {
    char *id = hex_of(module->build_id, module->build_id_bytes);
    print_styled(STYLE_DIM, "  %s  %s", *id ? id : "(no build-id)", module->path);
    putchar('\n');
    free(id);
}

void print_missing_names(struct missing_names *missing) {
    size_t count = missing->modules.count;
    if (!count)
        return;
    putchar('\n');
    print_paragraph(STYLE_DIM, "Names are missing in %s, so %s functions show as offsets:",
                    count == 1 ? "this module" : "these modules", count == 1 ? "its" : "their");
    for (size_t i = 0; i < count && i < MOST_MODULES_SHOWN; i++)
        print_module(missing->modules.items[i]);
    if (count > MOST_MODULES_SHOWN)
        print_line(STYLE_DIM, "  and %zu more", count - MOST_MODULES_SHOWN);
    print_paragraph(STYLE_DIM,
                    "To get them by these build-ids, install the debug package (-dbgsym, "
                    "-debuginfo), give the folder of an unstripped copy as --debug-dir, or %s.",
                    debuginfod_is_wanted() ? "add a server that has them to DEBUGINFOD_URLS"
                                           : "set DEBUGINFOD_URLS");
    release(missing);
}

void json_missing_names(struct json *json, struct missing_names *missing) {
    json_begin_array(json, "unnamed_modules");
    for (size_t i = 0; i < missing->modules.count; i++) {
        const struct module_identity *module = missing->modules.items[i];
        char *id = hex_of(module->build_id, module->build_id_bytes);
        json_begin_object(json, NULL);
        json_string(json, "path", module->path);
        json_string(json, "build_id", *id ? id : NULL);
        json_end_object(json);
        free(id);
    }
    json_end_array(json);
    release(missing);
}
