// The sites that keep nearly empty pages in use, as in the fragmentation view.
#include "analyze/model/fragmentation/fragmentation.h"
#include "analyze/present/page/scope.h"

enum { LISTED_SITES = 10 };

static void write_pinning(struct json *json, const struct pinning *pinning) {
    json_uint(json, "pinned_bytes", pinning->pinned_bytes);
    json_uint(json, "live_bytes", pinning->live_bytes);
    json_uint(json, "live_blocks", pinning->live_blocks);
}

static void write_site(struct json *json, const struct pinning_site *site) {
    const struct source_frame *source = &site->site.source;
    json_begin_object(json, NULL);
    json_page_source(json, "site", site->site.is_own ? source->function->short_name : RUNTIME_SITE,
                     source->file, source->line);
    write_pinning(json, &site->sum);
    json_end_object(json);
}

void json_fragmentation(struct json *json, const struct report_input *input) {
    struct fragmentation found = {0};
    struct error cause;
    if (check_sees_all_blocks(input->analysis, &cause) &&
        find_fragmentation(&found, input->analysis, input->blame, false, &cause)) {
        json_begin_object(json, "fragmentation");
        json_uint(json, "pid", input->analysis->trace->processes.items[found.moment.process].pid);
        json_uint(json, "time_ns", found.moment.at.time_ns);
        json_uint(json, "resident_data_bytes", found.moment.data_bytes);
        write_pinning(json, &found.whole);
        JSON_ARRAY(json, "sites",
                   found.sites.count < LISTED_SITES ? found.sites.count : LISTED_SITES,
                   write_site(json, &found.sites.items[i]));
        JSON_ARRAY(json, "remedies", found.remedy_count,
                   json_string(json, NULL, found.remedies[i]));
        json_end_object(json);
    } else {
        json_page_text(json, "no_fragmentation", cause.message);
    }
    fragmentation_release(&found);
}
