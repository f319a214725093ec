// `candidates`: the functions of a program that `record --span` can name.
#include "analyze/cli/options/trace_options.h"
#include "analyze/model/naming/module_origins.h"
#include "analyze/model/patching/choices.h"
#include "analyze/model/patching/plan.h"
#include "analyze/present/health.h"
#include "analyze/present/output/table.h"
#include "analyze/read/patching_reports.h"
#include "analyze/support/child.h"
#include "analyze/support/recorder_path.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

struct row {
    const char *name;
    const char *module;  // "" if unknown
    const char *refusal; // NULL if it can be a span
};

struct listing {
    ARRAY(struct row) rows;
    struct string_table texts;
    struct health health;
    bool is_of_trace;
};

typedef ARRAY(char *) paths;

static void add_row(struct listing *listing, const char *name, const char *module,
                    const char *refusal) {
    const char *texts[] = {name, module, refusal};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        uint32_t id = string_intern(&listing->texts, texts[i] ? texts[i] : "");
        texts[i] = texts[i] ? string_text(&listing->texts, id) : NULL;
    }
    ARRAY_PUSH(&listing->rows, (struct row){texts[0], texts[1], texts[2]});
}

// Our own loader finds them as it would for a run, and runs none of their code.
static void add_libraries(paths *modules, char *program) {
    Dl_info loader;
    struct child child;
    struct error ignored;
    int output = memfd_create("libraries", MFD_CLOEXEC);
    FILE *lines = output < 0 ? NULL : fdopen(output, "r");
    if (!lines)
        return;
    char *line = NULL;
    if (dladdr((void *)getauxval(AT_BASE), &loader) &&
        child_run((char *[]){(char *)loader.dli_fname, "--list", program, NULL}, output, &child,
                  &ignored))
        rewind(lines);
    for (size_t capacity = 0; getline(&line, &capacity, lines) > 0;) {
        char *start = strstr(line, " => /"), *end = strrchr(line, '(');
        if (start && end > start)
            ARRAY_PUSH(modules, xasprintf("%.*s", (int)(end - start - 5), start + 4));
    }
    free(line);
    fclose(lines);
}

static void list_module(struct listing *listing, const struct patchable_module *module,
                        span_patterns *patterns, const struct string_table *recorder_names) {
    choices chosen = {0};
    choose_watched(&chosen, module);
    choose_spans(&chosen, module, patterns, recorder_names);
    check_choices(&chosen, module);
    for (size_t i = 0; i < chosen.count; i++)
        if (chosen.items[i].use.role == ROLE_SPAN)
            add_row(listing, chosen.items[i].name, module->identity.path, chosen.items[i].refusal);
    release_choices(&chosen);
}

static void warn_if_unmatched(struct listing *listing, struct span_pattern *pattern,
                              struct patchable_module **modules, size_t module_count) {
    if (pattern->match_count)
        return;
    const char *near[NEAR_NAMES];
    find_near_names(pattern, modules, module_count);
    size_t count = 0;
    for (; count < NEAR_NAMES && pattern->near[count].name; count++)
        near[count] = pattern->near[count].name;
    warn_of_unmatched_pattern(&listing->health, pattern->typed, near, count);
}

static void list_program(struct listing *listing, const struct arguments *arguments, char *program,
                         span_patterns *patterns) {
    paths files = {0};
    ARRAY_PUSH(&files, xstrdup(program));
    add_libraries(&files, program);
    struct file_search search = {0};
    const char **debug_dirs = option_texts(arguments, "debug-dir", &search.places.debug_dir_count);
    search.places.debug_dirs = debug_dirs;
    struct string_table strings = {0}, recorder_names = {0};
    char *recorder = find_recorder(&(struct error){0});
    read_recorder_names(&recorder_names, recorder);
    struct patchable_module **modules = xcalloc(files.count, sizeof(void *));
    for (size_t i = 0; i < files.count; i++) {
        if (is_never_patched(files.items[i]) ||
            (i && !option_given(arguments, "span") && is_runtime_module(files.items[i])))
            continue;
        struct elf_file *file = elf_file_open(files.items[i]);
        if (!file)
            continue;
        modules[i] = patchable_module_open((struct module_identity){files.items[i],
                                                                    .build_id = file->build_id,
                                                                    file->build_id_bytes},
                                           &search, &strings);
        modules[i]->identity.build_id_bytes = 0; // it goes with the file
        list_module(listing, modules[i], patterns, &recorder_names);
        elf_file_close(file);
    }
    for (size_t i = 0; i < patterns->count; i++)
        warn_if_unmatched(listing, &patterns->items[i], modules, files.count);
    for (size_t i = 0; i < files.count; i++) {
        if (modules[i])
            patchable_module_close(modules[i]);
        free(files.items[i]);
    }
    free(modules);
    free(files.items);
    free(recorder);
    free(debug_dirs);
    file_search_release(&search);
    string_table_release(&strings);
    string_table_release(&recorder_names);
}

