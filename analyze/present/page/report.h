// The data of the page: the processes, a scope for all of them and for each of the largest, and the
// threads. Every part has a budget, so its size does not follow the trace's.
#ifndef ANALYZE_PRESENT_PAGE_REPORT_H
#define ANALYZE_PRESENT_PAGE_REPORT_H

#include "analyze/model/relay.h"
#include "analyze/present/page/lanes.h"
#include "analyze/present/page/scope.h"

enum report_use {
    IN_FILE,       // it has all that the page can ever show
    SERVED,        // the page asks for more when it needs it
    SERVED_IN_PART // such an answer, about a window, a process or a pool
};

typedef ARRAY(struct scope *) scope_list;

// Set the first four; the rest starts as zero.
struct report {
    enum report_use use;
    struct report_input *input;
    struct report_input *baseline; // or NULL
    size_t process_limit;          // at most so many processes get a scope of their own

    struct scope *whole;
    struct span_index spans; // these two if it is SERVED
    struct relay *relay;

    model_list models; // the rest is private
    struct scope before;
    struct window_table slices;
    struct span_events lanes;
    struct task_lives tasks;
    scope_list scopes; // of single processes
    scope_list menu;   // those of them that are written
    struct page_labels labels;
};

// As analysis_begin and analysis_finish.
void report_begin(struct report *report);
bool report_finish(struct report *report, struct error *error);
// Writes into an open object. For a file it may replay the trace again.
bool json_report(struct json *json, struct report *report, struct error *error);
// Only for a file: a server's ends with its process.
void report_release(struct report *report);

#endif
