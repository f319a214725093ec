#include "analyze/support/health.h"

void health_warn(struct health *health, enum health_effect effect, const char *format, ...) {
    if (effect & health->ignored)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *warning = xvasprintf(format, arguments);
    va_end(arguments);
    health->incomplete |= effect == HEALTH_INCOMPLETE;
    for (size_t i = 0; i < health->warnings.count; i++) {
        if (strcmp(health->warnings.items[i].text, warning) == 0) {
            free(warning);
            return;
        }
    }
    ARRAY_PUSH(&health->warnings, (struct warning){warning, effect});
}

void health_merge(struct health *into, const struct health *from, const char *prefix) {
    into->incomplete |= from->incomplete;
    if (!into->period.start_date || (is_partial(&from->period) && !is_partial(&into->period)))
        into->period = from->period;
    if (from->sample_interval_bytes > into->sample_interval_bytes)
        into->sample_interval_bytes = from->sample_interval_bytes;
    for (size_t i = 0; i < from->warnings.count; i++)
        health_warn(into, from->warnings.items[i].effect, "%s%s", prefix,
                    from->warnings.items[i].text);
}

void health_ignore(struct health *health, unsigned effects) {
    size_t kept = 0;
    for (size_t i = 0; i < health->warnings.count; i++)
        if (health->warnings.items[i].effect & effects)
            free(health->warnings.items[i].text);
        else
            health->warnings.items[kept++] = health->warnings.items[i];
    health->warnings.count = kept;
    health->ignored |= effects;
}

void health_release(struct health *health) {
    for (size_t i = 0; i < health->warnings.count; i++)
        free(health->warnings.items[i].text);
    free(health->warnings.items);
    *health = (struct health){0};
}
