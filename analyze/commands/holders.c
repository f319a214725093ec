// `holders`: the heap at a scan, by what retains it.
#include "analyze/present/holders/holders.h"
#include "analyze/cli/options/trace_options.h"
#include "analyze/model/costs/focus.h"
#include "analyze/present/missing_names.h"
#include "analyze/present/outline.h"

#include <inttypes.h>

enum { BRIEF_ROWS = 40 };
enum { BY_RETAINED, BY_GAINED, BY_BLOCKS }; // in the order of --sort's words

static const struct option_spec holders_options[] = {
    {"scan", 0, OPTION_POSITIVE, "N",
     "show the process's Nth scan (default: the last that was asked for, else the first at exit)"},
    {"since", 0, OPTION_POSITIVE, "N",
     "show what each holder gained since that scan (default: the one asked for before)"},
    {"sort", 0, OPTION_CHOICE, "retained|gained|blocks",
     "the order of rows (default: retained; gained with --since)"},
    {"top", 0, OPTION_POSITIVE, "N", "only the first N rows under each node"},
    {"depth", 0, OPTION_POSITIVE, "N", "only N levels; the roots are the first"},
    {"search", 0, OPTION_TEXT, "PATTERN",
     "only matching names, in either case, and the way to them"},
    {"focus", 0, OPTION_TEXT, "PATH", "only the node 'a > b' and what is below it"},
    {"all", 0, OPTION_FLAG, NULL, "print every row, as --json does"},
    {0},
};

// Leaves `scan` alone if the option is absent.
static bool option_scan(const struct arguments *arguments, const char *name,
                        const struct scan_choice *choice, const struct trace_scan **scan,
                        struct error *error) {
    uint64_t number = option_number(arguments, name, 0);
    if (number > choice->scans.count)
        return FAIL(error, "--%s %" PRIu64 ": process %" PRIu32 " has only %zu scan%s", name,
                    number, choice->pid, choice->scans.count, plural(choice->scans.count));
    if (number)
        *scan = choice->scans.items[number - 1];
    return !number || scan_has_pointers(*scan) ||
           FAIL(error, "--%s %" PRIu64 ": that scan was not finished, and has no pointers", name,
                number);
}

static bool apply_scan_options(const struct arguments *arguments, struct scan_choice *choice,
                               struct error *error) {
    if (!choice->shown)
        return true; // the view will say why
    if (!option_scan(arguments, "scan", choice, &choice->shown, error))
        return false;
    choice->earlier = scan_to_compare(choice, choice->shown);
    if (!option_scan(arguments, "since", choice, &choice->earlier, error))
        return false;
    size_t shown = scan_number(choice, choice->shown);
    size_t earlier = choice->earlier ? scan_number(choice, choice->earlier) : 0;
    if (earlier >= shown && !option_given(arguments, "scan")) {
        choice->shown = best_scan_after(choice, choice->earlier);
        return choice->shown ||
               FAIL(error, "--since %zu: process %" PRIu32 " has no later scan to compare it with",
                    earlier, choice->pid);
    }
    if (earlier >= shown)
        return FAIL(error, "--since must name an earlier scan than --scan");
    return earlier || option_number(arguments, "sort", BY_RETAINED) != BY_GAINED ||
           FAIL(error, "--sort gained needs two scans; choose the earlier one with --since");
}

static bool is_brief(const struct arguments *arguments) {
    return !option_given(arguments, "json") && !option_given(arguments, "all");
}

static bool choose_rows(const struct arguments *arguments, const struct holders *holders,
                        struct outline *outline, struct error *error) {
    static const enum metric metrics[] = {
        [BY_RETAINED] = RETAINED_BYTES, [BY_GAINED] = GAINED_BYTES, [BY_BLOCKS] = RETAINED_BLOCKS};
    bool asks_for_gains = option_given(arguments, "since") && holders->choice.earlier;
    enum metric metric =
        metrics[option_number(arguments, "sort", asks_for_gains ? BY_GAINED : BY_RETAINED)];
    const char *search = option_text(arguments, "search"), *path = option_text(arguments, "focus");
    struct focus focus;
    if (!focus_find(holders->tree, path, &focus, error)) {
        focus_release(&focus);
        return FAIL(error, "--focus: no holder has the path '%s'", path);
    }
    struct outline_limits limits = outline_unlimited((struct sort_key){.metric = metric});
    limits.roots = limits.children = option_number(arguments, "top", NO_LIMIT);
    limits.depth = option_number(arguments, "depth", NO_LIMIT);
    if (is_brief(arguments) && limits.depth == NO_LIMIT &&
        (limits.children == NO_LIMIT || limits.children < BRIEF_ROWS))
        limits.rows = BRIEF_ROWS;
    bool *is_kept = search ? search_nodes(holders->tree, &focus, search, WITH_ANCESTORS) : NULL;
    limits.is_kept = is_kept;
    outline_build(outline, holders->tree, focus.roots.items, focus.roots.count, &limits);
    if (limits.rows != NO_LIMIT)
        outline_drop_small_sums(outline, holders->tree, metric,
                                focus_total(holders->tree, &focus).value[metric] /
                                    NOTABLE_SUM_DIVISOR);
    free(is_kept);
    focus_release(&focus);
    return true;
}

