#include "analyze/model/patching/plan.h"

#include "analyze/model/patching/inner_allocator.h"
#include "analyze/support/pattern.h"
#include "collector/format/container.h"

struct plan {
    ARRAY(struct planned_patch) patches;
    ARRAY(struct planned_report) reports;
    ARRAY(char) texts;
    uint32_t allocator;

    span_patterns patterns;
    struct string_table recorder_names;
};

static uint32_t add_text(struct plan *plan, const char *text) {
    size_t offset = plan->texts.count, length = strlen(text);
    *ARRAY_AT(&plan->texts, offset + length) = '\0';
    memcpy(plan->texts.items + offset, text, length);
    return (uint32_t)offset;
}

static void report(struct plan *plan, enum patch_report kind, uint32_t count, const char *subject,
                   const char *detail) {
    struct planned_report entry = {kind, count, .subject = add_text(plan, subject)};
    entry.detail = add_text(plan, detail);
    ARRAY_PUSH(&plan->reports, entry);
}

static bool moves_blocks(const struct choice *choice) {
    return choice->use.role >= ROLE_ALLOCATE && choice->use.role != ROLE_ASK_SIZE &&
           choice->use.role != ROLE_SET_UP;
}

// Half of an allocator would give wrong numbers, so it is patched whole or not at all. That of a
// library has no name here.
static bool check_allocator(struct plan *plan, const choices *chosen,
                            const struct patchable_module *module, const char *allocator) {
    for (size_t i = 0; i < chosen->count; i++) {
        const struct choice *choice = &chosen->items[i];
        if (moves_blocks(choice) && choice->refusal) {
            // One beside the C library's may lie unused. The recorder says so when it maps memory.
            if (find_candidate(module, "malloc"))
                report(plan, REPORT_ALLOCATOR, 0, choice->name, choice->refusal);
            return false;
        }
    }
    if (!allocator)
        return true;
    char *caller =
        strcmp(allocator, OWN_ALLOCATOR) == 0 ? find_inlining_caller(chosen, module) : NULL;
    bool is_inlined = caller;
    if (caller)
        report(plan, REPORT_ALLOCATOR, 0, caller, "the compiler has inlined the allocator into it");
    else
        plan->allocator = add_text(plan, allocator);
    free(caller);
    return !is_inlined;
}

enum allocator_search { NO_SEARCH, IN_PROGRAM, IN_LIBRARY };

// The C library's other functions reach its malloc, so they need no patch.
static void drop_copiers(choices *chosen) {
    size_t kept = 0;
    for (size_t i = 0; i < chosen->count; i++)
        if (chosen->items[i].use.role == ROLE_COPY_TEXT ||
            strstr(chosen->items[i].name, "reallocarray"))
            free(chosen->items[i].name);
        else
            chosen->items[kept++] = chosen->items[i];
    chosen->count = kept;
}

static void plan_module(struct plan *plan, const struct patchable_module *module, uint32_t number,
                        enum allocator_search search) {
    choices chosen = {0};
    const char *allocator = search ? choose_allocator(&chosen, module) : NULL;
    if (search == IN_LIBRARY && find_candidate(module, "__libc_freeres"))
        drop_copiers(&chosen);
    if (plan->patterns.count) {
        choose_watched(&chosen, module);
        choose_spans(&chosen, module, &plan->patterns, &plan->recorder_names);
    }
    check_choices(&chosen, module);
    bool takes_allocator = allocator && check_allocator(plan, &chosen, module,
                                                        search == IN_PROGRAM ? allocator : NULL);
    for (size_t i = 0; i < chosen.count; i++) {
        const struct choice *choice = &chosen.items[i];
        if (choice->refusal && choice->use.role == ROLE_SPAN)
            report(plan, REPORT_REFUSED, 0, choice->name, choice->refusal);
        if (choice->refusal || (choice->use.role >= ROLE_ALLOCATE && !takes_allocator))
            continue;
        choice->patch->module = number;
        choice->patch->name = add_text(plan, choice->name);
        ARRAY_PUSH(&plan->patches, *choice->patch);
    }
    release_choices(&chosen);
}

static void report_pattern(struct plan *plan, struct span_pattern *pattern,
                           struct patchable_module **modules, size_t module_count) {
    report(plan, REPORT_MATCHES, pattern->match_count, pattern->typed, "");
    if (!pattern->match_count)
        find_near_names(pattern, modules, module_count);
    for (size_t i = 0; i < NEAR_NAMES && pattern->near[i].name; i++)
        report(plan, REPORT_NEAR_NAME, pattern->near[i].distance, pattern->typed,
               pattern->near[i].name);
}

