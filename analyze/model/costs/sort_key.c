#include "analyze/model/costs/sort_key.h"

#include <string.h>

static bool take_prefix(const char **text, const char *prefix) {
    size_t length = strlen(prefix);
    if (strncmp(*text, prefix, length) != 0 || !(*text)[length] || !strchr(".-_", (*text)[length]))
        return false;
    *text += length + 1;
    return true;
}

bool sort_key_parse(const char *text, struct sort_key *key, struct error *error) {
    const char *name = text;
    if (take_prefix(&name, "self"))
        key->by_self = true;
    else if (take_prefix(&name, "total"))
        key->by_self = false;
    key->by_count = strcmp(name, "count") == 0;
    if (key->by_count || metric_named(name, &key->metric))
        return true;
    return FAIL(error, "--sort takes count, " METRIC_ALIASES "; not '%s'%s", text,
                metric_suggestion(name, METRIC_COUNT).text);
}

static int compare_ranked(const void *left, const void *right) {
    const struct ranked *a = left, *b = right;
    int order = compare_numbers(b->weight, a->weight);
    if (!order && a->label)
        order = strcmp(a->label->name, b->label->name)
                    ?: compare_numbers(a->label->line, b->label->line);
    return order ?: compare_numbers(a->id, b->id);
}

void sort_ranked(struct ranked *items, size_t count) {
    if (count > 1)
        qsort(items, count, sizeof *items, compare_ranked);
}
