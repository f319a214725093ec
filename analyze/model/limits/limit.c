#include "analyze/model/limits/limit.h"

#include "analyze/support/estimate.h"
#include "analyze/support/units.h"

#include <ctype.h>
#include <string.h>

#define PER_RUN "/run"

static char *trim(char *text) {
    text += strspn(text, " ");
    for (size_t length = strlen(text); length && text[length - 1] == ' '; length--)
        text[length - 1] = '\0';
    return text;
}

static bool take_suffix(char *text, const char *suffix) {
    size_t length = strlen(text), suffix_length = strlen(suffix);
    if (length < suffix_length || strcmp(text + length - suffix_length, suffix) != 0)
        return false;
    text[length - suffix_length] = '\0';
    return true;
}

static bool parse_decimal(const char *text, amount *value) {
    char *end;
    *value = strtold(text, &end);
    return isdigit((unsigned char)*text) && !*end && !text[strspn(text, "0123456789.")];
}

static bool parse_bound(struct limit *limit, char *text, struct error *error) {
    limit->is_percentage = take_suffix(text, "%");
    if (limit->is_percentage && !limit->is_growth)
        return FAIL(error, "only a growth, in 'diff', can be a percentage");
    enum metric_unit unit = limit->key.by_count ? UNIT_COUNT : metric_infos[limit->key.metric].unit;
    if (limit->is_percentage || unit == UNIT_COUNT)
        return parse_decimal(text, &limit->bound) || FAIL(error, "'%s' is not a number", text);
    uint64_t bound = 0;
    if (unit == UNIT_BYTES && !parse_size(text, &bound))
        return FAIL(error, "'%s' is not a size such as 512K", text);
    if (unit == UNIT_NANOSECONDS && !parse_duration(text, &bound))
        return FAIL(error, "'%s' is not a time such as 250ms", text);
    limit->bound = bound;
    return true;
}

// From the right, as a path may hold ':' and '='.
static bool parse_parts(struct limit *limit, char *text, enum tree_kind kind, struct error *error) {
    char *equals = strrchr(text, '=');
    if (!equals)
        return FAIL(error, "write it as [PATH:]METRIC=VALUE");
    *equals = '\0';
    char *colon = strrchr(text, ':');
    if (colon) {
        *colon = '\0';
        limit->path = xstrdup(trim(text));
    }
    char *metric = trim(colon ? colon + 1 : text);
    limit->is_per_run = take_suffix(metric, PER_RUN);
    if (!sort_key_parse(metric, &limit->key, error))
        return FAIL(error, "the metric is one of count, " METRIC_ALIASES "; not '%s'", metric);
    if (limit->path && !*limit->path)
        return FAIL(error, "the path before ':' is empty");
    if ((limit->is_per_run || limit->key.by_count) && (!limit->path || kind == BY_STACK))
        return FAIL(error, "%s needs the path of a span", limit->is_per_run ? PER_RUN : "count");
    if (kind == BY_STACK && metric_infos[limit->key.metric].needs_spans)
        return FAIL(error, "%s needs spans, and --by stack has none", metric);
    return parse_bound(limit, trim(equals + 1), error);
}

bool limit_parse(struct limit *limit, const char *text, bool is_growth, enum tree_kind kind,
                 struct error *error) {
    *limit = (struct limit){.text = xstrdup(text), .is_growth = is_growth};
    char *parts = xstrdup(text);
    struct error cause;
    bool is_valid = parse_parts(limit, parts, kind, &cause);
    free(parts);
    return is_valid || FAIL(error, "bad limit '%s': %s", text, cause.message);
}

void limit_release(struct limit *limit) {
    free(limit->text);
    free(limit->path);
}

struct measurement {
    amount value;
    amount margin_below;
    amount margin_above;
    bool is_saturated;
};

// 0 if the limit's metric is exact. A function's count is that of its allocations.
static uint64_t sample_interval(const struct limit *limit, const struct cost_tree *tree) {
    bool is_of_heap =
        limit->key.by_count ? tree->kind == BY_STACK : limit->key.metric >= METRIC_ALLOCATIONS;
    return is_of_heap ? tree->labels->analysis->result->totals.sample_interval_bytes : 0;
}

// NULL, or what keeps the value from being known; it is then 0.
static const char *measure(const struct limit *limit, const struct cost_tree *tree,
                           struct measurement *measured) {
    struct focus focus;
    struct error unused;
    bool exists = focus_find(tree, limit->path, &focus, &unused);
    enum metric metric = limit->key.by_count ? METRIC_ALLOCATIONS : limit->key.metric;
    uint64_t sum = 0, runs = 0, interval_bytes = sample_interval(limit, tree);
    double variance = 0;
    for (size_t i = 0; i < focus.roots.count; i++) {
        uint32_t node = focus.roots.items[i];
        uint64_t count = tree->nodes.items[node].count;
        const struct costs *self = node_self(tree, node), *total = node_total(tree, node);
        add_saturating(&sum, sort_weight(&limit->key, count, self, total));
        variance += interval_bytes ? (limit->key.by_self ? self : total)->variance[metric] : 0;
        runs += count;
    }
    focus_release(&focus);
    if (metric == METRIC_NET_BYTES)
        variance = widest_variance((double)sum, interval_bytes);
    amount divisor = !limit->is_per_run ? 1 : runs ? (amount)runs : INFINITY;
    *measured =
        (struct measurement){sum / divisor, fminl(margin_below(variance), sum) / divisor,
                             margin_above(variance, interval_bytes) / divisor, sum == SATURATED};
    if (!exists)
        return tree->kind == BY_SPAN ? "no span has this path; functions need --by stack"
                                     : "no function that allocates has this path";
    if (limit->is_per_run && !runs)
        return "the span was never begun";
    if (metric_infos[limit->key.metric].needs_spans && !tree->table->has_spans)
        return "the trace has no spans";
    return NULL;
}

void limit_judge(struct limit *limit, const struct cost_tree *old_tree,
                 const struct cost_tree *tree) {
    struct measurement old = {0}, new;
    if (old_tree)
        measure(limit, old_tree, &old);
    limit->obstacle = measure(limit, tree, &new);
    limit->old_value = old.value;
    limit->value = new.value;
    limit->allowed =
        old.value + (limit->is_percentage ? old.value * limit->bound / 100 : limit->bound);
    // The errors of two traces are independent.
    amount factor = limit->is_percentage ? 1 + limit->bound / 100 : 1;
    limit->margin_below = hypotl(new.margin_below, factor * old.margin_above);
    limit->margin_above = hypotl(new.margin_above, factor * old.margin_below);
    bool is_exceeded = limit->value - limit->margin_below > limit->allowed;
    if (!limit->obstacle && (old.is_saturated || (new.is_saturated && !is_exceeded)))
        limit->obstacle = "the sum passes 2^64";
    if (!limit->obstacle && !is_exceeded && limit->value + limit->margin_above > limit->allowed) {
        limit->is_too_uncertain = true;
        limit->obstacle = "the samples leave it open; record with a smaller SPANTRACE_SAMPLE, or "
                          "without it";
    }
    limit->outcome = limit->obstacle ? LIMIT_UNCHECKED : is_exceeded ? LIMIT_EXCEEDED : LIMIT_HELD;
}
