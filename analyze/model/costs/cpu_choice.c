#include "analyze/model/costs/cpu_choice.h"

bool fit_metric(const struct analysis *analysis, bool has_spans, enum tree_kind kind,
                const char *option, enum metric *metric, struct error *error) {
    const char *alias = metric_infos[*metric].alias;
    bool lacks_spans = kind == BY_STACK || (kind == BY_BOTH && !has_spans);
    if (*metric == METRIC_TIME && lacks_spans && has_cpu_samples(analysis))
        *metric = METRIC_CPU;
    if (*metric == METRIC_CPU && !has_cpu_samples(analysis))
        return FAIL(error,
                    "%s cpu needs CPU samples, and this trace has none; record with --cpu 1000",
                    option);
    if (kind != BY_STACK || !metric_infos[*metric].needs_spans)
        return true;
    const char *advice = *metric != METRIC_TIME ? ""
                         : has_spans            ? "; for time by function, record with --cpu 1000"
                                     : "; record with --cpu 1000 for time by function, or with "
                                       "--span FUNCTION to time its calls";
    return FAIL(error, "%s %s needs spans, and %s%s", option, alias,
                has_spans ? "--by stack has none" : "this trace has none", advice);
}