static void print_notes(const struct arguments *arguments, const struct holders *holders,
                        const struct outline *outline) {
    const struct scan_choice *choice = &holders->choice;
    char *notes[MAX_HOLDER_NOTES];
    size_t count = holder_notes(holders, outline, notes);
    for (size_t i = 0; i < count; i++) {
        print_paragraph(STYLE_DIM, "%s", notes[i]);
        free(notes[i]);
    }
    if (outline->is_cut && is_brief(arguments))
        print_paragraph(STYLE_DIM,
                        "… marks rows that were left out; see --focus, --depth and --all.");
    if (choice->other_pid_count)
        print_paragraph(STYLE_DIM, "%zu other process%s scanned too; choose one with --pid.",
                        choice->other_pid_count, choice->other_pid_count == 1 ? " was" : "es were");
    if (choice->scans.count > 1 && was_asked_for(choice->scans.items[0])) {
        putchar('\n');
        print_scans(choice);
        print_paragraph(STYLE_DIM, "--scan and --since take these numbers.");
    }
}

static void print_text(const struct arguments *arguments, const struct holders *holders,
                       const struct outline *outline) {
    char *subject = holders_subject(holders);
    print_paragraph(STYLE_BOLD, "Holders in %s", subject);
    free(subject);
    print_holders(holders, outline);
    if (!outline->rows.count)
        print_paragraph(STYLE_PLAIN, "Nothing matches '%s'.", option_text(arguments, "search"));
    print_notes(arguments, holders, outline);
}

static bool show(const struct arguments *arguments, const struct holders *holders,
                 struct error *error) {
    struct health *health = &holders->analysis->health;
    struct outline outline = {0};
    if (holders->tree && !choose_rows(arguments, holders, &outline, error))
        return false;
    analysis_limit_warnings(holders->analysis, false, true);
    warn_of_raced_scans(holders, health);
    char *excuse = holders->tree ? NULL : why_no_holders(holders);
    struct missing_names missing = {.analysis = holders->analysis};
    for (size_t i = 0; holders->tree && i < outline.rows.count; i++)
        if (outline.rows.items[i].node != NO_ID)
            missing_names_add(&missing,
                              node_label(holders->tree, outline.rows.items[i].node)->function);
    if (option_given(arguments, "json")) {
        if (excuse)
            health_warn(health, HEALTH_NOTE, "%s", excuse);
        struct json *json = json_begin_view(health);
        json_holders(json, holders, &outline);
        json_missing_names(json, &missing);
        json_end_view(json);
    } else {
        print_health(health);
        if (excuse)
            print_paragraph(STYLE_PLAIN, "Holders are unknown: %s.", excuse);
        else
            print_text(arguments, holders, &outline);
        print_missing_names(&missing);
    }
    free(excuse);
    outline_release(&outline);
    return true;
}

static int run(const struct arguments *arguments, struct error *error) {
    if (option_given(arguments, "pool")) {
        error_set(error, "--pool: a scan shows the holders of the heap alone");
        return STATUS_FAILED;
    }
    struct analysis *analysis = open_trace(arguments, arguments->files.items[0], error);
    if (!analysis)
        return STATUS_FAILED;
    struct site_namer namer = {analysis, .blame = open_blame(arguments, analysis)};
    struct holders *holders = holders_create(&namer, analysis->options.pid);
    if (holders->choice.shown)
        analysis->options.pid = holders->choice.pid;
    bool done = apply_scan_options(arguments, &holders->choice, error) &&
                BUILD_MODELS(analysis, error, holders_model(holders)) &&
                show(arguments, holders, error);
    holders_destroy(holders);
    site_namer_release(&namer);
    blame_destroy(namer.blame);
    analysis_close(analysis);
    return done ? STATUS_DONE : STATUS_FAILED;
}

const struct command holders_command = {
    .name = "holders",
    .summary = "show which variables hold the heap, and what each gained between two scans",
    .operands = "TRACE",
    .description = "A path is a root, such as a variable, and then the lines that allocated the "
                   "blocks that it leads to. Retained is what would be lost if that row went. It "
                   "shows one process: the largest, unless another was scanned on request.",
    .options = {holders_options, blame_options, trace_options, json_options},
    .examples = {{"holders trace.zst", "who held the heap"},
                 {"holders --since 1 --scan 3 trace.zst", "who gained between two scans"},
                 {"holders --focus sessions trace.zst", "what one variable holds"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
