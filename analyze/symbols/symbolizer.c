#include "analyze/symbols/symbolizer.h"

#include "analyze/symbols/module_files.h"
#include "analyze/symbols/names.h"
#include "analyze/symbols/packed_symbols.h"
#include "analyze/symbols/range_index.h"

#include <inttypes.h>
#include <string.h>

struct known_module {
    struct module_identity identity;
    struct module_files *files; // NULL until needed, and for ever in a packed module
    bool is_packed;
    bool has_note;
    const char *packed_warning;
    struct id_map answer_ids; // by address
    struct range_index packed_variables;
};

struct answer {
    const struct function *function;
    struct source_frame *frames; // NULL until asked for
    size_t frame_count;
};

struct symbolizer {
    struct file_search search;
    struct string_table strings;
    struct string_table module_keys; // a key's id is its module's number
    ARRAY(struct known_module *) modules;
    ARRAY(struct function *) functions;
    struct id_map function_ids;
    ARRAY(uint32_t) unnamed_modules; // by the id of an unnamed function
    bool has_server_note;
    ARRAY(struct answer) answers;
    ARRAY(struct packed_variable) packed_variables;
    ARRAY(const char *) notes;
    note_listener *listener;
    void *listener_context;
};

// Frees `text`.
static uint32_t intern_owned(struct symbolizer *symbolizer, char *text) {
    uint32_t id = string_intern(&symbolizer->strings, text);
    free(text);
    return id;
}

static const char *text_or_null(const struct symbolizer *symbolizer, uint32_t id) {
    return id == NO_ID ? NULL : string_text(&symbolizer->strings, id);
}

struct symbolizer *symbolizer_create(const struct symbol_search *search) {
    struct symbolizer *symbolizer = xcalloc(1, sizeof *symbolizer);
    if (search)
        symbolizer->search.places = *search;
    struct known_module *outside = xcalloc(1, sizeof *outside);
    outside->identity.path = "";
    outside->is_packed = true; // it has no files
    string_intern(&symbolizer->module_keys, "");
    ARRAY_PUSH(&symbolizer->modules, outside);
    return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer) {
    if (!symbolizer)
        return;
    for (size_t i = 0; i < symbolizer->modules.count; i++) {
        module_files_close(symbolizer->modules.items[i]->files);
        id_map_release(&symbolizer->modules.items[i]->answer_ids);
        range_index_release(&symbolizer->modules.items[i]->packed_variables);
        free(symbolizer->modules.items[i]);
    }
    for (size_t i = 0; i < symbolizer->functions.count; i++)
        free(symbolizer->functions.items[i]);
    for (size_t i = 0; i < symbolizer->answers.count; i++)
        free(symbolizer->answers.items[i].frames);
    free(symbolizer->modules.items);
    free(symbolizer->functions.items);
    free(symbolizer->answers.items);
    free(symbolizer->packed_variables.items);
    free(symbolizer->notes.items);
    free(symbolizer->unnamed_modules.items);
    file_search_release(&symbolizer->search);
    id_map_release(&symbolizer->function_ids);
    string_table_release(&symbolizer->module_keys);
    string_table_release(&symbolizer->strings);
    free(symbolizer);
}

uint32_t symbolizer_add_module(struct symbolizer *symbolizer,
                               const struct module_identity *module) {
    struct string_table *strings = &symbolizer->strings;
    uint32_t path = string_intern(strings, module->path);
    uint32_t build_id = module->build_id_bytes
                            ? string_intern_bytes(strings, module->build_id, module->build_id_bytes)
                            : NO_ID;
    uint64_t key[] = {id_pair(path, build_id), module->file_bytes, module->file_mtime_ns};
    uint32_t number = string_intern_bytes(&symbolizer->module_keys, key, sizeof key);
    if (number == symbolizer->modules.count) {
        struct known_module *known = xcalloc(1, sizeof *known);
        known->identity = *module;
        known->identity.path = string_text(strings, path);
        known->identity.build_id = (const uint8_t *)text_or_null(symbolizer, build_id);
        ARRAY_PUSH(&symbolizer->modules, known);
    }
    return number;
}

static const struct function *function_called(struct symbolizer *symbolizer, uint32_t name,
                                              bool is_named) {
    uint32_t next = (uint32_t)symbolizer->functions.count;
    uint32_t id = id_map_intern(&symbolizer->function_ids, name, next);
    if (id == next) {
        struct function *function = xcalloc(1, sizeof *function);
        const char *text = string_text(&symbolizer->strings, name);
        uint32_t short_name = is_named ? intern_owned(symbolizer, shortened_name(text)) : name;
        *function = (struct function){id, text, text_or_null(symbolizer, short_name), is_named};
        ARRAY_PUSH(&symbolizer->functions, function);
    }
    return symbolizer->functions.items[id];
}

