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

// Takes `text`, which may be NULL, and `part`.
static char *extend(char *text, const char *opening, const char *separator, char *part) {
    char *longer = xasprintf("%s%s%s", text ? text : "", text ? separator : opening, part);
    free(text);
    free(part);
    return longer;
}

static char *callers_text(const struct leaks *leaks, const struct finding *finding) {
    const struct stack_node *stacks = leaks->analysis->catalog->stacks.items;
    char *text = NULL;
    size_t count = 0, first = finding->site.inline_index + 1;
    const struct function *latest = finding->site.source.function;
    for (uint32_t at = finding->site.stack; at > UNKNOWN_STACK; at = stacks[at].parent, first = 0) {
        if (blame_skips_module(leaks->blame, stacks[at].frame))
            continue;
        struct source_frames sources = analysis_frames(leaks->analysis, stacks[at].frame);
        for (const struct source_frame *source = sources.items + first;
             source < sources.items + sources.count; source++) {
            if (source->function == latest ||
                blame_role(leaks->blame, stacks[at].frame, source) == FRAME_LIBRARY)
                continue;
            if (count++ == MAX_CALLERS)
                return extend(text, "", " < ", xstrdup("…"));
            text = extend(text, "called from ", " < ", source_text(source));
            latest = source->function;
        }
    }
    return text;
}

// A name can mislead, so the wrapper that the line calls is shown too.
static char *wrapper_text(const struct leaks *leaks, const struct finding *finding) {
    const struct stack_node *stacks = leaks->analysis->catalog->stacks.items;
    const struct blamed_frame *site = &finding->site;
    uint32_t at = site->inline_index ? site->stack : finding->stack;
    if (!site->inline_index && at == site->stack)
        return NULL;
    while (!site->inline_index && stacks[at].parent != site->stack)
        at = stacks[at].parent;
    struct source_frames sources = analysis_frames(leaks->analysis, stacks[at].frame);
    const struct source_frame *callee =
        &sources.items[(site->inline_index ? site->inline_index : sources.count) - 1];
    if (blame_role(leaks->blame, stacks[at].frame, callee) != FRAME_WRAPPER)
        return NULL;
    return extend(NULL, "allocated through ", "", source_text(callee));
}

static char *other_sites_text(const struct finding *finding) {
    char *text = NULL;
    for (size_t i = 0; i < finding->other_sites.count; i++)
        text = extend(text, "together with ", ", ",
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
        text = extend(text, "in ", "", span_path_text(catalog, finding->path));
    if (finding->pool != HEAP_POOL)
        text = extend(
            text, "in ", ", ",
            xasprintf("pool %s", catalog_name(catalog, catalog->pools.items[finding->pool])));
    if (count_chosen_processes(leaks->analysis) > 1)
        text = extend(text, "in ", ", ",
                      xasprintf("process %u (%s)", process->pid, basename(process->executable)));
    if (twins)
        text = extend(text, "", ", ", xasprintf("and likewise in %zu more", twins));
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
    // Shortening a name would take the line for its parameters.
    char *shown = text_width(safe) <= room ? NULL : text_shorten(safe, room);
    print_styled(STYLE_BOLD, "%s", shown ? shown : safe);
    putchar('\n');
    if (shown)
        print_detail(xstrdup(site));
    free(shown);
    free(safe);
    free(site);
}

static void print_suspect(const struct leaks *leaks, const struct finding *finding, size_t twins,
                          bool is_brief) {
    print_headline(leaks, finding);
    char *setting = setting_text(leaks, finding, twins);
    if (is_brief) {
        print_detail(extend(setting, "", ": ", finding_evidence(leaks, finding)));
        return;
    }
    print_detail(other_sites_text(finding));
    print_detail(wrapper_text(leaks, finding));
    print_detail(callers_text(leaks, finding));
    print_detail(setting);
    print_detail(finding_evidence(leaks, finding));
    print_detail(finding_frees(leaks, finding));
    for (size_t i = 0; i < finding->distinctions.count; i++)
        print_detail(distinction_text(leaks, &finding->distinctions.items[i]));
}

// The workers of a pre-forking server share their bugs.
static bool are_twins(const struct finding *a, const struct finding *b) {
    return a->process != b->process && a->verdict == b->verdict && a->pool == b->pool &&
           a->path == b->path && a->site.source.function == b->site.source.function &&
           a->site.source.line == b->site.source.line;
}

size_t print_suspects(const struct leaks *leaks, size_t top, bool is_brief) {
    const struct finding *suspects = leaks->findings.items;
    bool *is_told = xcalloc(leaks->suspect_count + 1, sizeof *is_told);
    size_t left = leaks->suspect_count;
    for (size_t i = 0, shown = 0; i < leaks->suspect_count && shown < top; i++) {
        if (is_told[i])
            continue;
        size_t twins = 0;
        for (size_t other = i + 1; other < leaks->suspect_count; other++) {
            if (!is_told[other] && are_twins(&suspects[i], &suspects[other])) {
                is_told[other] = true;
                twins++;
            }
        }
        if (!is_brief)
            putchar('\n');
        print_suspect(leaks, &suspects[i], twins, is_brief);
        shown++;
        left -= twins + 1;
    }
    free(is_told);
    return left;
}
