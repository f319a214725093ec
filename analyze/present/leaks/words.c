// The sentences about findings, which the terminal and the report share.
#include "analyze/model/naming/span_paths.h"
#include "analyze/present/costs.h"
#include "analyze/present/health.h"
#include "analyze/present/holders/chains.h"
#include "analyze/present/leaks/findings.h"

#include <math.h>
#include <string.h>

char *source_text(const struct source_frame *source) {
    const char *name = source->function->short_name;
    if (source->file && source->line)
        return xasprintf("%s (%s:%u)", name, basename(source->file), source->line);
    return source->file ? xasprintf("%s (%s)", name, basename(source->file)) : xstrdup(name);
}

char *extend_text(char *text, const char *opening, const char *separator, char *part) {
    char *longer = xasprintf("%s%s%s", text ? text : "", text ? separator : opening, part);
    free(text);
    free(part);
    return longer;
}

static char *growth_rate(const struct leaks *leaks, const struct finding *finding) {
    // A rate from less than its own unit of time would promise what the run never showed.
    const uint64_t second_ns = 1000000000;
    enum { FEW_LOSSES = 8 }; // nor do these make a rate
    const struct catalog *catalog = leaks->analysis->catalog;
    const char *about = finding->growth_bytes_variance > 0 ? "about " : "";
    uint64_t time_ns = finding->growth_end_ns - finding->growth_start_ns;
    if (finding->unit_instances) {
        const char *unit = catalog_name(catalog, catalog->paths.items[finding->unit_path].name);
        double each = (double)finding->growth_bytes / (double)finding->unit_instances;
        if (each < 9.95)
            return xasprintf("%s%.2g B per %s", about, each, unit);
        return xasprintf("%s%s per %s", about, format_bytes((uint64_t)round(each)).text, unit);
    }
    if (finding->is_burst)
        return xasprintf("in one burst at %s",
                         format_moment(leaks->analysis->trace, finding->growth_start_ns).text);
    if (time_ns < second_ns || (is_lost(finding) && loss_count(&finding->lost) < FEW_LOSSES))
        return xasprintf("in %s", format_duration(time_ns).text);
    double rate = fmin(finding_bytes_per_second(finding), 0x1p63);
    if (rate < 9.95)
        return xasprintf("%s%.2g B per second for %s", about, rate, format_duration(time_ns).text);
    return xasprintf("%s%s per second for %s", about, format_bytes((uint64_t)round(rate)).text,
                     format_duration(time_ns).text);
}

static char *loss_text(const struct leaks *leaks, const struct finding *finding) {
    const struct lost_sums *lost = &finding->lost;
    uint64_t count = loss_count(lost);
    char *text = NULL;
    if (count == 1)
        text = xasprintf("lost once, allocated at %s",
                         format_moment(leaks->analysis->trace, finding->growth_start_ns).text);
    else
        text = extend_text(xasprintf("lost %s%s times",
                                     finding->live_bytes_variance > 0 ? "about " : "",
                                     format_count(count).text),
                           "", ", ", growth_rate(leaks, finding));
    if (finding->freed_blocks && finding->freed_blocks < finding->allocations)
        text =
            extend_text(text, "", "; ",
                        xasprintf("%s of %s never freed",
                                  format_count(finding->allocations - finding->freed_blocks).text,
                                  format_count(finding->allocations).text));
    if (lost->blocks && lost->indirect_blocks)
        text = extend_text(text, "", "; ",
                           xasprintf("includes %s in %s indirectly lost block%s",
                                     format_bytes(lost->indirect_bytes).text,
                                     format_count(lost->indirect_blocks).text,
                                     plural(lost->indirect_blocks)));
    return text;
}

static char *fate_text(const struct leaks *leaks, const struct finding *finding) {
    if (finding->is_container)
        return xasprintf("a block that was replaced by a larger one %s times",
                         format_count(finding->freed_blocks).text);
    if (finding->has_ended && finding->live_bytes < finding->growth_bytes / 2)
        return xasprintf("grew until shutdown, which freed %s of it",
                         finding->live_blocks ? "most" : "all");
    const struct process_losses *scan = losses_of_process(leaks->losses, finding->process);
    bool is_held = finding->pool == HEAP_POOL && scan->proof && !scan->may_miss_leaks &&
                   scan->proof->occasion == SCAN_AT_EXIT;
    return xasprintf("%s of %s %s", format_count(finding->live_blocks).text,
                     format_count(finding->allocations).text,
                     !finding->has_ended ? "not freed when the trace ends"
                     : is_held           ? "still held at exit"
                                         : "never freed");
}

