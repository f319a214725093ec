#include "analyze/commands/stats/median_limits.h"

#include "analyze/commands/stats/stats_json.h"
#include "analyze/commands/stats/stats_text.h"
#include "analyze/present/output/terminal.h"
#include "analyze/support/estimate.h"

#include <math.h>
#include <string.h>

static bool parse_amount(struct median_limit *limit, const char *text) {
    text += strspn(text, " ");
    text += *text == '+';
    char *end;
    limit->amount = strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return false;
    limit->is_share = strcmp(end, "%") == 0;
    limit->amount /= limit->is_share ? 100 : 1;
    if (limit->is_share || limit->metric == NO_ID)
        return limit->is_share;
    enum metric_unit unit = metric_info(limit->metric)->unit;
    if (unit != UNIT_BYTES && unit != UNIT_NANOSECONDS)
        return !*end;
    uint64_t amount = 0;
    // "time=10" may mean seconds or percent.
    bool is_valid = unit == UNIT_BYTES
                        ? parse_size(text, &amount)
                        : (*end || limit->amount == 0) && parse_duration(text, &amount);
    limit->amount = (double)amount;
    return is_valid;
}

// Names may hold colons, so the metric is what follows the last, unless it says it is a counter.
static const char *split_subject(char *subject, char **path) {
    char *colon = strstr(subject, ":" COUNTER_PREFIX) ?: strrchr(subject, ':');
    if (!colon || strncmp(subject, COUNTER_PREFIX, strlen(COUNTER_PREFIX)) == 0)
        return subject;
    *colon = '\0';
    *path = xstrdup(subject);
    return colon + 1 + strspn(colon + 1, " ");
}

bool median_limit_parse(struct median_limit *limit, const char *text, struct catalog *catalog,
                        struct error *error) {
    *limit = (struct median_limit){.text = text, .metric = NO_ID};
    const char *equals = strrchr(text, '=');
    if (equals) {
        int length = (int)(equals - text);
        while (length && text[length - 1] == ' ')
            length--;
        char *subject = xasprintf("%.*s", length, text);
        limit->metric = metric_or_counter(catalog, split_subject(subject, &limit->path));
        free(subject);
    }
    return parse_amount(limit, equals ? equals + 1 : text) ||
           FAIL(error,
                "--max-growth: '%s' is not like 10%%, time=5ms, allocations=0 or 'a > b:bytes=2%%'",
                text);
}

void median_limit_release(struct median_limit *limit) {
    free(limit->path);
    free(limit->offenders.items);
}

static double worsening(const struct median_change *change) {
    double rise = change->new_median - change->old_median;
    return metric_is_better_high(change->metric) ? -rise : rise;
}

static bool is_over(const struct median_limit *limit, const struct median_change *change) {
    double allowed = limit->amount * (limit->is_share ? fabs(change->old_median) : 1);
    // Neither a percentage nor a saved median is exact in binary.
    return worsening(change) > allowed + 1e-12 * fabs(change->old_median);
}

// In a sampled trace each instance's value is an estimate, and most are 0 whatever the truth.
static bool may_be_over(const struct median_limit *limit, const struct selection *selection,
                        const struct median_change *change) {
    uint64_t interval_bytes = selection->analysis->result->totals.sample_interval_bytes;
    if (!interval_bytes || !metric_is_of_heap(change->metric))
        return false;
    struct median_change worst = *change;
    worst.new_median +=
        margin_above(widest_variance(change->new_median, interval_bytes), interval_bytes);
    return is_over(limit, &worst);
}

static int compare_offenders(const void *first, const void *second) {
    const struct median_change *a = *(const struct median_change *const *)first;
    const struct median_change *b = *(const struct median_change *const *)second;
    double a_share = fabs(change_share(a)), b_share = fabs(change_share(b));
    if (a_share != b_share)
        return a_share > b_share ? -1 : 1;
    return (a > b) - (a < b);
}

void median_limit_check(struct median_limit *limit, const struct selection *selection,
                        const struct comparison *comparison, bool ignores_noise) {
    bool *is_named = xcalloc(selection->path_count, sizeof *is_named);
    bool exists = !limit->path || selection_find(selection, limit->path, is_named);
    size_t checked_count = 0;
    for (size_t i = 0; i < comparison->changes.count; i++) {
        const struct median_change *change = &comparison->changes.items[i];
        if ((limit->path && !is_named[change->path]) ||
            (limit->metric != NO_ID && limit->metric != change->metric))
            continue;
        checked_count++;
        if (isnan(change->new_median))
            limit->why_unchecked = "a median of the baseline was not measured this time";
        else if (is_over(limit, change) && (change->stands_out || ignores_noise))
            ARRAY_PUSH(&limit->offenders, change);
        else if (may_be_over(limit, selection, change))
            limit->why_unchecked = "the samples of the heap leave a median open; record without "
                                   "SPANTRACE_SAMPLE, or limit other metrics";
        else
            limit->within_noise_count += is_over(limit, change);
    }
    if (!checked_count)
        limit->why_unchecked = exists ? "the baseline and the trace share no median that it covers"
                                      : "no span of the trace has that path";
    if (limit->offenders.count)
        qsort(limit->offenders.items, limit->offenders.count, sizeof *limit->offenders.items,
              compare_offenders);
    free(is_named);
}

bool median_limit_holds(const struct median_limit *limit, const struct selection *selection,
                        struct error *error) {
    size_t count = limit->offenders.count;
    if (!count)
        return !limit->why_unchecked || FAIL(error, "--max-growth '%s' could not be checked: %s",
                                             limit->text, limit->why_unchecked);
    const struct median_change *worst = limit->offenders.items[0];
    char *path = selection_path_text(selection, worst->path);
    char *word = metric_alias(selection->analysis->catalog, worst->metric);
    char *change = describe_change(worst);
    error_set(error,
              "--max-growth '%s' is exceeded by %zu median%s; the worst is %s of '%s', by %s",
              limit->text, count, plural(count), word, path, change);
    free(path);
    free(word);
    free(change);
    return false;
}

void print_median_limit(const struct median_limit *limit, const struct selection *selection) {
    struct error error;
    if (!median_limit_holds(limit, selection, &error))
        print_paragraph(STYLE_BAD, "%s.", error.message);
    else if (limit->within_noise_count)
        print_paragraph(STYLE_WARNING,
                        "--max-growth '%s' holds, with %zu median%s over it but within the noise.",
                        limit->text, limit->within_noise_count, plural(limit->within_noise_count));
    else
        print_paragraph(STYLE_GOOD, "--max-growth '%s' holds.", limit->text);
}

void json_median_limit(struct json *json, const struct median_limit *limit,
                       const struct selection *selection) {
    json_begin_object(json, NULL);
    json_string(json, "limit", limit->text);
    const char *outcome = limit->why_unchecked ? "unchecked" : "held";
    json_string(json, "outcome", limit->offenders.count ? "exceeded" : outcome);
    if (limit->why_unchecked)
        json_string(json, "reason", limit->why_unchecked);
    json_uint(json, "within_noise", limit->within_noise_count);
    json_begin_array(json, "offenders");
    for (size_t i = 0; i < limit->offenders.count; i++)
        json_median_change(json, selection, limit->offenders.items[i]);
    json_end_array(json);
    json_end_object(json);
}
