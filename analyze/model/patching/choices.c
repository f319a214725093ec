#include "analyze/model/patching/choices.h"

#include "analyze/model/patching/jumps.h"
#include "analyze/model/patching/prologue.h"
#include "analyze/support/pattern.h"
#include "analyze/support/text.h"
#include "analyze/symbols/function_start.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define OWN_STACKS "its runtime finds or moves frames by their return addresses"

// What a module's functions have in common.
struct traits {
    uint64_t go_start, go_end;
    bool has_ocaml;
};

static struct traits traits_of(const struct patchable_module *module) {
    struct traits traits = {.has_ocaml = find_candidate(module, "caml_start_program")};
    if (module->binary && elf_file_is_go(module->binary)) {
        const struct candidate *start = find_candidate(module, "runtime.text");
        const struct candidate *end = find_candidate(module, "runtime.etext");
        traits.go_start = start && end ? start->address : 0;
        traits.go_end = start && end ? end->address : UINT64_MAX;
    }
    return traits;
}

static const char *refusal_by_name(const struct patchable_module *module, struct traits traits,
                                   const struct candidate *candidate, const char *name,
                                   const struct string_table *recorder_names) {
    static const char *const reading_callers[] = {
        "^mcount$", "^_mcount$", "^__fentry__$", "^__morestack", "^_Unwind_", "^__x86_*_thunk",
        "^_dl_",    "setjmp$",   "^getcontext$", "^vfork$",      "^__vfork$", "^__gmon_start__$"};
    if (candidate->is_indirect)
        return "the loader chooses one of several functions for this name";
    if (strstr(candidate->symbol, ".part."))
        return "the compiler has split it, and inlined its beginning into some callers";
    if ((candidate->address >= traits.go_start && candidate->address < traits.go_end) ||
        (traits.has_ocaml && starts_with(name, "caml")))
        return OWN_STACKS;
    if (MATCHES_ANY(reading_callers, name))
        return "it depends on who calls it";
    uint32_t id = string_find(recorder_names, name);
    return id != NO_ID && (module->is_c_library || strncmp(name, "mem", 3) == 0 ||
                           strncmp(name, "str", 3) == 0)
               ? "the recorder itself calls it"
               : NULL;
}

void choose_spans(choices *chosen, const struct patchable_module *module, span_patterns *patterns,
                  const struct string_table *recorder_names) {
    struct traits traits = traits_of(module);
    for (size_t i = 0; i < module->candidates.count; i++) {
        struct choice choice = {&module->candidates.items[i], .use.role = ROLE_SPAN};
        for (size_t j = 0; j < patterns->count; j++) {
            struct span_pattern *pattern = &patterns->items[j];
            char *name = span_pattern_match(pattern, choice.candidate->symbol);
            if (!name)
                continue;
            pattern->match_count++;
            free(choice.name);
            choice.name = name;
            if (pattern->label_argument)
                choice.use.label_argument = (uint8_t)pattern->label_argument;
        }
        if (!choice.name)
            continue;
        choice.refusal =
            refusal_by_name(module, traits, choice.candidate, choice.name, recorder_names);
        ARRAY_PUSH(chosen, choice);
    }
}

