// The sentences about findings, which the terminal and the report share.
#include "analyze/model/naming/span_paths.h"
#include "analyze/present/costs.h"
#include "analyze/present/leaks/findings.h"

#include <math.h>
#include <string.h>

char *source_text(const struct source_frame *source) {
    const char *name = source->function->short_name;
    if (source->file && source->line)
        return xasprintf("%s (%s:%u)", name, basename(source->file), source->line);
    return xstrdup(name);
}

// A shell that starts the program does not make the whole run too short.
static bool is_unsettled(const struct leaks *leaks) {
    uint64_t unsettled_bytes = 0, held_bytes = 0;
    for (size_t i = 0; i < leaks->findings.count; i++) {
        const struct finding *finding = &leaks->findings.items[i];
        add_saturating(&unsettled_bytes, finding->is_unsettled ? finding->held_bytes : 0);
        add_saturating(&held_bytes, finding->is_runtime ? 0 : finding->held_bytes);
    }
    return unsettled_bytes > held_bytes / 10;
}

bool leaks_lack_samples(const struct leaks *leaks) {
    enum { SAMPLES_IN_A_RISE = 16 }; // a rise must be four standard errors
    const struct heap_totals *totals = &leaks->analysis->result->totals;
    return totals->sample_interval_bytes &&
           (leaks->is_too_short || totals->sample_count < SAMPLES_IN_A_RISE);
}

char *leaks_conclusion(const struct leaks *leaks) {
    size_t count = leaks->suspect_count;
    if (count)
        return xasprintf("%s %s", format_count(count).text,
                         count == 1 ? "site leaks or keeps growing" : "sites leak or keep growing");
    bool is_sampled = leaks->analysis->trace->sample_interval_bytes > 0;
    if (leaks->is_blind)
        return xstrdup("Some allocations could not be seen, so a leak cannot be ruled out");
    if (leaks_lack_samples(leaks))
        return xstrdup("The run has too few samples to tell what grows");
    if (leaks->is_too_short)
        return xstrdup("The run is too short to tell what grows");
    if (is_unsettled(leaks))
        return xstrdup("Memory accumulates, but the run is too short to tell why: its work had "
                       "not begun to repeat");
    if (leaks->analysis->health.incomplete)
        return xstrdup("No site accumulates in the part of the run that was recorded");
    if (is_sampled)
        return xstrdup("No site accumulates fast enough to show in the samples");
    return xstrdup(leaks->suppressed_suspects ? "No site accumulates but those that are suppressed"
                                              : "No traced site leaks or keeps growing");
}

static char *growth_rate(const struct leaks *leaks, const struct finding *finding) {
    const struct catalog *catalog = leaks->analysis->catalog;
    double bytes = (double)finding->growth_bytes;
    if (finding->unit_instances) {
        const char *unit = catalog_name(catalog, catalog->paths.items[finding->unit_path].name);
        double each = bytes / (double)finding->unit_instances;
        if (each < 9.95)
            return xasprintf("%.2g B per %s", each, unit);
        return xasprintf("%s per %s", format_bytes((uint64_t)round(each)).text, unit);
    }
    double rate = fmin(round(finding_bytes_per_second(finding)), 0x1p63);
    if (rate < 10)
        return xasprintf("%s per hour",
                         format_bytes((uint64_t)(finding_bytes_per_second(finding) * 3600)).text);
    return xasprintf("%s per second for %s", format_bytes((uint64_t)rate).text,
                     format_duration(finding->growth_end_ns - finding->growth_start_ns).text);
}

static char *finding_fate(const struct finding *finding) {
    if (finding->is_container)
        return xasprintf("a block that was replaced by a larger one %s times",
                         format_count(finding->freed_blocks).text);
    if (!finding->live_blocks && finding->allocations == 1)
        return xstrdup("1 block, freed in the end");
    if (!finding->live_blocks)
        return xasprintf("all %s blocks were freed in the end",
                         format_count(finding->allocations).text);
    return xasprintf("%s of %s %s", format_count(finding->live_blocks).text,
                     format_count(finding->allocations).text,
                     finding->has_ended ? "never freed" : "not freed when the trace ends");
}

char *finding_evidence(const struct leaks *leaks, const struct finding *finding) {
    char *fate = finding_fate(finding);
    if (!is_accusation(finding->verdict))
        return fate;
    char *rate = growth_rate(leaks, finding);
    char *text =
        xasprintf("%s%s; %s", finding->growth_bytes_variance > 0 ? "about " : "", rate, fate);
    free(rate);
    free(fate);
    return text;
}

static char *place_text(const struct leaks *leaks, const struct free_place *place) {
    char *caller = source_text(&place->source);
    char *path = span_path_text(leaks->analysis->catalog, place->path);
    char *text = xasprintf("%s%s%s", caller, *path ? " in " : "", path);
    free(caller);
    free(path);
    return text;
}

char *finding_frees(const struct leaks *leaks, const struct finding *finding) {
    const struct free_place *places = finding->free_places.items;
    size_t count = finding->free_places.count;
    if (!count || finding->is_container)
        return NULL;
    char *place = place_text(leaks, &places[0]);
    char *text = xasprintf("%s%s %s freed by %s", format_count(places[0].blocks).text,
                           finding->freed_blocks ? "" : " from other uses of this site",
                           places[0].blocks == 1 ? "was" : "were", place);
    free(place);
    if (count == 1)
        return text;
    place = place_text(leaks, &places[1]);
    char *longer = xasprintf("%s; %s by %s%s", text, format_count(places[1].blocks).text, place,
                             count > 2 ? "; others elsewhere" : "");
    free(place);
    free(text);
    return longer;
}

static struct number_text share_text(uint64_t part, uint64_t whole) {
    struct number_text text = format_count(part);
    if (part == 0 || part == whole)
        snprintf(text.text, sizeof text.text, "%s", part ? "all" : "none");
    return text;
}

char *distinction_text(const struct leaks *leaks, const struct distinction *distinction) {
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
