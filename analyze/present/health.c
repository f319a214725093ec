#include "analyze/present/health.h"

#include "analyze/present/output/terminal.h"
#include "analyze/support/estimate.h"

#define INCOMPLETE_NOTICE "Incomplete trace: events may be missing from these numbers."
#define SAMPLED_NOTICE                                                                             \
    "Sampled trace (one sample per %s): heap numbers are estimates; ± is a 95%% interval. "       \
    "A 0 means less than %s."

enum { MOST_WARNINGS_SHOWN = 12 };

static uint64_t zero_bound_bytes(const struct health *health) {
    return upper_bound(0, 0, health->sample_interval_bytes);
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
    if (health->incomplete || count || health->sample_interval_bytes)
        putchar('\n');
}

void print_health_to_stderr(const struct health *health) {
    if (health->incomplete)
        print_to_stderr(INCOMPLETE_NOTICE);
    for (size_t i = 0; i < health->warnings.count; i++)
        print_to_stderr("warning: %s", health->warnings.items[i].text);
    if (health->sample_interval_bytes)
        print_to_stderr(SAMPLED_NOTICE, format_bytes(health->sample_interval_bytes).text,
                        format_bytes(zero_bound_bytes(health)).text);
}

void json_health(struct json *json, const struct health *health) {
    json_uint(json, "schema_version", SCHEMA_VERSION);
    json_boolean(json, "complete", !health->incomplete);
    JSON_ARRAY(json, "warnings", health->warnings.count,
               json_string(json, NULL, health->warnings.items[i].text));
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