void choose_watched(choices *chosen, const struct patchable_module *module) {
    static const struct {
        const char *name;
        enum patch_role role;
    } watched[] = {
        {"dlopen", ROLE_READS_CALLER},
        {"dlmopen", ROLE_READS_CALLER},
        {"dlsym", ROLE_READS_CALLER},
        {"dlvsym", ROLE_READS_CALLER},
        {"longjmp", ROLE_LONG_JUMP},
        {"_longjmp", ROLE_LONG_JUMP},
        {"siglongjmp", ROLE_LONG_JUMP},
        {"__longjmp_chk", ROLE_LONG_JUMP},
        {"__cxa_begin_catch", ROLE_CATCH},
        {"backtrace", ROLE_BACKTRACE},
        {"_Unwind_RaiseException", ROLE_LIBUNWIND_THROW},
        {"_Unwind_Resume", ROLE_LIBUNWIND_THROW},
        {"_Unwind_Resume_or_Rethrow", ROLE_LIBUNWIND_THROW},
        {"_Unwind_ForcedUnwind", ROLE_LIBUNWIND_THROW},
    };
    bool is_libunwind = find_candidate(module, "_ULx86_64_step");
    const bool applies[] = {[ROLE_READS_CALLER] = module->is_c_library,
                            [ROLE_LONG_JUMP] = module->is_c_library,
                            [ROLE_CATCH] = true,
                            [ROLE_LIBUNWIND_THROW] = is_libunwind,
                            [ROLE_BACKTRACE] = module->is_c_library || is_libunwind};
    for (size_t i = 0; i < module->candidates.count; i++) {
        const struct candidate *candidate = &module->candidates.items[i];
        for (size_t j = 0; j < COUNT_OF(watched); j++)
            if (applies[watched[j].role] && candidate->symbol[0] == watched[j].name[0] &&
                symbol_is(candidate->symbol, watched[j].name))
                ARRAY_PUSH(chosen, (struct choice){candidate, xstrdup(watched[j].name),
                                                   .use.role = watched[j].role});
    }
}

// Whether the return address is on top of the stack there, as after a call.
static bool is_entered_by_call(Dwarf_CFI *tables, uint64_t address) {
    enum { STACK_POINTER = 7, RETURN_ADDRESS = 16 };
    Dwarf_Frame *frame = NULL;
    Dwarf_Op room[3], *base = NULL, *place = NULL;
    size_t base_count = 0, place_count = 0;
    bool is_it = tables && dwarf_cfi_addrframe(tables, address, &frame) == 0 &&
                 dwarf_frame_cfa(frame, &base, &base_count) == 0 && base_count == 1 &&
                 base->atom == DW_OP_bregx && base->number == STACK_POINTER &&
                 base->number2 == sizeof(uint64_t) &&
                 dwarf_frame_register(frame, RETURN_ADDRESS, room, &place, &place_count) == 0 &&
                 place_count;
    free(frame);
    return is_it;
}

// Where most functions have unwind data, one without is assembly with rules of its own.
static bool has_unwind_tables(const struct patchable_module *module) {
    enum { SAMPLE = 100 };
    size_t with = 0;
    uint64_t start = 0;
    for (size_t i = 0; i < SAMPLE; i++)
        with += find_function_start(
            module->binary, module->candidates.items[i * module->candidates.count / SAMPLE].address,
            &start);
    return with > SAMPLE / 2;
}

struct checker {
    const struct patchable_module *module;
    struct decoder decoder;
    Dwarf_CFI *tables;
    bool has_unwind_tables;
};

static struct patch_site check_start(struct checker *checker, struct choice *choice) {
    const struct patchable_module *module = checker->module;
    uint64_t address = choice->candidate->address, start = 0, end = 0;
    const struct candidate *after = candidate_from(module, address + 1);
    uint64_t next =
        after < module->candidates.items + module->candidates.count ? after->address : UINT64_MAX;
    choice->use.has_unwind_data = find_function_extent(module->binary, address, &start, &end);
    if (choice->candidate->size_bytes || !choice->use.has_unwind_data)
        end = choice->candidate->size_bytes ? address + choice->candidate->size_bytes : next;
    struct patch_site site = {address, end, choice->refusal};
    if (site.refusal)
        return site;
    // A stripped neighbour has only its unwind entry.
    uint64_t other = 0;
    if (find_function_start(module->binary, address + JUMP_BYTES - 1, &other) && other > address)
        next = other < next ? other : next;
    choice->patch = xcalloc(1, sizeof *choice->patch);
    *choice->patch = (struct planned_patch){.address = address, .use = choice->use};
    if (choice->use.has_unwind_data && !is_entered_by_call(checker->tables, address))
        site.refusal = "it is not entered by a call";
    else if (!choice->use.has_unwind_data &&
             (checker->has_unwind_tables || !choice->candidate->size_bytes))
        site.refusal = "it has no unwind data, so it may not keep to the rules for calls";
    else
        site.refusal = move_prologue(&checker->decoder, choice->patch, end, next);
    return site;
}