static bool list_trace(struct listing *listing, const char *path, struct error *error) {
    struct trace *trace = trace_open(path, error);
    if (!trace)
        return false;
    struct patching_reports reports;
    read_patching_reports(trace, &reports);
    for (size_t i = 0; i < reports.all.count; i++) {
        const struct patching_report *report = &reports.all.items[i];
        if (report->kind == REPORT_REFUSED || report->kind == REPORT_CALLS_MISSED)
            add_row(listing, report->subject, "", report->detail);
    }
    listing->is_of_trace = true;
    release_patching_reports(&reports);
    trace_close(trace);
    return true;
}

static bool list(struct listing *listing, const struct arguments *arguments,
                 span_patterns *patterns, struct error *error) {
    const char *operand = arguments->files.items[0];
    char *path = access(operand, F_OK) == 0 ? realpath(operand, NULL) : find_program(operand);
    struct elf_file *file = path ? elf_file_open(path) : NULL;
    GElf_Ehdr header;
    bool is_done = true;
    if (!path)
        is_done = FAIL(error, "%s is no file, and no program on the PATH", operand);
    else if (!file && errno == ENOEXEC && access(path, X_OK) == 0)
        is_done = FAIL(error, "%s is a script: name the program that runs it", operand);
    else if (!file)
        is_done = list_trace(listing, operand, error);
    else if (!gelf_getehdr(file->elf, &header) || header.e_machine != EM_X86_64)
        is_done = FAIL(error,
                       "functions can be patched only on x86-64, and %s is for another "
                       "machine",
                       operand);
    else
        list_program(listing, arguments, path, patterns);
    if (listing->is_of_trace) {
        option_is_idle(arguments, "span", "has no effect on a trace");
        option_is_idle(arguments, "debug-dir", "has no effect on a trace");
    }
    elf_file_close(file);
    free(path);
    return is_done;
}

static int compare_rows(const void *left_item, const void *right_item) {
    const struct row *left = left_item, *right = right_item;
    return strcmp(left->name, right->name) ?: strcmp(left->module, right->module)
           ?: strcmp(left->refusal ? left->refusal : "", right->refusal ? right->refusal : "");
}

static void write_json(const struct listing *listing) {
    struct json *json = json_begin_view(&listing->health);
    json_begin_array(json, "functions");
    for (size_t i = 0; i < listing->rows.count; i++) {
        const struct row *row = &listing->rows.items[i];
        json_begin_object(json, NULL);
        json_string(json, "name", row->name);
        json_string(json, "module", *row->module ? row->module : NULL);
        json_string(json, "obstacle", row->refusal);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_view(json);
}

static void print_text(const struct listing *listing) {
    print_health(&listing->health);
    struct table table = {0};
    table_add_column(&table, "function", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "module", COLUMN_WORD, 1);
    table_add_column(&table, "obstacle", COLUMN_TEXT, KEEP_COLUMN);
    size_t refused = 0;
    for (size_t i = 0; i < listing->rows.count; i++) {
        const struct row *row = &listing->rows.items[i];
        refused += row->refusal != NULL;
        if (i && compare_rows(row - 1, row) == 0)
            continue; // an overload, or another instance of a template
        table_text(&table, row->name);
        table_text(&table, basename(row->module));
        table_text(&table, row->refusal ? row->refusal : "");
    }
    table_print(&table);
    if (listing->is_of_trace && !refused)
        print_line(STYLE_PLAIN, "No function was left alone in this run.");
    else if (!listing->is_of_trace && listing->rows.count)
        print_line(STYLE_BOLD, "%s of %s function%s can be made spans.",
                   format_count(listing->rows.count - refused).text,
                   format_count(listing->rows.count).text, plural(listing->rows.count));
}

static int run(const struct arguments *arguments, struct error *error) {
    span_patterns patterns = {0};
    struct listing listing = {0};
    const char **typed = option_texts(arguments, "span", NULL);
    bool is_done = *typed || span_patterns_parse(&patterns, "*", error);
    for (const char **text = typed; *text; text++)
        is_done &= span_patterns_parse(&patterns, *text, error);
    is_done = is_done && check_directories(arguments, error) &&
              list(&listing, arguments, &patterns, error);
    ARRAY_SORT(&listing.rows, compare_rows);
    if (is_done && option_given(arguments, "json"))
        write_json(&listing);
    else if (is_done)
        print_text(&listing);
    free(typed);
    free(listing.rows.items);
    string_table_release(&listing.texts);
    health_release(&listing.health);
    span_patterns_release(&patterns);
    return is_done ? STATUS_DONE : STATUS_FAILED;
}

static const struct option_spec options[] = {
    {"span", 0, OPTION_TEXT, "PATTERN",
     "only the functions that 'record --span PATTERN' would choose; may be repeated"},
    {"debug-dir", 0, OPTION_TEXT, "DIR", "also look for debug files here; may be repeated"},
    {0},
};

const struct command candidates_command = {
    .name = "candidates",
    .summary = "list the functions of a program that can be made spans",
    .operands = "PROGRAM|TRACE",
    .description = "Lists the program's functions and those of the libraries that it starts with, "
                   "and says why any cannot be patched. The C and C++ runtimes are listed only "
                   "with --span. Given a trace, it lists the functions that were left alone.",
    .options = {options, json_options},
    .examples = {{"candidates redis-server", "all that has a name"},
                 {"candidates --span 'sqlite3_*' sqlite3", "what a pattern would choose"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
