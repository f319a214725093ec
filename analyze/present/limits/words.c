#include "analyze/present/limits/words.h"

#include "analyze/present/span_path.h"
#include "analyze/support/text.h"

#include <math.h>

const char *const outcome_names[LIMIT_EXCEEDED + 1] = {"held", "unchecked", "exceeded"};

enum { PLACE_WIDTH = 120 };

// A machine that differed by less is not worth a word.
static const double notable_share = 0.02;

static const char *const doubt_reasons[] = {
    [NO_DOUBT] = "",
    [DOUBT_SAMPLED] =
        "the samples leave it open; record with a smaller SPANTRACE_SAMPLE, or without it",
    [DOUBT_CPU_SAMPLES] = "the CPU samples leave it open; record a longer run",
    [DOUBT_QUANTILE] = "the quantile is an estimate, and too near the limit",
    [DOUBT_SPREAD] = "the change is within the noise",
    [DOUBT_FEW_INSTANCES] = "so few instances leave it within the noise; run the span more often, "
                            "or allow an amount too, as in 20%+10ms",
    [DOUBT_STALLS] = "stalls of the machine may account for it; run again, or limit the median",
    [DOUBT_NO_WITNESSES] =
        "there are no other spans to tell a slower machine by; --drift 0 says that it was as fast",
    [DOUBT_BEYOND_DRIFT] =
        "most spans are slower, by more than --drift lets the machine account for",
    [DOUBT_SLOWER_MACHINE] =
        "most spans are slower alike, which may be the machine; --drift 0 says that it was as fast",
    [DOUBT_UNEVEN_MACHINE] = "the other spans changed too, and unequally, which may be the "
                             "machine; --drift 0 says that it was as fast",
    [DOUBT_FASTER_MACHINE] = "the other spans got faster and this one did not, so a faster machine "
                             "may hide a regression; --drift 0 says that it was as fast",
};

struct number_text format_amount(uint32_t metric, amount value) {
    static struct number_text (*const formats[])(uint64_t) = {[UNIT_COUNT] = format_count,
                                                              [UNIT_BYTES] = format_bytes,
                                                              [UNIT_NANOSECONDS] = format_duration};
    enum metric_unit unit = metric_info(metric)->unit;
    struct number_text number;
    if (unit == UNIT_RATIO)
        snprintf(number.text, sizeof number.text, "%.2Lf", value);
    else if (unit != UNIT_NANOSECONDS && fabsl(value) < 100 && value != roundl(value))
        snprintf(number.text, sizeof number.text, "%.3Lg%s", value, unit == UNIT_BYTES ? " B" : "");
    else
        snprintf(number.text, sizeof number.text, "%s%.30s", value < 0 ? "-" : "",
                 formats[unit]((uint64_t)fminl(roundl(fabsl(value)), UINT64_MAX)).text);
    return number;
}

static struct number_text format_growth(amount old_value, amount value) {
    struct number_text share = {""};
    if (old_value != 0 && value != old_value)
        snprintf(share.text, sizeof share.text, " (%+.1Lf%%)",
                 100 * (value - old_value) / fabsl(old_value));
    return share;
}

char *describe_change(uint32_t metric, amount old_value, amount value) {
    return xasprintf("%s%s%s", value > old_value ? "+" : "",
                     format_amount(metric, value - old_value).text,
                     format_growth(old_value, value).text);
}

char *describe_quantity(const struct catalog *catalog, const struct quantity *quantity) {
    const char *name = quantity_metric_name(catalog, quantity->metric);
    bool is_plain =
        quantity->statistic == TOTAL &&
        (quantity->is_self || quantity->metric == RUN_COUNT ||
         quantity->metric == METRIC_PEAK_BYTES || quantity->metric == METRIC_LIVE_BYTES);
    return xasprintf("%s%s%s%s", is_plain ? "" : statistic_names[quantity->statistic],
                     is_plain ? "" : " ", quantity->is_self ? "self " : "", name);
}

char *describe_subject(const struct run_pair *pair, const struct limit *limit) {
    char *quantity = describe_quantity(pair->analysis->catalog, &limit->quantity);
    const char *each = run_pair_is_by_stack(pair) ? "each function" : "each span";
    char *text =
        limit->scope == NAMED_PATH
            ? xasprintf("the %s of '%s'", quantity, limit->path)
            : xasprintf("the %s of %s", quantity, limit->scope == EACH_PATH ? each : "the trace");
    free(quantity);
    return text;
}

