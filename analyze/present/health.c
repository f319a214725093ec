#include "analyze/present/health.h"

#include "analyze/present/output/terminal.h"
#include "analyze/support/estimate.h"

#define INCOMPLETE_NOTICE "Incomplete trace: events may be missing from these numbers."
#define SAMPLED_NOTICE                                                                             \
    "Sampled trace (one sample per %s): heap numbers are estimates; ± is a 95%% interval. "       \
    "A 0 means less than %s."

#define DAY_NS (UINT64_C(86400) * 1000000000)

enum { MOST_WARNINGS_SHOWN = 12 };

static uint64_t zero_bound_bytes(const struct health *health) {
    return upper_bound(0, 0, health->sample_interval_bytes);
}

struct number_text format_moment(const struct trace *trace, uint64_t time_ns) {
    struct number_text moment = format_duration(time_ns);
    size_t length = strlen(moment.text);
    if (trace->end_ns / NS_PER_SECOND >= LONG_RUN_S)
        snprintf(moment.text + length, sizeof moment.text - length, " (%.8s)",
                 format_time_of_day(trace_date_at(trace, time_ns)).text);
    return moment;
}

char *describe_period(const struct period *period) {
    if (!is_partial(period))
        return NULL;
    static const char *const parts[LATE_CAUSE_COUNT] = {
        [NOT_LATE] = "This is a window of the trace:",
        [LATE_BY_CHOICE] = "This is a window of the trace:",
        [LATE_BY_TRIMMING] = "Only the newest events were kept:",
        [LATE_BY_ATTACHING] = "The program was attached to",
    };
    char *start = period->start_ns
                      ? xasprintf(" (%s into the run)", format_duration(period->start_ns).text)
                      : xstrdup("");
    bool is_within_day = period->end_ns - period->start_ns < DAY_NS;
    char *text = xasprintf(
        "%s from %s%s to %s.%s", parts[period->late_cause], format_date(period->start_date).text,
        start, (is_within_day ? format_time_of_day : format_date)(period->end_date).text,
        period->late_cause ? " Older blocks, and their frees, are in no number." : "");
    free(start);
    return text;
}

void print_health(const struct health *health) {
    size_t count = health->warnings.count;
    if (health->incomplete)
        print_paragraph(STYLE_BAD, INCOMPLETE_NOTICE);
    for (size_t i = 0; i < count && i < MOST_WARNINGS_SHOWN; i++)
        print_paragraph(STYLE_WARNING, "warning: %s", health->warnings.items[i].text);
    if (count > MOST_WARNINGS_SHOWN)
        print_paragraph(STYLE_WARNING, "warning: and %zu more, which --json lists",
                        count - MOST_WARNINGS_SHOWN);
    if (health->sample_interval_bytes)
        print_paragraph(STYLE_WARNING, SAMPLED_NOTICE,
                        format_bytes(health->sample_interval_bytes).text,
                        format_bytes(zero_bound_bytes(health)).text);
    char *period = describe_period(&health->period);
    if (period)
        print_paragraph(STYLE_PLAIN, "%s", period);
    if (health->incomplete || count || health->sample_interval_bytes || period)
        putchar('\n');
    free(period);
}

void print_health_to_stderr(const struct health *health) {
    if (health->incomplete)
        print_to_stderr(INCOMPLETE_NOTICE);
    for (size_t i = 0; i < health->warnings.count; i++)
        print_to_stderr("warning: %s", health->warnings.items[i].text);
    if (health->sample_interval_bytes)
        print_to_stderr(SAMPLED_NOTICE, format_bytes(health->sample_interval_bytes).text,
                        format_bytes(zero_bound_bytes(health)).text);
    char *period = describe_period(&health->period);
    if (period)
        print_to_stderr("%s", period);
    free(period);
}

void json_health(struct json *json, const struct health *health) {
    json_uint(json, "schema_version", SCHEMA_VERSION);
    json_boolean(json, "complete", !health->incomplete);
    JSON_ARRAY(json, "warnings", health->warnings.count,
               json_string(json, NULL, health->warnings.items[i].text));
    json_boolean(json, "starts_late", health->period.late_cause != NOT_LATE);
    if (is_partial(&health->period)) {
        json_begin_object(json, "period");
        json_uint(json, "start_ns", health->period.start_ns);
        json_uint(json, "end_ns", health->period.end_ns);
        json_uint(json, "start_unix_ns", health->period.start_date);
        json_uint(json, "end_unix_ns", health->period.end_date);
        json_end_object(json);
    }
    json_boolean(json, "estimated", health->sample_interval_bytes != 0);
    if (!health->sample_interval_bytes)
        return;
    json_uint(json, "sample_interval_bytes", health->sample_interval_bytes);
    json_uint(json, "zero_bound_bytes", zero_bound_bytes(health));
}

struct json *json_begin_view(const struct health *health) {
    struct json *json = json_open(stdout);
    json_begin_object(json, NULL);
    json_health(json, health);
    return json;
}

void json_end_view(struct json *json) {
    json_end_object(json);
    json_close(json);
}