// NULL for a packed module.
static struct module_files *files_of(struct symbolizer *symbolizer, struct known_module *module) {
    if (!module->is_packed && !module->files)
        module->files =
            module_files_open(&module->identity, &symbolizer->search, &symbolizer->strings);
    return module->files;
}

const char *symbolizer_module_warning(struct symbolizer *symbolizer, uint32_t module) {
    struct known_module *known = symbolizer->modules.items[module];
    return files_of(symbolizer, known) ? module_files_warning(known->files) : known->packed_warning;
}

void symbolizer_listen(struct symbolizer *symbolizer, note_listener *listener, void *context) {
    symbolizer->listener = listener;
    symbolizer->listener_context = context;
}

const char *symbolizer_note(const struct symbolizer *symbolizer, size_t index) {
    return index < symbolizer->notes.count ? symbolizer->notes.items[index] : NULL;
}

static void add_note(struct symbolizer *symbolizer, const char *note) {
    ARRAY_PUSH(&symbolizer->notes, note);
    if (symbolizer->listener)
        symbolizer->listener(symbolizer->listener_context, note);
}

static void note_debug_problem(struct symbolizer *symbolizer, struct known_module *module) {
    const char *problem = module->files ? module_files_debug_problem(module->files) : NULL;
    if (problem && !module->has_note)
        add_note(symbolizer, problem);
    module->has_note = problem != NULL;
    if (symbolizer->search.server.problem && !symbolizer->has_server_note) {
        add_note(symbolizer, symbolizer->search.server.problem);
        symbolizer->has_server_note = true;
    }
}

static struct answer *answer_for(struct symbolizer *symbolizer, struct known_module *module,
                                 uint64_t address) {
    uint32_t next = (uint32_t)symbolizer->answers.count;
    uint32_t id = id_map_intern(&module->answer_ids, address, next);
    return ARRAY_AT(&symbolizer->answers, id);
}

void symbolizer_add_generated(struct symbolizer *symbolizer, uint64_t address,
                              const struct code_name *name) {
    struct answer *answer =
        answer_for(symbolizer, symbolizer->modules.items[OUTSIDE_MODULES], address);
    if (answer->function)
        return;
    struct string_table *strings = &symbolizer->strings;
    const char *text = string_text(strings, string_intern(strings, name->function));
    struct function *function = xcalloc(1, sizeof *function);
    *function = (struct function){(uint32_t)symbolizer->functions.count, text, text, true};
    ARRAY_PUSH(&symbolizer->functions, function);
    *answer = (struct answer){function, xcalloc(1, sizeof *answer->frames), 1};
    *answer->frames = (struct source_frame){
        function, name->file ? string_text(strings, string_intern(strings, name->file)) : NULL,
        name->line, false};
}

static const struct function *find_function(struct symbolizer *symbolizer,
                                            struct known_module *module, uint64_t address) {
    uint64_t start = address;
    uint32_t name = files_of(symbolizer, module)
                        ? module_files_function(module->files, address, &start)
                        : NO_ID;
    note_debug_problem(symbolizer, module);
    if (name != NO_ID && *string_text(&symbolizer->strings, name))
        return function_called(symbolizer, name, true);
    const char *file = basename(module->identity.path);
    char *label = xasprintf("%s%s0x%" PRIx64, file, *file ? "+" : "", start);
    return function_called(symbolizer, intern_owned(symbolizer, label), false);
}

const struct function *symbolizer_function(struct symbolizer *symbolizer, uint32_t module,
                                           uint64_t address) {
    struct known_module *known = symbolizer->modules.items[module];
    struct answer *answer = answer_for(symbolizer, known, address);
    if (!answer->function)
        answer->function = find_function(symbolizer, known, address);
    if (!answer->function->is_named)
        *ARRAY_AT(&symbolizer->unnamed_modules, answer->function->id) = module;
    return answer->function;
}

const struct function *symbolizer_function_named(struct symbolizer *symbolizer, const char *name) {
    return function_called(symbolizer, string_intern(&symbolizer->strings, name), true);
}

const struct module_identity *symbolizer_stripped_module(struct symbolizer *symbolizer,
                                                         const struct function *function) {
    uint32_t module = *ARRAY_AT(&symbolizer->unnamed_modules, function->id);
    return module == OUTSIDE_MODULES || symbolizer_module_warning(symbolizer, module)
               ? NULL
               : &symbolizer->modules.items[module]->identity;
}

static void find_frames(struct symbolizer *symbolizer, struct known_module *module,
                        uint64_t address, struct answer *answer) {
    debug_frames found = {0};
    if (files_of(symbolizer, module))
        module_files_frames(module->files, address, &found);
    note_debug_problem(symbolizer, module);
    if (found.count == 0)
        ARRAY_PUSH(&found, (struct debug_frame){NO_ID, NO_ID, 0});
    answer->frames = xcalloc(found.count, sizeof *answer->frames);
    for (size_t i = 0; i < found.count; i++) {
        const struct debug_frame *frame = &found.items[i];
        bool is_inlined = i + 1 < found.count;
        if (is_inlined && (frame->name == NO_ID || !*text_or_null(symbolizer, frame->name)))
            continue;
        answer->frames[answer->frame_count++] = (struct source_frame){
            is_inlined ? function_called(symbolizer, frame->name, true) : answer->function,
            text_or_null(symbolizer, frame->file), frame->line, is_inlined};
    }
    free(found.items);
}

