// What the findings add up to, and what the reader must know to trust that.
#include "analyze/present/leaks/findings.h"
#include "analyze/support/units.h"

#include <string.h>

// The suspects, as the conclusion divides them.
enum kind { KIND_LOST, KIND_LEAKING, KIND_GROWING, KIND_GATHERED, KIND_COUNT };

static enum kind kind_of(const struct finding *suspect) {
    if (is_lost(suspect))
        return KIND_LOST;
    if (suspect->is_gathered)
        return KIND_GATHERED;
    return suspect->verdict == VERDICT_LEAKED ? KIND_LEAKING : KIND_GROWING;
}

bool leaks_lack_samples(const struct leaks *leaks) {
    enum { SAMPLES_IN_A_RISE = 16 }; // a rise must be four standard errors
    const struct heap_totals *totals = &leaks->analysis->result->totals;
    return totals->sample_interval_bytes &&
           (leaks->is_too_short || totals->sample_count < SAMPLES_IN_A_RISE);
}

// Never a clean bill for what was not seen.
static const char *why_nothing_grows(const struct leaks *leaks) {
    if (leaks->is_blind)
        return "Some allocations could not be seen, so a leak cannot be ruled out";
    if (leaks_lack_samples(leaks))
        return "The run has too few samples to tell what grows";
    if (leaks->is_too_short)
        return "The run is too short to tell what grows";
    if (leaks->analysis->health.incomplete)
        return "No site accumulates in the part of the run that was recorded";
    if (leaks->analysis->trace->sample_interval_bytes)
        return "No site accumulates fast enough to show in the samples";
    return leaks->suppressed_suspects ? "No site accumulates but those that are suppressed"
                                      : "No traced site leaks or keeps growing";
}

static bool proves_no_loss(const struct leaks *leaks) {
    return leaks_are_scanned(leaks) && !has_losses(&leaks->lost) && !leaks->hides_losses &&
           !leaks->may_miss_leaks && !leaks->is_blind && !leaks->early_scan;
}

char *leaks_conclusion(const struct leaks *leaks) {
    size_t counts[KIND_COUNT] = {0};
    double lost_variance = 0;
    bool have_ended = true;
    for (size_t i = 0; i < leaks->suspect_count; i++) {
        const struct finding *suspect = &leaks->findings.items[i];
        enum kind kind = kind_of(suspect);
        counts[kind]++;
        lost_variance += kind == KIND_LOST ? suspect->live_bytes_variance : 0;
        have_ended &= kind != KIND_GATHERED || suspect->has_ended;
    }
    char *text = proves_no_loss(leaks) ? xstrdup("Nothing is lost") : NULL;
    if (counts[KIND_LOST])
        text = xasprintf("%s%s is lost, at %s site%s", lost_variance > 0 ? "About " : "",
                         format_bytes(all_lost_bytes(&leaks->lost)).text,
                         format_count(counts[KIND_LOST]).text, plural(counts[KIND_LOST]));
    if (counts[KIND_LEAKING])
        text = extend_text(text, "", ". ",
                           xasprintf("%s %s to leak", format_count(counts[KIND_LEAKING]).text,
                                     counts[KIND_LEAKING] == 1 ? "site seems" : "sites seem"));
    if (counts[KIND_GROWING])
        text = extend_text(text, "", ". ",
                           xasprintf("%s %s growing", format_count(counts[KIND_GROWING]).text,
                                     counts[KIND_GROWING] == 1 ? "site keeps" : "sites keep"));
    if (counts[KIND_GATHERED])
        text = extend_text(text, "", ". ",
                           xstrdup(have_ended ? "The program gathered data, and then exited"
                                              : "The program gathered data as it started up"));
    if (!leaks->suspect_count)
        text = extend_text(text, "", ". ", xstrdup(why_nothing_grows(leaks)));
    return text;
}

static char *unscanned_text(const struct leaks *leaks) {
    if (!leaks->unscanned.count)
        return NULL;
    uint32_t first = leaks->unscanned.items[0];
    const struct trace_process *process = &leaks->analysis->trace->processes.items[first];
    size_t others = leaks->unscanned.count - 1;
    char *more = others ? xasprintf(" %s more process%s no scan either.", format_count(others).text,
                                    others == 1 ? " has" : "es have")
                        : xstrdup("");
    char *text = xasprintf("No leak can be proven in process %u (%s), which %s.%s", process->pid,
                           basename(process->executable),
                           losses_of_process(leaks->losses, first)->why_no_proof, more);
    free(more);
    return text;
}

static char *gathering_text(const struct leaks *leaks) {
    for (size_t i = 0; i < leaks->suspect_count; i++) {
        const struct finding *suspect = &leaks->findings.items[i];
        if (!is_lost(suspect) && suspect->has_ended && suspect->unit_path == ROOT_PATH &&
            (suspect->is_gathered || suspect->verdict == VERDICT_GROWING))
            return xstrdup(
                "Growth is normal in a program that gathers its input and exits. It is a "
                "fault in one that must go on running.");
    }
    return NULL;
}

static char *replacing_text(const struct leaks *leaks) {
    for (size_t i = 0; i < leaks->suspect_count; i++)
        if (leaks->findings.items[i].may_replace)
            return xstrdup(
                "Blocks from before the trace's start were freed meanwhile, so a site that "
                "is marked unsure may only be replacing them. A longer trace would show it level "
                "off.");
    return NULL;
}

static void add_note(sentence_list *notes, char *note) {
    if (note)
        ARRAY_PUSH(notes, note);
}

sentence_list leaks_notes(const struct leaks *leaks) {
    sentence_list notes = {0};
    add_note(&notes, gathering_text(leaks));
    add_note(&notes, replacing_text(leaks));
    add_note(&notes, unscanned_text(leaks));
    if (leaks->may_miss_leaks)
        add_note(&notes, xstrdup("Not every block was recorded, so some leaks may go unseen. What "
                                 "is called lost is lost."));
    if (leaks->early_scan)
        add_note(&notes, xasprintf("The last scan was at %s. Blocks that were lost after it are "
                                   "not proven, and can only show as growing.",
                                   format_duration(leaks->early_scan->time_ns).text));
    return notes;
}

char *settled_sites_text(const struct leaks *leaks) {
    char *text = NULL;
    for (size_t i = leaks->suspect_count; i < leaks->findings.count; i++) {
        const struct finding *finding = &leaks->findings.items[i];
        if (!finding->is_major)
            continue;
        char *site = source_text(&finding->site.source);
        text = extend_text(text, "Large, but not growing: ", ", ",
                           xasprintf("%s in %s", format_bytes(finding->held_bytes).text, site));
        free(site);
    }
    return text;
}
