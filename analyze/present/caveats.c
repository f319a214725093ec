#include "analyze/present/caveats.h"

#include "analyze/present/output/progress.h"
#include "analyze/present/output/terminal.h"
#include "analyze/support/estimate.h"
#include "analyze/support/text.h"
#include "analyze/support/units.h"

#include <string.h>

#define INCOMPLETE_NOTICE "Incomplete trace: events may be missing from these numbers."
#define SAMPLED_NOTICE                                                                             \
    "Sampled trace (one sample per %s): heap numbers are estimates; ± is a 95%% interval. "       \
    "A 0 means less than %s."

enum { MOST_WARNINGS_SHOWN = 12 };

void caveats_add(struct caveats *caveats, const char *warning) {
    for (size_t i = 0; i < caveats->warnings.count; i++)
        if (strcmp(caveats->warnings.items[i], warning) == 0)
            return;
    ARRAY_PUSH(&caveats->warnings, xstrdup(warning));
}

void caveats_release(struct caveats *caveats) {
    for (size_t i = 0; i < caveats->warnings.count; i++)
        free(caveats->warnings.items[i]);
    free(caveats->warnings.items);
    *caveats = (struct caveats){0};
}

static uint64_t zero_bound_bytes(const struct caveats *caveats) {
    return upper_bound(0, 0, caveats->sample_interval_bytes);
}

void print_caveats(const struct caveats *caveats) {
    size_t count = caveats->warnings.count;
    if (caveats->incomplete)
        print_paragraph(STYLE_BAD, INCOMPLETE_NOTICE);
    for (size_t i = 0; i < count && i < MOST_WARNINGS_SHOWN; i++)
        print_paragraph(STYLE_WARNING, "warning: %s", caveats->warnings.items[i]);
    if (count > MOST_WARNINGS_SHOWN)
        print_paragraph(STYLE_WARNING, "warning: and %zu more, which --json lists",
                        count - MOST_WARNINGS_SHOWN);
    if (caveats->sample_interval_bytes)
        print_paragraph(STYLE_WARNING, SAMPLED_NOTICE,
                        format_bytes(caveats->sample_interval_bytes).text,
                        format_bytes(zero_bound_bytes(caveats)).text);
    if (caveats->incomplete || count || caveats->sample_interval_bytes)
        putchar('\n');
}

void print_caveats_to_stderr(const struct caveats *caveats) {
    progress_end();
    if (caveats->incomplete)
        fputs(INCOMPLETE_NOTICE "\n", stderr);
    for (size_t i = 0; i < caveats->warnings.count; i++) {
        char *warning = text_escape(caveats->warnings.items[i]);
        fprintf(stderr, "warning: %s\n", warning);
        free(warning);
    }
    if (caveats->sample_interval_bytes)
        fprintf(stderr, SAMPLED_NOTICE "\n", format_bytes(caveats->sample_interval_bytes).text,
                format_bytes(zero_bound_bytes(caveats)).text);
}

void json_caveats(struct json *json, const struct caveats *caveats) {
    json_uint(json, "schema_version", SCHEMA_VERSION);
    json_boolean(json, "complete", !caveats->incomplete);
    json_begin_array(json, "warnings");
    for (size_t i = 0; i < caveats->warnings.count; i++)
        json_string(json, NULL, caveats->warnings.items[i]);
    json_end_array(json);
    json_boolean(json, "estimated", caveats->sample_interval_bytes != 0);
    if (!caveats->sample_interval_bytes)
        return;
    json_uint(json, "sample_interval_bytes", caveats->sample_interval_bytes);
    json_uint(json, "zero_bound_bytes", zero_bound_bytes(caveats));
}

struct json *json_begin_view(const struct caveats *caveats) {
    struct json *json = json_open(stdout);
    json_begin_object(json, NULL);
    json_caveats(json, caveats);
    return json;
}

void json_end_view(struct json *json) {
    json_end_object(json);
    json_close(json);
}
