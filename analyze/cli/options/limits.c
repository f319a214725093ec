#include "analyze/cli/options/limits.h"

#include "analyze/present/costs.h"

#include <math.h>

const struct option_spec limit_options[] = {
    {"allow-incomplete", 0, OPTION_FLAG, NULL, "let limits pass on an incomplete trace"},
    {0},
};

static const char *const outcome_names[] = {"held", "exceeded", "unchecked"};

bool limits_read(struct limits *limits, const struct arguments *arguments, const char *option,
                 const char *prefix, bool is_growth, struct error *error) {
    enum tree_kind kind = option_number(arguments, "by", BY_SPAN);
    const char **values = option_texts(arguments, option, NULL);
    bool is_valid = true;
    for (const char **value = values; *value && is_valid; value++) {
        char *text = xasprintf("%s%s", prefix, *value);
        struct limit limit;
        is_valid = limit_parse(&limit, text, is_growth, kind, error);
        ARRAY_PUSH(&limits->all, limit);
        free(text);
    }
    free(values);
    return is_valid;
}

void limits_release(struct limits *limits) {
    for (size_t i = 0; i < limits->all.count; i++)
        limit_release(&limits->all.items[i]);
    free(limits->all.items);
}

static bool is_incomplete(const struct cost_tree *tree) {
    return tree && tree->labels->analysis->health.incomplete;
}

void limits_judge(struct limits *limits, const struct arguments *arguments,
                  const struct cost_tree *old_tree, const struct cost_tree *tree) {
    bool is_in_doubt = (is_incomplete(old_tree) || is_incomplete(tree)) &&
                       !option_given(arguments, "allow-incomplete");
    for (size_t i = 0; i < limits->all.count; i++) {
        struct limit *limit = &limits->all.items[i];
        limit_judge(limit, old_tree, tree);
        if (is_in_doubt && limit->outcome == LIMIT_HELD) {
            limit->outcome = LIMIT_UNCHECKED;
            limit->obstacle = is_incomplete(tree)
                                  ? "the trace is incomplete; see --allow-incomplete"
                                  : "the old trace is incomplete; see --allow-incomplete";
        }
    }
}

static uint64_t whole(amount value) {
    return value < 0x1p64L ? (uint64_t)value : UINT64_MAX;
}

static struct number_text format_amount(const struct limit *limit, amount value) {
    bool is_count = limit->key.by_count || metric_infos[limit->key.metric].unit == UNIT_COUNT;
    if (!is_count)
        return format_metric(limit->key.metric, whole(ceill(value)));
    struct number_text text = format_count(whole(value));
    if (value != floorl(value))
        snprintf(text.text, sizeof text.text, "%.6Lg", value);
    return text;
}

static amount least_value(const struct limit *limit) {
    return fmaxl(limit->value - limit->margin_below, 0);
}

// The excess is spelt out, as the value and the limit may round to the same text.
static char *describe(const struct limit *limit) {
    if (limit->is_too_uncertain)
        return xasprintf("between %s and %s, where %s is allowed: %s",
                         format_amount(limit, floorl(least_value(limit))).text,
                         format_amount(limit, ceill(limit->value + limit->margin_above)).text,
                         format_amount(limit, limit->allowed).text, limit->obstacle);
    if (limit->outcome == LIMIT_UNCHECKED)
        return xstrdup(limit->obstacle);
    char *margin =
        limit->value == limit->allowed
            ? xstrdup("the limit")
            : xasprintf("%s %s", format_amount(limit, fabsl(limit->value - limit->allowed)).text,
                        limit->outcome == LIMIT_EXCEEDED ? "over" : "under");
    char *text = xasprintf(
        "%s%s%s, which is %s", limit->is_growth ? format_amount(limit, limit->old_value).text : "",
        limit->is_growth ? " → " : "", format_amount(limit, limit->value).text, margin);
    free(margin);
    return text;
}

void print_limits(const struct limits *limits) {
    static const enum style styles[] = {STYLE_GOOD, STYLE_BAD, STYLE_BAD};
    for (size_t i = 0; i < limits->all.count; i++) {
        const struct limit *limit = &limits->all.items[i];
        char *description = describe(limit);
        print_paragraph(styles[limit->outcome], "%-9s  %s: %s", outcome_names[limit->outcome],
                        limit->text, description);
        free(description);
    }
}

static void write_amount(struct json *json, const char *key, amount value) {
    if (value == whole(value))
        json_uint(json, key, whole(value));
    else
        json_double(json, key, (double)value);
}

void json_limit(struct json *json, const struct limit *limit) {
    json_string(json, "limit", limit->text);
    json_string(json, "path", limit->path);
    json_string(json, "metric",
                limit->key.by_count ? "count" : metric_infos[limit->key.metric].key);
    json_string(json, "outcome", outcome_names[limit->outcome]);
    if (limit->outcome == LIMIT_UNCHECKED) {
        json_string(json, "reason", limit->obstacle);
        if (!limit->is_too_uncertain)
            return;
    }
    if (limit->margin_above > 0) {
        write_amount(json, "lower_bound", least_value(limit));
        write_amount(json, "upper_bound", limit->value + limit->margin_above);
    }
    if (limit->is_growth)
        write_amount(json, "old_value", limit->old_value);
    write_amount(json, "value", limit->value);
    write_amount(json, "allowed", limit->allowed);
}

bool limits_hold(const struct limits *limits) {
    struct error unused;
    return limits_status(limits, &unused) == STATUS_DONE;
}

enum exit_status limits_status(const struct limits *limits, struct error *error) {
    const struct limit *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < limits->all.count; i++)
        if (limits->all.items[i].outcome != LIMIT_HELD && count++ == 0)
            first = &limits->all.items[i];
    if (!first)
        return STATUS_DONE;
    char *description = describe(first);
    char *others = count > 1 ? xasprintf(" (and %zu more)", count - 1) : xstrdup("");
    error_set(error, "the limit '%s' %s: %s%s", first->text,
              first->outcome == LIMIT_EXCEEDED ? "was exceeded" : "could not be checked",
              description, others);
    free(description);
    free(others);
    return STATUS_LIMIT;
}