// Turns the digits into their bytes, in place.
static size_t read_hex(char *digits) {
    size_t size_bytes = strlen(digits) / 2;
    for (size_t i = 0; i < size_bytes; i++)
        digits[i] = (char)strtoul((char[]){digits[2 * i], digits[2 * i + 1], '\0'}, NULL, 16);
    return size_bytes;
}

bool is_never_patched(const char *path) {
    static const char *const names[] = {"^ld-linux", "^ld-2.", "^linux-vdso", "^libspantrace.so"};
    return MATCHES_ANY(names, basename(path));
}

static void write_all(const void *items, size_t size, size_t count, FILE *out) {
    if (count)
        fwrite(items, size, count, out);
}

static void write_and_release(struct plan *plan, FILE *out) {
    struct plan_header header = {PLAN_MAGIC, (uint32_t)plan->patches.count,
                                 (uint32_t)plan->reports.count, (uint32_t)plan->texts.count,
                                 .allocator = plan->allocator};
    write_all(&header, sizeof header, 1, out);
    write_all(plan->patches.items, sizeof *plan->patches.items, plan->patches.count, out);
    write_all(plan->reports.items, sizeof *plan->reports.items, plan->reports.count, out);
    write_all(plan->texts.items, 1, plan->texts.count, out);
    free(plan->patches.items);
    free(plan->reports.items);
    free(plan->texts.items);
    span_patterns_release(&plan->patterns);
    string_table_release(&plan->recorder_names);
}

bool write_patch_plan(char **words, int word_count, bool has_own_paths, FILE *out) {
    if (word_count < PLAN_MODULES || strcmp(words[PLAN_VERSION], SPANTRACE_VERSION) != 0)
        return false;
    struct plan plan = {0};
    add_text(&plan, "");
    struct error error;
    if (!span_patterns_parse(&plan.patterns, words[PLAN_PATTERNS], &error))
        report(&plan, REPORT_WRONG_PATTERN, 0, "", error.message);
    read_recorder_names(&plan.recorder_names, words[PLAN_RECORDER]);
    ARRAY(const char *) debug_dirs = {0};
    for (char *rest = words[PLAN_DEBUG_DIRS], *folder; (folder = strsep(&rest, ":"));)
        if (*folder)
            ARRAY_PUSH(&debug_dirs, folder);
    struct file_search search = {.places = {.debug_dirs = debug_dirs.items, debug_dirs.count},
                                 .has_own_paths = has_own_paths};
    struct string_table strings = {0};

    size_t module_count = (size_t)(word_count - PLAN_MODULES) / 2;
    struct patchable_module **modules = xcalloc(module_count + 1, sizeof(void *));
    for (uint32_t i = 0; i < module_count; i++) {
        char *path = words[PLAN_MODULES + 2 * i], *build_id = words[PLAN_MODULES + 2 * i + 1];
        if (is_never_patched(path) || strcmp(path, words[PLAN_RECORDER]) == 0)
            continue;
        struct module_identity identity = {path, (uint8_t *)build_id,
                                           .build_id_bytes = read_hex(build_id)};
        if (!plan.patterns.count && i && i != strtoul(words[PLAN_ALLOCATOR], NULL, 10))
            continue;
        modules[i] = patchable_module_open(identity, &search, &strings);
        enum allocator_search where =
            i == 0 ? (*words[PLAN_HAS_PROGRAM] == '1' ? IN_PROGRAM : NO_SEARCH)
            : i == strtoul(words[PLAN_ALLOCATOR], NULL, 10) ? IN_LIBRARY
                                                            : NO_SEARCH;
        if (modules[i]->binary)
            plan_module(&plan, modules[i], i, where);
        else if (where == IN_LIBRARY)
            report(&plan, REPORT_ALLOCATOR, 0, path, "its file is gone, or has changed");
        else if (plan.patterns.count)
            report(&plan, REPORT_NOT_SEARCHED, 0, path, "its file is gone, or has changed");
    }
    for (size_t i = 0; i < plan.patterns.count; i++)
        report_pattern(&plan, &plan.patterns.items[i], modules, module_count);
    write_and_release(&plan, out);

    for (size_t i = 0; i < module_count; i++)
        if (modules[i])
            patchable_module_close(modules[i]);
    free(modules);
    file_search_release(&search);
    string_table_release(&strings);
    free(debug_dirs.items);
    return true;
}
