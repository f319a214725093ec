#include "analyze/model/limits/limit.h"

#include "analyze/support/text.h"
#include "analyze/support/units.h"

#include <string.h>

#define PER_RUN "/run"

struct parser {
    struct limit *limit;
    const struct limit_context *context;
    bool takes_any_name_as_counter;
    struct error cause;
};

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

static bool take_word(const char **text, const char *word) {
    size_t length = strlen(word);
    if (!starts_with(*text, word) || !(*text)[length] || !strchr(".-_", (*text)[length]))
        return false;
    *text += length + 1;
    return true;
}

// Takes "p99." or "self." off the text. False if it names no statistic.
static bool take_statistic(const char **text, struct quantity *quantity) {
    bool is_named = false;
    for (enum statistic each = 0; each < STATISTIC_COUNT && !is_named; each++)
        if ((is_named = take_word(text, statistic_names[each])))
            quantity->statistic = each;
    quantity->is_self = take_word(text, "self");
    return is_named || quantity->is_self;
}

static uint32_t find_metric(const char *name) {
    return strcmp(name, "count") == 0 ? RUN_COUNT : metric_find(name);
}

static bool has_distribution(uint32_t metric) {
    return metric != RUN_COUNT && metric_has_distribution(metric);
}

// Where the metric starts. Paths hold colons, and so may a name after COUNTER_PREFIX. Outside
// `stats`, 'counter:bytes' is a metric of the span `counter`.
static char *find_metric_part(const struct parser *parser, char *subject) {
    char *counter = NULL, *part = subject;
    for (char *colon;; part = colon + 1) {
        const char *name = part + strspn(part, " ");
        take_statistic(&name, &(struct quantity){0});
        if (!counter && starts_with(name, COUNTER_PREFIX))
            counter = part;
        if ((colon = strchr(part, ':')))
            continue;
        char *bare = xstrdup(name);
        take_suffix(bare, PER_RUN);
        bool is_metric = find_metric(bare) != NO_ID && !parser->context->is_of_snapshot;
        free(bare);
        return counter && !is_metric ? counter : part;
    }
}

// "time.p99" and "time/p99" are easy guesses for "p99.time".
static bool check_order(struct parser *parser, const char *name) {
    size_t length = strcspn(name, "./");
    char *first = xasprintf("%.*s", (int)length, name);
    bool is_metric = name[length] && find_metric(first) != NO_ID;
    free(first);
    for (enum statistic each = 0; is_metric && each < STATISTIC_COUNT; each++)
        if (strcmp(name + length + 1, statistic_names[each]) == 0)
            return FAIL(&parser->cause, "the statistic comes first, as in %s.%.*s",
                        statistic_names[each], (int)length, name);
    return true;
}

static bool parse_name(struct parser *parser, const char *name) {
    struct limit *limit = parser->limit;
    bool has_prefix = starts_with(name, COUNTER_PREFIX);
    uint32_t metric = parser->takes_any_name_as_counter ? NO_ID : find_metric(name);
    if (metric == NO_ID && !has_prefix && !parser->context->is_of_snapshot)
        return FAIL(&parser->cause,
                    "the metric is one of count, " METRIC_ALIASES
                    ", those of SPANTRACE_METRICS, or counter:NAME; not '%s'%s",
                    name, metric_suggestion(name, FIRST_COUNTER).text);
    if (metric == NO_ID)
        limit->counter = xstrdup(name + (has_prefix ? strlen(COUNTER_PREFIX) : 0));
    limit->quantity.metric = metric == NO_ID ? FIRST_COUNTER : metric;
    return !parser->takes_any_name_as_counter ||
           metric_yields_to_counter(metric_find_reserved(name));
}

static bool parse_quantity(struct parser *parser, char *text) {
    struct limit *limit = parser->limit;
    struct quantity *quantity = &limit->quantity;
    const char *name = text;
    bool is_per_run = !parser->takes_any_name_as_counter && take_suffix(text, PER_RUN);
    bool is_named = !parser->takes_any_name_as_counter && take_statistic(&name, quantity);
    if ((!parser->takes_any_name_as_counter && !check_order(parser, name)) ||
        !parse_name(parser, name))
        return false;
    if (is_per_run && !statistic_is_sum(quantity->statistic))
        return FAIL(&parser->cause, PER_RUN " is the mean, and goes with no other statistic");
    bool has_star = limit->path && strcmp(limit->path, "*") == 0;
    limit->is_median_implied =
        !is_named && !is_per_run && has_distribution(quantity->metric) &&
        ((parser->context->is_of_snapshot && !has_star) || quantity->metric == METRIC_IPC);
    if (is_per_run || limit->is_median_implied)
        quantity->statistic = is_per_run ? MEAN : MEDIAN;
    bool is_of_instances =
        parser->context->is_of_snapshot || !statistic_is_sum(quantity->statistic);
    limit->scope = has_star          ? EACH_PATH
                   : limit->path     ? NAMED_PATH
                   : is_of_instances ? EACH_PATH
                                     : WHOLE_TRACE;
    return true;
}

