#include "analyze/present/limits/verdicts.h"

#include "analyze/present/limits/words.h"
#include "analyze/present/output/terminal.h"
#include "analyze/present/span_path.h"

#include <math.h>

// Every offender has its whole path, which in a very deep graph would make JSON without end.
enum { MAX_LISTED_NAMES = 2000000 };

static size_t compared_count(const struct verdict *verdict) {
    return verdict->counts[LIMIT_HELD] + verdict->counts[LIMIT_UNCHECKED] +
           verdict->counts[LIMIT_EXCEEDED];
}

static bool has_one_subject(const struct verdict *verdict) {
    return verdict->limit.scope != EACH_PATH && compared_count(verdict) <= 1;
}

static void print_finding(const struct run_pair *pair, const struct verdict *verdict,
                          const struct finding *finding) {
    char *place = describe_place(pair, &finding->seen);
    char *description = describe_finding(&verdict->limit, finding);
    bool names_metric = verdict->limit.quantity.metric == EVERY_METRIC;
    print_paragraph(
        finding->outcome == LIMIT_HELD ? STYLE_DIM : STYLE_PLAIN, "  %s%s%s%s: %s",
        finding->outcome == LIMIT_HELD ? "the closest is " : "", place, names_metric ? ", " : "",
        names_metric ? quantity_metric_name(pair->analysis->catalog, finding->seen.quantity.metric)
                     : "",
        description);
    free(place);
    free(description);
}

static char *describe_counts(const struct verdict *verdict) {
    size_t over = verdict->counts[LIMIT_EXCEEDED], open = verdict->counts[LIMIT_UNCHECKED];
    struct number_text all = format_count(compared_count(verdict));
    if (over && open)
        return xasprintf("%s of %s over, and %s without an answer", format_count(over).text,
                         all.text, format_count(open).text);
    if (over || open)
        return xasprintf("%s of %s %s", format_count(over + open).text, all.text,
                         over ? "over" : "without an answer");
    return xasprintf("none of %s over", all.text);
}

char *describe_mean_over(const struct run_pair *pair, const struct verdict *verdict) {
    const struct observation *seen = &verdict->mean_over;
    const char *name = quantity_metric_name(pair->analysis->catalog, seen->quantity.metric);
    char *place = describe_place(pair, seen);
    char *change = describe_change(seen->quantity.metric, seen->old_value, seen->adjusted);
    char *text =
        xasprintf("the mean %s of '%s' changed by %s: '*:%s' or 'mean.%s' would limit that", name,
                  place ?: verdict->limit.path, change, name, name);
    free(place);
    free(change);
    return text;
}

void print_verdict(const struct run_pair *pair, const struct verdict *verdict, uint64_t top) {
    char *subject = describe_subject(pair, &verdict->limit);
    char *result = verdict->obstacle ? xstrdup(verdict->obstacle)
                   : has_one_subject(verdict)
                       ? describe_finding(&verdict->limit, verdict->findings.items)
                       : describe_counts(verdict);
    print_paragraph(verdict->outcome == LIMIT_HELD ? STYLE_GOOD : STYLE_BAD, "%-9s  %s, %s: %s",
                    outcome_names[verdict->outcome], verdict->limit.text, subject, result);
    free(subject);
    free(result);
    size_t count = verdict->obstacle || has_one_subject(verdict) ? 0 : verdict->findings.count;
    for (size_t i = 0; i < count && i < top; i++)
        print_finding(pair, verdict, &verdict->findings.items[i]);
    if (count > top)
        print_paragraph(STYLE_DIM, "  … and %s more; see --all.", format_count(count - top).text);
    if (verdict->has_mean_over) {
        char *note = describe_mean_over(pair, verdict);
        print_paragraph(STYLE_WARNING, "  but %s", note);
        free(note);
    }
}

char *describe_failure(const struct run_pair *pair, const struct verdict *verdict) {
    if (verdict->obstacle)
        return xasprintf("could not be checked: %s", verdict->obstacle);
    const struct finding *worst = verdict->findings.items;
    const struct observation *seen = &worst->seen;
    bool is_exceeded = verdict->outcome == LIMIT_EXCEEDED;
    bool says_change =
        is_exceeded && verdict->limit.is_growth && (pair->selection || !has_one_subject(verdict));
    char *result = says_change
                       ? describe_change(seen->quantity.metric, seen->old_value, seen->adjusted)
                       : describe_finding(&verdict->limit, worst);
    char *place = describe_place(pair, seen), *text;
    size_t count = verdict->counts[verdict->outcome];
    const char *statistic = statistic_names[seen->quantity.statistic];
    if (has_one_subject(verdict) && !says_change)
        text = xasprintf("%s: %s", is_exceeded ? "was exceeded" : "could not be checked", result);
    else
        text =
            xasprintf("%s %zu %s%s%s; the worst is %s of '%s'%s %s",
                      is_exceeded ? "was exceeded by" : "could not be checked for", count,
                      statistic, seen->quantity.statistic > MEDIAN ? " value" : "", plural(count),
                      quantity_metric_name(pair->analysis->catalog, seen->quantity.metric),
                      place ?: verdict->limit.path, says_change ? ", by" : ":", result);
    free(place);
    free(result);
    return text;
}

