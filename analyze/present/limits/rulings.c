#include "analyze/present/limits/rulings.h"

#include "analyze/present/limits/words.h"
#include "analyze/present/output/terminal.h"
#include "analyze/present/span_path.h"

#include <math.h>

// Every offender has its whole path, which in a very deep graph would make JSON without end.
enum { MAX_LISTED_NAMES = 2000000 };

static size_t compared_count(const struct ruling *ruling) {
    return ruling->counts[LIMIT_HELD] + ruling->counts[LIMIT_UNCHECKED] +
           ruling->counts[LIMIT_EXCEEDED];
}

static bool has_one_subject(const struct ruling *ruling) {
    return ruling->limit.scope != EACH_PATH && compared_count(ruling) <= 1;
}

static void print_assessment(const struct run_pair *pair, const struct ruling *ruling,
                             const struct assessment *assessment) {
    char *place = describe_place(pair, &assessment->seen);
    char *description = describe_assessment(&ruling->limit, assessment);
    bool names_metric = ruling->limit.quantity.metric == EVERY_METRIC;
    print_paragraph(assessment->outcome == LIMIT_HELD ? STYLE_DIM : STYLE_PLAIN, "  %s%s%s%s: %s",
                    assessment->outcome == LIMIT_HELD ? "the closest is " : "", place,
                    names_metric ? ", " : "",
                    names_metric ? quantity_metric_name(pair->analysis->catalog,
                                                        assessment->seen.quantity.metric)
                                 : "",
                    description);
    free(place);
    free(description);
}

static char *describe_counts(const struct ruling *ruling) {
    size_t over = ruling->counts[LIMIT_EXCEEDED], open = ruling->counts[LIMIT_UNCHECKED];
    struct number_text all = format_count(compared_count(ruling));
    if (over && open)
        return xasprintf("%s of %s over, and %s without an answer", format_count(over).text,
                         all.text, format_count(open).text);
    if (over || open)
        return xasprintf("%s of %s %s", format_count(over + open).text, all.text,
                         over ? "over" : "without an answer");
    return xasprintf("none of %s over", all.text);
}

char *describe_mean_over(const struct run_pair *pair, const struct ruling *ruling) {
    const struct observation *seen = &ruling->mean_over;
    const char *name = quantity_metric_name(pair->analysis->catalog, seen->quantity.metric);
    char *place = describe_place(pair, seen);
    char *change = describe_change(seen->quantity.metric, seen->old_value, seen->adjusted);
    char *text =
        xasprintf("the mean %s of '%s' changed by %s: '*:%s' or 'mean.%s' would limit that", name,
                  place ?: ruling->limit.path, change, name, name);
    free(place);
    free(change);
    return text;
}

void print_ruling(const struct run_pair *pair, const struct ruling *ruling, uint64_t top) {
    char *subject = describe_subject(pair, &ruling->limit);
    char *result = ruling->obstacle ? xstrdup(ruling->obstacle)
                   : has_one_subject(ruling)
                       ? describe_assessment(&ruling->limit, ruling->assessments.items)
                       : describe_counts(ruling);
    print_paragraph(ruling->outcome == LIMIT_HELD ? STYLE_GOOD : STYLE_BAD, "%-9s  %s, %s: %s",
                    outcome_names[ruling->outcome], ruling->limit.text, subject, result);
    free(subject);
    free(result);
    size_t count = ruling->obstacle || has_one_subject(ruling) ? 0 : ruling->assessments.count;
    for (size_t i = 0; i < count && i < top; i++)
        print_assessment(pair, ruling, &ruling->assessments.items[i]);
    if (count > top)
        print_paragraph(STYLE_DIM, "  … and %s more; see --all.", format_count(count - top).text);
    if (ruling->has_mean_over) {
        char *note = describe_mean_over(pair, ruling);
        print_paragraph(STYLE_WARNING, "  but %s", note);
        free(note);
    }
}