// Takes the name.
static char *shorten(char *name) {
    char *escaped = text_escape(name), *shortened = text_shorten_name(escaped, PLACE_WIDTH);
    free(escaped);
    free(name);
    return shortened;
}

char *describe_place(const struct run_pair *pair, const struct observation *seen) {
    if (seen->function)
        return shorten(xstrdup(seen->function));
    return seen->path == ROOT_PATH ? NULL
                                   : shorten(format_span_path(pair->analysis->catalog, seen->path));
}

char *describe_old_path(const struct snapshot *old, uint32_t node) {
    return shorten(format_path(old, snapshot_step, node));
}

const char *assessment_reason(const struct assessment *assessment) {
    return assessment->seen.obstacle ?: doubt_reasons[assessment->seen.doubt];
}

// "2 ms → 4 ms, or 3 ms on the old run's machine (+50.0%)"
static char *describe_values(const struct limit *limit, const struct observation *seen) {
    uint32_t metric = seen->quantity.metric;
    if (!limit->is_growth)
        return xstrdup(format_amount(metric, seen->value).text);
    bool is_adjusted = fabsl(seen->adjusted - seen->value) > notable_share * fabsl(seen->value);
    return xasprintf("%s → %s%s%s%s%s",
                     seen->is_new ? "new" : format_amount(metric, seen->old_value).text,
                     format_amount(metric, seen->value).text, is_adjusted ? ", or " : "",
                     is_adjusted ? format_amount(metric, seen->adjusted).text : "",
                     is_adjusted ? " without the machine's part" : "",
                     format_growth(seen->old_value, seen->adjusted).text);
}

// The excess is spelt out, as the value and the limit may round to the same text.
char *describe_assessment(const struct limit *limit, const struct assessment *assessment) {
    const struct observation *seen = &assessment->seen;
    uint32_t metric = seen->quantity.metric;
    struct number_text allowed = format_amount(metric, assessment->allowed);
    if (seen->obstacle)
        return xstrdup(seen->obstacle);
    if (assessment->outcome == LIMIT_UNCHECKED &&
        (seen->doubt == DOUBT_SAMPLED || seen->doubt == DOUBT_CPU_SAMPLES))
        return xasprintf("between %s and %s, where %s is allowed: %s",
                         format_amount(metric, floorl(fmaxl(assessment->least, 0))).text,
                         format_amount(metric, ceill(assessment->most)).text, allowed.text,
                         assessment_reason(assessment));
    char *values = describe_values(limit, seen), *text;
    amount distance = seen->adjusted - assessment->allowed;
    if (assessment->outcome == LIMIT_UNCHECKED)
        text = xasprintf("%s, where %s is allowed: %s", values, allowed.text,
                         assessment_reason(assessment));
    else if (assessment->outcome == LIMIT_HELD &&
             fabsl(distance) <= 1e-12L * fabsl(assessment->allowed))
        text = xasprintf("%s, which is the limit", values);
    else
        text = xasprintf("%s, which is %s %s", values,
                         format_amount(metric, metric_info(metric)->unit == UNIT_NANOSECONDS
                                                   ? ceill(fabsl(distance))
                                                   : fabsl(distance))
                             .text,
                         distance > 0 ? "over" : "under");
    free(values);
    return text;
}

char *describe_machine(const struct run_pair *pair) {
    const struct machine *machine = run_pair_machine(pair, METRIC_TIME);
    if (!machine || pair->ignores_noise)
        return NULL;
    bool has_speed = fabs(machine->speed - 1) > notable_share;
    bool has_stalls = fabs(machine->stalls - 1) > 2 * notable_share;
    if (machine_is_beyond_drift(machine))
        return xasprintf("Most spans took %.0f%% longer, which is more than --drift %.0f lets the "
                         "machine account for.",
                         100 * (machine->common - 1), 100 * machine->drift);
    if (!has_speed && !has_stalls)
        return NULL;
    return xasprintf(
        "Most spans took %.2f times as long%s. That is taken as the machine's part, and left out; "
        "--drift 0 compares times as they were measured.",
        machine->speed * machine->stalls, has_stalls ? ", with stalls" : "");
}
