#include "analyze/commands/export/survey.h"

#include "analyze/support/units.h"

struct timed_span {
    uint64_t duration_ns;
    uint64_t serial;
};

struct longest_spans {
    size_t wanted;
    ARRAY(struct timed_span) spans; // up to twice as many, between trimmings
    uint64_t least_ns;              // a shorter one cannot be among them
    uint64_t event_count;
    uint64_t max_events;
    struct id_map thread_paths; // up to `max_events` of them: however merged, each takes an event
};

// On a tie the earlier comes first, so a parent always precedes its children.
static int compare_spans(const void *left, const void *right) {
    const struct timed_span *a = left, *b = right;
    return compare_numbers(b->duration_ns, a->duration_ns) ?: compare_numbers(a->serial, b->serial);
}

static void trim(struct longest_spans *longest) {
    if (longest->spans.count)
        qsort(longest->spans.items, longest->spans.count, sizeof(struct timed_span), compare_spans);
    if (longest->spans.count > longest->wanted) {
        longest->least_ns = longest->spans.items[longest->wanted].duration_ns;
        longest->spans.count = longest->wanted;
    }
}

static void rank_span(void *context, const struct span_instance *span, bool is_merged) {
    (void)is_merged;
    struct longest_spans *longest = context;
    struct timed_span timed = {span->end_ns - span->start_ns, span->serial};
    longest->event_count++;
    if (longest->thread_paths.count < longest->max_events)
        id_map_set(&longest->thread_paths, id_pair(span->thread, span->path), 0);
    if (span->kind == SPAN_ROOT || span->path == NO_ID || timed.duration_ns < longest->least_ns)
        return;
    ARRAY_PUSH(&longest->spans, timed);
    if (longest->spans.count > 2 * longest->wanted)
        trim(longest);
}

static void count_event(void *count, const struct span_instance *span, bool is_merged) {
    (void)span, (void)is_merged;
    ++*(uint64_t *)count;
}

static bool play_plan(struct analysis *analysis, const struct span_plan *plan,
                      span_event_handler *handle, void *context, struct model other,
                      struct error *error) {
    struct span_events *events = span_events_create(analysis->catalog, plan, handle, context);
    bool is_played = BUILD_MODELS(analysis, error, span_events_model(events), other);
    span_events_destroy(events);
    return is_played;
}

// Each kept span splits a run, and a run has an event for each of its paths, so only a trial can
// tell how many may be kept.
static bool fit_plan(const struct export_job *job, struct survey *survey,
                     const struct longest_spans *longest, struct error *error) {
    struct span_plan *plan = &survey->plan;
    plan->is_reduced = true;
    uint64_t least = longest->thread_paths.count, room = job->max_events - least;
    for (uint64_t kept = longest->wanted < room ? longest->wanted : room;;
         kept = kept * room / (survey->event_count - least) / 2) {
        id_map_release(&plan->kept);
        for (size_t i = 0; i < kept && i < longest->spans.count; i++)
            id_map_set(&plan->kept, longest->spans.items[i].serial, 0);
        plan->run_ns = (survey->tracks.end_ns - survey->tracks.start_ns) / (kept + 1);
        survey->event_count = 0;
        if (!play_plan(job->analysis, plan, count_event, &survey->event_count, NO_MODEL, error))
            return false;
        if (survey->event_count <= job->max_events || kept == 0)
            return true;
    }
}

bool survey_trace(const struct export_job *job, struct survey *survey, struct error *error) {
    *survey = (struct survey){0};
    struct longest_spans longest = {.wanted = job->max_events / 4, .max_events = job->max_events};
    bool is_done = play_plan(job->analysis, &survey->plan, rank_span, &longest,
                             tracks_model(&survey->tracks, job->analysis), error);
    survey->event_count = longest.event_count;
    if (is_done && longest.event_count > job->max_events) {
        trim(&longest);
        is_done = fit_plan(job, survey, &longest, error);
    }
    free(longest.spans.items);
    id_map_release(&longest.thread_paths);
    return is_done;
}

void survey_report(const struct export_job *job, const struct survey *survey) {
    if (survey->plan.is_reduced)
        health_warn(&job->analysis->health, HEALTH_NOTE,
                    "reduced to fit --max-events: %s spans are written as %s events, the longest "
                    "%s as they were and the rest merged by path; the totals are kept, and --from "
                    "and --to show a part in full",
                    format_count(job->analysis->result->span_count).text,
                    format_count(survey->event_count).text,
                    format_count(survey->plan.kept.count).text);
}

void survey_release(struct survey *survey) {
    tracks_release(&survey->tracks);
    id_map_release(&survey->plan.kept);
}