// Whether the command can have the quantity.
static bool check_quantity(struct parser *parser) {
    const struct limit *limit = parser->limit;
    const struct quantity *quantity = &limit->quantity;
    uint32_t metric = quantity->metric;
    bool is_sum = statistic_is_sum(quantity->statistic), is_count = metric == RUN_COUNT;
    const char *name = quantity_metric_name(NULL, metric);
    if (parser->context->is_by_stack &&
        (quantity->statistic != TOTAL || metric_info(metric)->needs_spans))
        return FAIL(&parser->cause, "%s needs spans, and --by stack has none",
                    quantity->statistic == TOTAL ? name : statistic_names[quantity->statistic]);
    if (limit->scope == WHOLE_TRACE &&
        (quantity->statistic == MEAN || metric >= METRIC_COUNT || metric == METRIC_LATENCY))
        return FAIL(&parser->cause, "%s needs the path of a span, or * for each",
                    quantity->statistic == MEAN ? "a mean" : name);
    if (!is_sum && (quantity->is_self || !has_distribution(metric)))
        return FAIL(&parser->cause, "%s%s has a total and a mean, but no %s",
                    quantity->is_self ? "self." : "", name, statistic_names[quantity->statistic]);
    if (quantity->is_self && metric >= METRIC_COUNT && !is_count)
        return FAIL(&parser->cause, "%s has no self", name);
    if (metric == METRIC_IPC && quantity->statistic == TOTAL)
        return FAIL(&parser->cause, "ipc has no total");
    return true;
}

static bool parse_number(const char *text, amount *value) {
    char *end;
    *value = strtold(text, &end);
    return end != text && !text[strspn(text, "0123456789.")] && !*end && *value < 1e30L;
}

static bool parse_bound(struct parser *parser, const char *text) {
    struct limit *limit = parser->limit;
    enum metric_unit unit = metric_info(limit->quantity.metric)->unit;
    bool is_bare = parse_number(text, &limit->bound);
    if (unit == UNIT_COUNT || unit == UNIT_RATIO)
        return is_bare || FAIL(&parser->cause, "'%s' is not a number", text);
    // In `stats`, "time=10" could mean percent as well as seconds.
    bool lacks_unit = is_bare && limit->bound > 0 && parser->context->is_of_snapshot;
    uint64_t bound = 0;
    if (unit == UNIT_BYTES && !parse_size(text, &bound))
        return FAIL(&parser->cause, "'%s' is not a size such as 512K", text);
    if (unit == UNIT_NANOSECONDS && (lacks_unit || !parse_duration(text, &bound)))
        return FAIL(&parser->cause, "'%s' is not a time such as 250ms", text);
    limit->bound = bound;
    return true;
}

// "1K", "10%" or "10%+1K".
static bool parse_value(struct parser *parser, char *text) {
    text = trim(text);
    text += *text == '+';
    char *sign = strchr(text, '%');
    if (!sign)
        return parse_bound(parser, text);
    if (!parser->context->is_growth)
        return FAIL(&parser->cause, "only a growth, in 'diff' or 'stats', can be a percentage");
    *sign = '\0';
    char *rest = trim(sign + 1);
    if (!parse_number(trim(text), &parser->limit->percent))
        return FAIL(&parser->cause, "'%s' is not a number", text);
    if (*rest && *rest != '+')
        return FAIL(&parser->cause, "only an amount, as in 10%%+1K, can follow a percentage");
    return !*rest || parse_bound(parser, trim(rest + 1));
}

// From the right, as a path may hold '='.
static bool parse_parts(struct parser *parser, char *text) {
    struct limit *limit = parser->limit;
    char *equals = strrchr(text, '=');
    if (!equals) {
        limit->scope = EACH_PATH;
        limit->quantity = (struct quantity){.metric = EVERY_METRIC, .statistic = MEDIAN};
        limit->is_median_implied = true;
        char *percent = trim(text);
        return (limit->is_growth && !parser->context->is_by_stack && take_suffix(percent, "%") &&
                parse_number(percent + (*percent == '+'), &limit->percent)) ||
               FAIL(&parser->cause, "it has no '='");
    }
    *equals = '\0';
    char *subject = trim(text), *metric = find_metric_part(parser, subject);
    if (metric != subject) {
        metric[-1] = '\0';
        limit->path = xstrdup(trim(subject));
        if (!*limit->path)
            return FAIL(&parser->cause, "the path before ':' is empty");
    }
    return parse_quantity(parser, trim(metric)) && check_quantity(parser) &&
           parse_value(parser, equals + 1);
}

static bool parse(struct parser *parser, const char *text) {
    *parser->limit = (struct limit){.text = xstrdup(text), .is_growth = parser->context->is_growth};
    char *parts = xstrdup(text);
    bool is_valid = parse_parts(parser, parts);
    free(parts);
    return is_valid;
}

// A snapshot has neither the whole trace nor the costs that only a graph has.
static bool check_snapshot_has(const struct limit *limit, struct error *error) {
    const struct quantity *quantity = &limit->quantity;
    if (quantity->metric == RUN_COUNT || quantity->metric == EVERY_METRIC)
        return true;
    if (quantity->is_self || !has_distribution(quantity->metric))
        return FAIL(error, "the limit '%s' needs 'diff': a snapshot has no %s%s", limit->text,
                    quantity->is_self ? "self." : "", quantity_metric_name(NULL, quantity->metric));
    return limit->path || quantity->statistic != TOTAL ||
           FAIL(error, "the limit '%s' needs the path of a span, or * for each", limit->text);
}

bool limit_parse(struct limit *limit, const char *text, const struct limit_context *context,
                 struct error *error) {
    struct parser parser = {.limit = limit, .context = context};
    if (!parse(&parser, text))
        return FAIL(error, "the limit '%.300s' is not like [PATH:]METRIC=VALUE: %s", text,
                    parser.cause.message);
    return !context->is_of_snapshot || check_snapshot_has(limit, error);
}

bool limit_parse_as_counter(struct limit *limit, const char *text) {
    struct limit_context context = {.is_growth = true, .is_of_snapshot = true};
    struct parser parser = {.limit = limit, .context = &context, .takes_any_name_as_counter = true};
    return parse(&parser, text) && limit->counter;
}

void limit_release(struct limit *limit) {
    free(limit->text);
    free(limit->path);
    free(limit->counter);
}