char *describe_failure(const struct run_pair *pair, const struct ruling *ruling) {
    if (ruling->obstacle)
        return xasprintf("could not be checked: %s", ruling->obstacle);
    const struct assessment *worst = ruling->assessments.items;
    const struct observation *seen = &worst->seen;
    bool is_exceeded = ruling->outcome == LIMIT_EXCEEDED;
    bool says_change =
        is_exceeded && ruling->limit.is_growth && (pair->selection || !has_one_subject(ruling));
    char *result = says_change
                       ? describe_change(seen->quantity.metric, seen->old_value, seen->adjusted)
                       : describe_assessment(&ruling->limit, worst);
    char *place = describe_place(pair, seen), *text;
    size_t count = ruling->counts[ruling->outcome];
    const char *statistic = statistic_names[seen->quantity.statistic];
    if (has_one_subject(ruling) && !says_change)
        text = xasprintf("%s: %s", is_exceeded ? "was exceeded" : "could not be checked", result);
    else
        text =
            xasprintf("%s %zu %s%s%s; the worst is %s of '%s'%s %s",
                      is_exceeded ? "was exceeded by" : "could not be checked for", count,
                      statistic, seen->quantity.statistic > MEDIAN ? " value" : "", plural(count),
                      quantity_metric_name(pair->analysis->catalog, seen->quantity.metric),
                      place ?: ruling->limit.path, says_change ? ", by" : ":", result);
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
                         const struct assessment *assessment) {
    const struct observation *seen = &assessment->seen;
    if (seen->obstacle)
        return;
    if (assessment->most > assessment->least) {
        write_amount(json, "lower_bound",
                     seen->adjusted >= 0 ? fmaxl(assessment->least, 0) : assessment->least);
        write_amount(json, "upper_bound", assessment->most);
    }
    if (limit->is_growth)
        write_amount(json, "old_value", seen->old_value);
    write_amount(json, "value", seen->value);
    if (seen->adjusted != seen->value)
        write_amount(json, "adjusted_value", roundl(seen->adjusted));
    write_amount(json, "allowed", assessment->allowed);
}

static void write_offender(struct json *json, const struct run_pair *pair,
                           const struct limit *limit, const struct assessment *assessment) {
    const struct observation *seen = &assessment->seen;
    json_begin_object(json, NULL);
    if (seen->function)
        json_string(json, "function", seen->function);
    else
        json_span_path(json, "path", pair->analysis->catalog, seen->path);
    write_metric(json, pair, seen->quantity.metric);
    json_string(json, "outcome", outcome_names[assessment->outcome]);
    if (assessment->outcome == LIMIT_UNCHECKED)
        json_string(json, "reason", assessment_reason(assessment));
    write_values(json, limit, assessment);
    if (limit->is_growth && seen->quantity.statistic == MEDIAN && !seen->obstacle)
        json_median_change(json, (double)seen->old_value, (double)seen->value,
                           seen->stands_out || assessment->outcome == LIMIT_EXCEEDED);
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

void json_ruling(struct json *json, const struct run_pair *pair, const struct ruling *ruling) {
    const struct limit *limit = &ruling->limit;
    char *subject = describe_subject(pair, limit);
    json_string(json, "limit", limit->text);
    json_string(json, "path", limit->path);
    write_metric(json, pair, limit->quantity.metric);
    json_string(json, "statistic", statistic_names[limit->quantity.statistic]);
    json_string(json, "subject", subject);
    free(subject);
    json_string(json, "outcome", outcome_names[ruling->outcome]);
    if (ruling->outcome == LIMIT_UNCHECKED)
        json_string(json, "reason",
                    ruling->obstacle ?: assessment_reason(ruling->assessments.items));
    if (!ruling->obstacle)
        write_values(json, limit, ruling->assessments.items);
    json_uint(json, "compared", compared_count(ruling));
    size_t within_noise = 0, path_names = 0;
    json_begin_array(json, "offenders");
    for (size_t i = 0; i < ruling->assessments.count; i++) {
        const struct assessment *assessment = &ruling->assessments.items[i];
        within_noise += assessment->outcome == LIMIT_UNCHECKED && !assessment->seen.obstacle;
        path_names += pair->analysis->catalog->paths.items[assessment->seen.path].depth;
        if (assessment->outcome != LIMIT_HELD && path_names <= MAX_LISTED_NAMES)
            write_offender(json, pair, limit, assessment);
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
