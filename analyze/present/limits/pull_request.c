#include "analyze/present/limits/pull_request.h"

#include "analyze/present/limits/rulings.h"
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

static void print_assessment(const struct run_pair *pair, const struct ruling *ruling,
                             const struct assessment *assessment) {
    char *place = describe_place(pair, &assessment->seen);
    char *description = describe_assessment(&ruling->limit, assessment);
    fputs("  - ", stdout);
    print_quantity(pair, &assessment->seen.quantity, false);
    fputs(" of ", stdout);
    if (place || ruling->limit.path)
        print_name(place ?: xstrdup(ruling->limit.path), false);
    else
        fputs("the trace", stdout);
    printf(": %s\n", description);
    free(description);
}

static void print_limit(const struct pull_request *request, const struct ruling *ruling) {
    printf(ruling->outcome == LIMIT_HELD ? "- %s " : "- **%s** ", outcome_names[ruling->outcome]);
    print_markdown_code(ruling->limit.text, false);
    if (ruling->outcome == LIMIT_HELD) {
        fputs(" (", stdout);
        print_quantity(request->pair, &ruling->limit.quantity, false);
        putchar(')');
    }
    if (ruling->has_mean_over) {
        char *note = describe_mean_over(request->pair, ruling);
        fputs(", but ", stdout);
        print_markdown_code(note, false);
        free(note);
    }
    if (ruling->obstacle) { // it may suggest a span's name
        fputs(": ", stdout);
        print_markdown_code(ruling->obstacle, false);
    }
    putchar('\n');
    size_t count =
        ruling->obstacle || ruling->outcome == LIMIT_HELD ? 0 : ruling->assessments.count;
    for (size_t i = 0; i < count && i < request->top_assessments; i++)
        print_assessment(request->pair, ruling, &ruling->assessments.items[i]);
    if (count > request->top_assessments)
        printf("  - and %s more\n", format_count(count - request->top_assessments).text);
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
        for (size_t i = 0; i < request->ruling_count; i++)
            if ((int)request->rulings[i].outcome == outcome)
                print_limit(request, &request->rulings[i]);
    if (request->changes && request->ruling_count)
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
