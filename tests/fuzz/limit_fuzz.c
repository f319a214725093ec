// In each command, any text is refused with a message, or is a limit that the command can judge.
#include "analyze/model/limits/limit.h"

#include <math.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_limit(const struct limit *limit, const struct limit_context *context) {
    const struct quantity *quantity = &limit->quantity;
    bool is_sum = statistic_is_sum(quantity->statistic);
    bool is_of_trees = quantity->statistic == TOTAL &&
                       (quantity->metric < METRIC_COUNT || quantity->metric == RUN_COUNT);
    if (!isfinite(limit->bound) || limit->bound < 0 || !isfinite(limit->percent) ||
        limit->percent < 0 || (limit->percent > 0 && !context->is_growth) ||
        (limit->scope == NAMED_PATH && !limit->path) ||
        (limit->scope == WHOLE_TRACE && (limit->path || context->is_of_snapshot || !is_of_trees)) ||
        (quantity->metric == FIRST_COUNTER) != (limit->counter != NULL) ||
        (context->is_by_stack && !is_of_trees) ||
        (!is_sum && (quantity->is_self || quantity->metric == RUN_COUNT ||
                     !metric_has_distribution(quantity->metric))))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct limit_context contexts[] = {{false, false, false},
                                                    {false, true, false},
                                                    {true, false, false},
                                                    {true, true, false},
                                                    {true, false, true}};
    char *text = strndup((const char *)data, size);
    struct limit limit;
    for (const struct limit_context *context = contexts; context < contexts + COUNT_OF(contexts);
         context++) {
        struct error error = {""};
        if (limit_parse(&limit, text, context, &error))
            check_limit(&limit, context);
        else if (!error.message[0])
            abort();
        limit_release(&limit);
    }
    if (limit_parse_as_counter(&limit, text))
        check_limit(&limit, &contexts[COUNT_OF(contexts) - 1]);
    limit_release(&limit);
    free(text);
    return 0;
}
