// Suspects in a terminal.
#include "analyze/support/text.h"
#include "analyze/model/naming/span_paths.h"
#include "analyze/present/costs.h"
#include "analyze/present/leaks/findings.h"
#include "analyze/present/processes.h"

#include <string.h>

enum { SPARK_WIDTH = 16, MAX_CALLERS = 4, INDENT = 4 };

static void print_sparkline(const struct leaks *leaks, const struct finding *finding) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    struct curve_point points[MAX_CURVE_POINTS];
    size_t count = finding_curve(leaks, finding, points);
    uint64_t top = 1;
    for (size_t i = 0; i < count; i++)
        top = points[i].live_bytes > top ? points[i].live_bytes : top;
    for (size_t column = 0; column < SPARK_WIDTH; column++) {
        size_t point = column * (count - 1) / (SPARK_WIDTH - 1);
        double bytes = (double)points[point].live_bytes;
        print_styled(STYLE_ACCENT, "%s", bars[(size_t)(bytes / (double)top * 7.99)]);
    }
}

// Takes `text`, which may be NULL.
static void print_detail(char *text) {
    if (!text)
        return;
    char *safe = text_escape(text);
    printf("%*s", INDENT, "");
    print_wrapped(safe, INDENT, terminal_width());
    free(safe);
    free(text);
}

static bool is_among(const char *module, const char *const *modules, size_t count) {
    while (count && modules[count - 1] != module)
        count--;
    return count > 0;
}

// The nearest callers, and then the first in a further module: an extension that calls into its
// interpreter is many frames away from the allocation.
static char *callers_text(const struct leaks *leaks, const struct finding *finding,
                          struct missing_names *missing) {
    const struct stack_node *stacks = leaks->analysis->catalog->stacks.items;
    const char *modules[MAX_CALLERS + 1] = {
        analysis_module_path(leaks->analysis, stacks[finding->site.stack].frame)};
    bool is_named_code = analysis_code_name(leaks->analysis, stacks[finding->site.stack].frame);
    char *text = NULL;
    size_t count = 0, first = finding->site.inline_index + 1;
    const struct function *latest = finding->site.source.function;
    for (uint32_t at = finding->site.stack; at > UNKNOWN_STACK; at = stacks[at].parent, first = 0) {
        const char *module = analysis_module_path(leaks->analysis, stacks[at].frame);
        bool is_further = *module && !is_among(module, modules, COUNT_OF(modules));
        if (blame_skips_module(leaks->blame, stacks[at].frame) ||
            (is_named_code && blame_is_interpreter(leaks->blame, stacks[at].frame)) ||
            (count > MAX_CALLERS && !is_further))
            continue;
        struct source_frames sources = analysis_frames(leaks->analysis, stacks[at].frame);
        for (const struct source_frame *source = sources.items + first;
             source < sources.items + sources.count; source++) {
            if (source->function == latest ||
                blame_role(leaks->blame, stacks[at].frame, source) == FRAME_LIBRARY)
                continue;
            if (++count > MAX_CALLERS && !is_further) {
                text = extend_text(text, "", " < ", xstrdup("…"));
                break;
            }
            text = extend_text(text, "called from ", " < ", source_text(source));
            missing_names_add(missing, source->function);
            if (count > MAX_CALLERS)
                return text;
            modules[count] = module;
            is_further = false;
            latest = source->function;
        }
    }
    return text;
}

// The wrapper or the library function that the line calls.
static char *callee_text(const struct leaks *leaks, const struct finding *finding,
                         struct missing_names *missing) {
    struct source_frame callee = blame_callee(leaks->blame, finding->stack, &finding->site).source;
    missing_names_add(missing, callee.function);
    return callee.function ? extend_text(NULL, "allocated through ", "", source_text(&callee))
                           : NULL;
}

static char *other_sites_text(const struct finding *finding) {
    char *text = NULL;
    for (size_t i = 0; i < finding->other_sites.count; i++)
        text = extend_text(text, "together with ", ", ",
                           source_text(&finding->other_sites.items[i].source));
    return text;
}

// `twins` is how many other processes have the same finding.
static char *setting_text(const struct leaks *leaks, const struct finding *finding, size_t twins) {
    const struct catalog *catalog = leaks->analysis->catalog;
    const struct trace_process *process =
        &leaks->analysis->trace->processes.items[finding->process];
    char *text = NULL;
    if (finding->path != ROOT_PATH)
        text = extend_text(text, "in ", "", span_path_text(catalog, finding->path));
    if (finding->pool != HEAP_POOL)
        text = extend_text(
            text, "in ", ", ",
            xasprintf("pool %s", catalog_name(catalog, catalog->pools.items[finding->pool])));
    if (count_chosen_processes(leaks->analysis) > 1)
        text =
            extend_text(text, "in ", ", ",
                        xasprintf("process %u (%s)", process->pid, basename(process->executable)));
    if (twins)
        text = extend_text(text, "", ", ", xasprintf("and likewise in %zu more", twins));
    return text;
}