// An allocator's function comes first, then a watched one, then a span with a label.
static int compare_choices(const void *left_item, const void *right_item) {
    const struct choice *left = left_item, *right = right_item;
    return compare_numbers(left->candidate->address, right->candidate->address)
               ?: compare_numbers(right->use.role, left->use.role)
               ?: compare_numbers(!left->refusal, !right->refusal)
               ?: compare_numbers(right->use.label_argument, left->use.label_argument)
               ?: compare_numbers((uintptr_t)left->candidate, (uintptr_t)right->candidate);
}

// Leaves one choice for each address, and beside another role a refused span.
static void drop_aliases(choices *chosen) {
    size_t kept = 0;
    for (size_t i = 0; i < chosen->count; i++) {
        struct choice choice = chosen->items[i];
        const struct choice *last = kept ? &chosen->items[kept - 1] : NULL;
        bool is_alias = last && last->candidate->address == choice.candidate->address;
        if (is_alias && (choice.use.role != ROLE_SPAN || last->use.role == ROLE_SPAN)) {
            free(choice.name);
            continue;
        }
        if (is_alias)
            choice.refusal = "the recorder patches it for its own use";
        chosen->items[kept++] = choice;
    }
    chosen->count = kept;
}

void check_choices(choices *chosen, const struct patchable_module *module) {
    if (!chosen->count)
        return;
    ARRAY_SORT(chosen, compare_choices);
    drop_aliases(chosen);
    struct checker checker = {module, decoder_open(module->binary),
                              dwarf_getcfi_elf(module->binary->elf), has_unwind_tables(module)};
    struct patch_site *sites = xcalloc(chosen->count, sizeof *sites);
    size_t count = 0;
    for (size_t i = 0; i < chosen->count; i++) {
        sites[count] = check_start(&checker, &chosen->items[i]);
        chosen->items[i].refusal = sites[count].refusal;
        count += !sites[count].refusal;
    }
    check_jumps(module, &checker.decoder, sites, count);
    for (size_t i = 0, site = 0; i < chosen->count; i++)
        if (!chosen->items[i].refusal)
            chosen->items[i].refusal = sites[site++].refusal;
    free(sites);
    if (checker.tables)
        dwarf_cfi_end(checker.tables);
    decoder_close(&checker.decoder);
}

void release_choices(choices *chosen) {
    for (size_t i = 0; i < chosen->count; i++) {
        free(chosen->items[i].name);
        free(chosen->items[i].patch);
    }
    ARRAY_RELEASE(chosen);
}

void find_near_names(struct span_pattern *pattern, struct patchable_module *const *modules,
                     size_t module_count) {
    for (size_t i = 0; i < module_count; i++)
        for (size_t j = 0; modules[i] && j < modules[i]->candidates.count; j++)
            span_pattern_compare(pattern, modules[i]->candidates.items[j].symbol);
}

void read_recorder_names(struct string_table *names, const char *recorder_path) {
    struct elf_file *file = recorder_path ? elf_file_open(recorder_path) : NULL;
    struct symbol_table table = {0};
    GElf_Sym symbol;
    symbol_table_load(&table, file, SHT_DYNSYM);
    for (int i = 0; table.entries && gelf_getsym(table.entries, i, &symbol); i++)
        if (symbol.st_name < table.names_bytes)
            string_intern(names, table.names + symbol.st_name);
    symbol_table_release(&table);
    elf_file_close(file);
}
