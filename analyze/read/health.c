#include "analyze/read/health.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void health_warn(struct health *health, enum health_effect effect, const char *format, ...) {
    char *warning = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&warning, format, arguments);
    va_end(arguments);
    if (length < 0)
        exit_out_of_memory();
    health->incomplete |= effect == HEALTH_INCOMPLETE;
    for (size_t i = 0; i < health->warnings.count; i++) {
        if (strcmp(health->warnings.items[i], warning) == 0) {
            free(warning);
            return;
        }
    }
    ARRAY_PUSH(&health->warnings, warning);
}

void health_merge(struct health *into, const struct health *from) {
    into->incomplete |= from->incomplete;
    for (size_t i = 0; i < from->warnings.count; i++)
        health_warn(into, HEALTH_NOTE, "%s", from->warnings.items[i]);
}

void health_release(struct health *health) {
    for (size_t i = 0; i < health->warnings.count; i++)
        free(health->warnings.items[i]);
    free(health->warnings.items);
    *health = (struct health){0};
}