char *finding_summary(const struct leaks *leaks, const struct finding *finding) {
    char *text = xstrdup(certainty_names[finding->certainty]);
    if (is_lost(finding))
        return extend_text(text, "", ": ", loss_text(leaks, finding));
    bool is_rate = finding->unit_instances;
    text = extend_text(text, "",
                       finding->is_gathered ? ": gathered "
                       : is_rate            ? ": "
                                            : ": accumulated ",
                       growth_rate(leaks, finding));
    return extend_text(text, "", "; ", fate_text(leaks, finding));
}

static char *place_text(const struct leaks *leaks, const struct free_place *place) {
    char *caller = place->source.function ? source_text(&place->source) : xstrdup("a library");
    char *path = span_path_text(leaks->analysis->catalog, place->path);
    char *text = xasprintf("%s%s%s", caller, *path ? " in " : "", path);
    free(caller);
    free(path);
    return text;
}

static char *frees_text(const struct leaks *leaks, const struct finding *finding) {
    const struct free_place *places = finding->free_places.items;
    size_t count = finding->free_places.count;
    char *text = xasprintf("%s%s %s freed", format_count(places[0].blocks).text,
                           finding->freed_blocks ? "" : " from other uses of this site",
                           places[0].blocks == 1 ? "was" : "were");
    text = extend_text(text, "", " by ", place_text(leaks, &places[0]));
    if (count == 1)
        return text;
    text = extend_text(text, "", "; ", xstrdup(format_count(places[1].blocks).text));
    text = extend_text(text, "", " by ", place_text(leaks, &places[1]));
    return count == 2 ? text : extend_text(text, "", "; ", xstrdup("others elsewhere"));
}

static struct number_text share_text(uint64_t part, uint64_t whole) {
    struct number_text text = format_count(part);
    if (part == 0 || part == whole)
        snprintf(text.text, sizeof text.text, "%s", part ? "all" : "none");
    return text;
}

static char *distinction_text(const struct leaks *leaks, const struct distinction *distinction) {
    const struct catalog *catalog = leaks->analysis->catalog;
    return xasprintf("%s '%s' is in %s of the %s '%s' spans that kept memory, and in %s of the "
                     "other %s",
                     distinction->is_counter ? "counter" : "child span",
                     catalog_name(catalog, distinction->name),
                     share_text(distinction->keeping_with, distinction->keeping).text,
                     format_count(distinction->keeping).text,
                     catalog_name(catalog, catalog->paths.items[distinction->path].name),
                     share_text(distinction->others_with, distinction->others).text,
                     format_count(distinction->others).text);
}

char *finding_holders_text(const struct leaks *leaks, const struct finding *finding, size_t most) {
    struct holder_chains chains = finding_holders(leaks, finding);
    return finding->site.pool ? NULL : held_by_text(&chains, most);
}

// Neither a perf map nor the JVM's name for compiled code tells what was inlined into it.
static const char *switch_against_inlining(const struct leaks *leaks,
                                           const struct finding *finding) {
    const struct analysis *analysis = leaks->analysis;
    const struct code_name *name =
        analysis_code_name(analysis, analysis->catalog->stacks.items[finding->site.stack].frame);
    uint32_t runtime = analysis->trace->code->processes.items[finding->process].runtime;
    if (!name || !(name->inliners & runtime))
        return NULL;
    if (name->kind == CODE_JAVA)
        return "-XX:-Inline";
    // Older versions of node refuse the second.
    return name->inliners & RUNTIME_MAGLEV_INLINES ? "--no-turbo-inlining --no-maglev-inlining"
                                                   : "--no-turbo-inlining";
}

sentence_list finding_evidence(const struct leaks *leaks, const struct finding *finding) {
    enum { MOST_CHAINS = 3 };
    sentence_list sentences = {0};
    ARRAY_PUSH(&sentences, finding_summary(leaks, finding));
    if (finding->site.pool) {
        ARRAY_PUSH(&sentences, xstrdup(finding->site.pool->remedy));
        return sentences;
    }
    const char *inlining = switch_against_inlining(leaks, finding);
    if (inlining)
        ARRAY_PUSH(
            &sentences,
            xasprintf(
                "includes any function that was inlined into it; to keep them apart, run with %s",
                inlining));
    char *holders = finding_holders_text(leaks, finding, MOST_CHAINS);
    if (holders)
        ARRAY_PUSH(&sentences, holders);
    if (finding->free_places.count && !finding->is_container)
        ARRAY_PUSH(&sentences, frees_text(leaks, finding));
    for (size_t i = 0; i < finding->distinctions.count; i++)
        ARRAY_PUSH(&sentences, distinction_text(leaks, &finding->distinctions.items[i]));
    return sentences;
}
