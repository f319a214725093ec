#include "analyze/model/scans/root_variables.h"

#include "analyze/model/scans/roots.h"

static void add_variables(void *context, const struct trace_scan *scan) {
    (void)scan;
    struct root_variables *variables = context;
    struct analysis *analysis = variables->analysis;
    struct heap_graph *heap = replay_heap_graph(analysis->replay);
    for (size_t i = 0; heap && i < heap->roots.count; i++) {
        const struct root_pointer *pointer = &heap->roots.items[i];
        if (!is_in_module(pointer))
            continue;
        struct variable variable =
            analysis_variable(analysis, pointer->owner, variable_address(pointer));
        struct module_variables *module = ARRAY_AT(&variables->modules, pointer->owner);
        uint32_t next = (uint32_t)module->all.count;
        if (variable.name && id_map_intern(&module->starts, variable.start, next) == next)
            ARRAY_PUSH(&module->all, variable);
    }
    heap_graph_drop(heap);
}

struct model root_variables_model(struct root_variables *variables) {
    return (struct model){.listener = {.context = variables, .on_scan = add_variables}};
}

void root_variables_release(struct root_variables *variables) {
    for (size_t i = 0; i < variables->modules.count; i++) {
        free(variables->modules.items[i].all.items);
        id_map_release(&variables->modules.items[i].starts);
    }
    free(variables->modules.items);
}
