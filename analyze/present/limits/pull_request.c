#include "analyze/present/limits/pull_request.h"

#include "analyze/present/limits/verdicts.h"
#include "analyze/present/limits/words.h"
#include "analyze/present/output/markdown.h"

// Takes the text.
static void print_name(char *text, bool is_in_table) {
    print_markdown_code(text, is_in_table);
    free(text);
}

// A counter's name is the trace's text, and the other metrics' are ours.
static void print_quantity(const struct run_pair *pair, const struct quantity *quantity,
                           bool is_in_table) {
    char *text = describe_quantity(pair->analysis->catalog, quantity);
    if (quantity->metric >= FIRST_COUNTER && quantity->metric < EVERY_METRIC) {
        print_name(text, is_in_table);
        return;
    }
    fputs(text, stdout);
    free(text);
}

static void print_finding(const struct run_pair *pair, const struct verdict *verdict,
                          const struct finding *finding) {
    char *place = describe_place(pair, &finding->seen);
    char *description = describe_finding(&verdict->limit, finding);
    fputs("  - ", stdout);
    print_quantity(pair, &finding->seen.quantity, false);
    fputs(" of ", stdout);
    if (place || verdict->limit.path)
        print_name(place ?: xstrdup(verdict->limit.path), false);
    else
        fputs("the trace", stdout);
    printf(": %s\n", description);
    free(description);
}

static void print_limit(const struct pull_request *request, const struct verdict *verdict) {
    printf(verdict->outcome == LIMIT_HELD ? "- %s " : "- **%s** ", outcome_names[verdict->outcome]);
    print_markdown_code(verdict->limit.text, false);
    if (verdict->outcome == LIMIT_HELD) {
        fputs(" (", stdout);
        print_quantity(request->pair, &verdict->limit.quantity, false);
        putchar(')');
    }
    if (verdict->has_mean_over) {
        char *note = describe_mean_over(request->pair, verdict);
        fputs(", but ", stdout);
        print_markdown_code(note, false);
        free(note);
    }
    if (verdict->obstacle) { // it may suggest a span's name
        fputs(": ", stdout);
        print_markdown_code(verdict->obstacle, false);
    }
    putchar('\n');
    size_t count =
        verdict->obstacle || verdict->outcome == LIMIT_HELD ? 0 : verdict->findings.count;
    for (size_t i = 0; i < count && i < request->top_findings; i++)
        print_finding(request->pair, verdict, &verdict->findings.items[i]);
    if (count > request->top_findings)
        printf("  - and %s more\n", format_count(count - request->top_findings).text);
}

static void print_change(const struct run_pair *pair, const struct observation *seen) {
    uint32_t metric = seen->quantity.metric;
    char *place = describe_place(pair, seen);
    char *change = describe_change(metric, seen->old_value, seen->adjusted);
    const char *emphasis = observation_worsening(seen) > 0 ? "**" : "";
    fputs(place ? "| " : "| the trace", stdout);
    if (place)
        print_name(place, true);
    fputs(" | ", stdout);
    print_quantity(pair, &seen->quantity, true);
    printf(" | %s | %s | %s%s%s |\n",
           seen->is_new ? "none" : format_amount(metric, seen->old_value).text,
           seen->is_gone ? "gone" : format_amount(metric, seen->value).text, emphasis, change,
           emphasis);
    free(change);
}

static void print_paths(const struct pull_request *request, bool are_new) {
    const struct run_pair *pair = request->pair;
    size_t count = 0;
    for (uint32_t i = 0; i < (are_new ? pair->path_count : pair->gone.count); i++) {
        if (are_new && (i == ROOT_PATH || !run_pair_covers(pair, i) || !run_pair_is_new(pair, i)))
            continue;
        if (count++ >= request->top_changes)
            continue;
        fputs(count > 1 ? ", " : are_new ? "\nNew spans: " : "\nSpans that are gone: ", stdout);
        print_name(are_new ? describe_place(pair, &(struct observation){.path = i})
                           : describe_old_path(pair->old, pair->gone.items[i]),
                   false);
    }
    if (count > request->top_changes)
        printf(" and %s more", format_count(count - request->top_changes).text);
    if (count)
        puts(".");
}

static void print_changes(const struct pull_request *request) {
    const struct run_pair *pair = request->pair;
    size_t count = request->changes->all.count;
    bool is_by_stack = run_pair_is_by_stack(pair), has_functions = false;
    for (size_t i = 0; i < count; i++)
        has_functions |= request->changes->all.items[i].seen.function != NULL;
    if (count)
        printf("| %s | measure | old | new | change |\n|---|---|--:|--:|--:|\n",
               has_functions ? "function" : "span");
    else
        puts("No change stands out from the noise.");
    for (size_t i = 0; i < count && i < request->top_changes; i++)
        print_change(pair, &request->changes->all.items[i].seen);
    if (count > request->top_changes)
        printf("\nAnd %s more.\n", format_count(count - request->top_changes).text);
    if (!is_by_stack) {
        print_paths(request, true);
        print_paths(request, false);
    }
    char *machine = describe_machine(pair);
    if (machine)
        printf("\n%s\n", machine);
    free(machine);
}

void print_pull_request(const struct pull_request *request) {
    for (int outcome = LIMIT_EXCEEDED; outcome >= LIMIT_HELD; outcome--)
        for (size_t i = 0; i < request->verdict_count; i++)
            if ((int)request->verdicts[i].outcome == outcome)
                print_limit(request, &request->verdicts[i]);
    if (request->changes && request->verdict_count)
        putchar('\n');
    if (request->changes)
        print_changes(request);
    if (request->health->sample_interval_bytes)
        puts("\nThe heap was sampled, so its figures are estimates.");
    for (size_t i = 0; i < request->health->warnings.count; i++) {
        fputs("\nWarning: ", stdout);
        print_markdown_code(request->health->warnings.items[i].text, false);
        putchar('\n');
    }
}