static void print_headline(const struct leaks *leaks, const struct finding *finding) {
    size_t used = print_styled(finding->verdict == VERDICT_LEAKED ? STYLE_BAD : STYLE_WARNING,
                               "%-8s", verdict_names[finding->verdict]);
    used += print_styled(STYLE_BOLD, "%9s  ",
                         with_error(format_bytes(finding->growth_bytes), finding->growth_bytes,
                                    finding->growth_bytes_variance)
                             .text);
    if (terminal_width() >= 72) {
        print_sparkline(leaks, finding);
        used += SPARK_WIDTH + print_styled(STYLE_PLAIN, "  ");
    }
    char *site = source_text(&finding->site.source);
    char *safe = text_escape(site);
    size_t room = terminal_width() > used + 10 ? terminal_width() - used : 10;
    // If it does not fit, the name is shortened here, and the whole follows.
    char *name = text_escape(finding->site.source.function->short_name);
    char *shown = text_width(safe) <= room ? NULL : text_shorten_name(name, room);
    free(name);
    print_styled(STYLE_BOLD, "%s", shown ? shown : safe);
    putchar('\n');
    if (shown)
        print_detail(xstrdup(site));
    free(shown);
    free(safe);
    free(site);
}

static void print_suspect(const struct leaks *leaks, const struct finding *finding, size_t twins,
                          bool is_brief, struct missing_names *missing) {
    print_headline(leaks, finding);
    missing_names_add(missing, finding->site.source.function);
    char *setting = setting_text(leaks, finding, twins);
    if (is_brief) {
        print_detail(extend_text(setting, "", "; ", finding_summary(leaks, finding)));
        print_detail(finding_holders_text(leaks, finding, 1));
        return;
    }
    print_detail(other_sites_text(finding));
    if (!finding->site.pool) {
        print_detail(callee_text(leaks, finding, missing));
        char *callers = callers_text(leaks, finding, missing);
        if (callers && finding->has_other_callers)
            callers = extend_text(callers, "", ", ", xstrdup("among others"));
        print_detail(callers);
    }
    print_detail(setting);
    sentence_list evidence = finding_evidence(leaks, finding);
    for (size_t i = 0; i < evidence.count; i++)
        print_detail(evidence.items[i]);
    free(evidence.items);
}

// Beside a major finding, what start-up lost is a distraction.
static bool is_distraction(const struct leaks *leaks, const struct finding *finding) {
    return leaks->findings.items[0].is_major && finding->is_early && !finding->is_major;
}

size_t print_suspects(const struct leaks *leaks, struct suspect_list list,
                      struct missing_names *missing) {
    const struct finding *suspects = leaks->findings.items;
    bool *is_told = xcalloc(leaks->findings.count + 1, sizeof *is_told);
    size_t left = leaks->suspect_count;
    for (size_t i = 0, shown = 0; i < leaks->suspect_count; i++) {
        bool is_wanted = list.is_exact
                             ? shown < list.top
                             : suspects[i].is_major ||
                                   (shown < list.top && !is_distraction(leaks, &suspects[i]));
        if (is_told[i] || !is_wanted)
            continue;
        size_t twins = claim_twins(leaks, i, is_told);
        if (!list.is_brief)
            putchar('\n');
        print_suspect(leaks, &suspects[i], twins, list.is_brief, missing);
        shown++;
        left -= twins + 1;
    }
    free(is_told);
    return left;
}

void print_conclusion(const struct leaks *leaks, enum style style) {
    char *conclusion = leaks_conclusion(leaks);
    print_paragraph(style, "%s.", conclusion);
    free(conclusion);
    sentence_list notes = leaks_notes(leaks);
    for (size_t i = 0; i < notes.count; i++) {
        print_paragraph(STYLE_DIM, "%s", notes.items[i]);
        free(notes.items[i]);
    }
    free(notes.items);
}

void print_settled_sites(const struct leaks *leaks) {
    char *text = settled_sites_text(leaks);
    if (text)
        print_paragraph(STYLE_PLAIN, "%s.", text);
    free(text);
}