struct source_frames symbolizer_frames(struct symbolizer *symbolizer, uint32_t module,
                                       uint64_t address) {
    symbolizer_function(symbolizer, module, address);
    struct known_module *known = symbolizer->modules.items[module];
    struct answer *answer = answer_for(symbolizer, known, address);
    if (!answer->frames)
        find_frames(symbolizer, known, address, answer);
    return (struct source_frames){answer->frames, answer->frame_count};
}

static const struct packed_variable *packed_variable_at(const struct symbolizer *symbolizer,
                                                        const struct known_module *module,
                                                        uint64_t address) {
    uint32_t id = range_index_find(&module->packed_variables, address);
    return id == NO_ID ? NULL : &symbolizer->packed_variables.items[id];
}

struct variable symbolizer_variable(struct symbolizer *symbolizer, uint32_t module,
                                    uint64_t address) {
    struct known_module *known = symbolizer->modules.items[module];
    if (files_of(symbolizer, known))
        return module_files_variable(known->files, address);
    const struct packed_variable *packed = packed_variable_at(symbolizer, known, address);
    return packed ? packed->variable : (struct variable){0};
}

struct declaration symbolizer_declaration(struct symbolizer *symbolizer, uint32_t module,
                                          uint64_t start) {
    struct known_module *known = symbolizer->modules.items[module];
    if (!files_of(symbolizer, known)) {
        const struct packed_variable *packed = packed_variable_at(symbolizer, known, start);
        return packed ? packed->declaration : (struct declaration){0};
    }
    struct debug_frame found = module_files_declaration(known->files, start);
    note_debug_problem(symbolizer, known);
    return (struct declaration){text_or_null(symbolizer, found.file), found.line};
}

static void take_frames(struct symbolizer *symbolizer, const struct packed_frame *frames,
                        size_t count, struct answer *answer) {
    answer->frames = xcalloc(count, sizeof *answer->frames);
    answer->frame_count = count;
    for (size_t i = 0; i < count; i++) {
        answer->function = function_called(symbolizer, frames[i].name, frames[i].is_named);
        answer->frames[i] =
            (struct source_frame){answer->function, text_or_null(symbolizer, frames[i].file),
                                  frames[i].line, i + 1 < count};
    }
}

bool symbolizer_add_packed(struct symbolizer *symbolizer, const void *plain, size_t plain_bytes,
                           struct error *error) {
    struct packed_symbols packed;
    bool is_sound = packed_symbols_parse(&packed, plain, plain_bytes, &symbolizer->strings);
    if (is_sound && !*packed.module.path && packed.warning && !packed.addresses.count) {
        add_note(symbolizer, packed.warning);
    } else if (is_sound) {
        uint32_t number = symbolizer_add_module(symbolizer, &packed.module);
        struct known_module *module = symbolizer->modules.items[number];
        module->is_packed = true;
        module->packed_warning = packed.warning;
        for (size_t i = 0; i < packed.addresses.count; i++) {
            const struct packed_address *entry = &packed.addresses.items[i];
            struct answer *answer = answer_for(symbolizer, module, entry->address);
            if (!answer->function)
                take_frames(symbolizer, &packed.frames.items[entry->first_frame],
                            entry->frame_count, answer);
        }
    }
    packed_symbols_release(&packed);
    return is_sound || FAIL(error, "some of the trace's packed symbols are damaged");
}

bool symbolizer_add_packed_variables(struct symbolizer *symbolizer, const void *plain,
                                     size_t plain_bytes, struct error *error) {
    struct packed_symbols packed;
    bool is_sound = packed_variables_parse(&packed, plain, plain_bytes, &symbolizer->strings);
    if (is_sound) {
        uint32_t number = symbolizer_add_module(symbolizer, &packed.module);
        struct known_module *module = symbolizer->modules.items[number];
        module->is_packed = true;
        for (size_t i = 0; i < packed.variables.count; i++) {
            const struct variable *variable = &packed.variables.items[i].variable;
            range_index_add(&module->packed_variables, variable->start,
                            variable->start + variable->size_bytes,
                            (uint32_t)symbolizer->packed_variables.count, 0);
            ARRAY_PUSH(&symbolizer->packed_variables, packed.variables.items[i]);
        }
        range_index_sort(&module->packed_variables);
    }
    packed_symbols_release(&packed);
    return is_sound || FAIL(error, "some of the trace's packed variables are damaged");
}