static void write_amount(struct json *json, const char *key, amount value) {
    if (value >= 0 && value < 0x1p64L && value == floorl(value))
        json_uint(json, key, (uint64_t)value);
    else
        json_double(json, key, (double)value);
}

static void write_metric(struct json *json, const struct run_pair *pair, uint32_t metric) {
    char *key = metric == EVERY_METRIC ? NULL
                : metric == RUN_COUNT  ? xstrdup("count")
                                       : metric_key(pair->analysis->catalog, metric);
    json_string(json, "metric", key);
    free(key);
}

static void write_values(struct json *json, const struct limit *limit,
                         const struct finding *finding) {
    const struct observation *seen = &finding->seen;
    if (seen->obstacle)
        return;
    if (finding->most > finding->least) {
        write_amount(json, "lower_bound",
                     seen->adjusted >= 0 ? fmaxl(finding->least, 0) : finding->least);
        write_amount(json, "upper_bound", finding->most);
    }
    if (limit->is_growth)
        write_amount(json, "old_value", seen->old_value);
    write_amount(json, "value", seen->value);
    if (seen->adjusted != seen->value)
        write_amount(json, "adjusted_value", roundl(seen->adjusted));
    write_amount(json, "allowed", finding->allowed);
}

static void write_offender(struct json *json, const struct run_pair *pair,
                           const struct limit *limit, const struct finding *finding) {
    const struct observation *seen = &finding->seen;
    json_begin_object(json, NULL);
    if (seen->function)
        json_string(json, "function", seen->function);
    else
        json_span_path(json, "path", pair->analysis->catalog, seen->path);
    write_metric(json, pair, seen->quantity.metric);
    json_string(json, "outcome", outcome_names[finding->outcome]);
    if (finding->outcome == LIMIT_UNCHECKED)
        json_string(json, "reason", finding_reason(finding));
    write_values(json, limit, finding);
    if (limit->is_growth && seen->quantity.statistic == MEDIAN && !seen->obstacle)
        json_median_change(json, (double)seen->old_value, (double)seen->value,
                           seen->stands_out || finding->outcome == LIMIT_EXCEEDED);
    json_end_object(json);
}

void json_median_change(struct json *json, double old_median, double median, bool stands_out) {
    double change = median - old_median;
    json_double(json, "baseline_median", old_median);
    json_double(json, "median", median);
    json_double(json, "change", change);
    json_double(json, "change_share", change == 0 ? 0 : change / fabs(old_median));
    json_boolean(json, "stands_out", stands_out);
}

void json_verdict(struct json *json, const struct run_pair *pair, const struct verdict *verdict) {
    const struct limit *limit = &verdict->limit;
    char *subject = describe_subject(pair, limit);
    json_string(json, "limit", limit->text);
    json_string(json, "path", limit->path);
    write_metric(json, pair, limit->quantity.metric);
    json_string(json, "statistic", statistic_names[limit->quantity.statistic]);
    json_string(json, "subject", subject);
    free(subject);
    json_string(json, "outcome", outcome_names[verdict->outcome]);
    if (verdict->outcome == LIMIT_UNCHECKED)
        json_string(json, "reason", verdict->obstacle ?: finding_reason(verdict->findings.items));
    if (!verdict->obstacle)
        write_values(json, limit, verdict->findings.items);
    json_uint(json, "compared", compared_count(verdict));
    size_t within_noise = 0, path_names = 0;
    json_begin_array(json, "offenders");
    for (size_t i = 0; i < verdict->findings.count; i++) {
        const struct finding *finding = &verdict->findings.items[i];
        within_noise += finding->outcome == LIMIT_UNCHECKED && !finding->seen.obstacle;
        path_names += pair->analysis->catalog->paths.items[finding->seen.path].depth;
        if (finding->outcome != LIMIT_HELD && path_names <= MAX_LISTED_NAMES)
            write_offender(json, pair, limit, finding);
    }
    json_end_array(json);
    json_uint(json, "within_noise", within_noise);
}

void json_machine(struct json *json, const struct run_pair *pair) {
    const struct machine *machine = run_pair_machine(pair, METRIC_TIME);
    if (!machine || !machine_is_known(machine)) {
        json_null(json, "machine");
        return;
    }
    json_begin_object(json, "machine");
    json_uint(json, "witnesses", machine->witness_count);
    json_double(json, "common_factor", machine->common);
    json_double(json, "speed_factor", machine->speed);
    json_double(json, "stall_factor", machine->stalls);
    json_end_object(json);
}
