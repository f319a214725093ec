#include "analyze/read/patching_reports.h"

#include "analyze/read/cursor.h"

#include <inttypes.h>

enum { NAMES_IN_A_WARNING = 8, NEAR_NAMES_SHOWN = 3 };

static const char *take_text(struct patching_reports *reports, struct cursor *body) {
    struct byte_range text = cursor_text(body);
    size_t length = text.size ? strnlen((const char *)text.bytes, text.size) : 0;
    uint32_t id =
        string_intern_bytes(&reports->texts, length ? (const char *)text.bytes : "", length);
    return string_text(&reports->texts, id);
}

// Near names come nearest first.
static int compare_reports(const void *left_item, const void *right_item) {
    const struct patching_report *left = left_item, *right = right_item;
    return compare_numbers(left->kind, right->kind) ?: compare_numbers(left->count, right->count)
           ?: strcmp(left->detail, right->detail) ?: strcmp(left->subject, right->subject);
}

void read_patching_reports(const struct trace *trace, struct patching_reports *reports) {
    *reports = (struct patching_reports){0};
    for (size_t i = 0; i < trace->entries.count; i++) {
        const struct trace_entry *entry = &trace->entries.items[i];
        uint8_t *bytes = entry->kind == ENTRY_PATCHING ? trace_entry_body(trace, entry) : NULL;
        if (!bytes)
            continue;
        struct cursor body = cursor_over(bytes, entry->body_bytes);
        struct patching_report report = {.kind = cursor_varint32(&body)};
        report.count = cursor_varint(&body);
        report.subject = take_text(reports, &body);
        report.detail = take_text(reports, &body);
        if (!body.failed)
            ARRAY_PUSH(&reports->all, report);
        free(bytes);
    }
    ARRAY_SORT(&reports->all, compare_reports);
    size_t kept = 0;
    for (size_t i = 0; i < reports->all.count; i++)
        if (!kept || compare_reports(&reports->all.items[kept - 1], &reports->all.items[i]))
            reports->all.items[kept++] = reports->all.items[i];
    reports->all.count = kept;
}

void release_patching_reports(struct patching_reports *reports) {
    free(reports->all.items);
    string_table_release(&reports->texts);
}

static void add_to_list(char **list, const char *name) {
    char *longer = *list ? xasprintf("%s, %s", *list, name) : xstrdup(name);
    free(*list);
    *list = longer;
}

void warn_of_unmatched_pattern(struct health *health, const char *pattern, const char *const *near,
                               size_t near_count) {
    char *names = NULL;
    for (size_t i = 0; i < near_count; i++)
        add_to_list(&names, near[i]);
    health_warn(health, HEALTH_NOTE,
                "no function matches '%s'%s%s; 'spananalyze candidates PROGRAM' lists them all",
                pattern, names ? "; the nearest are " : "", names ? names : "");
    free(names);
}

static void warn_if_unmatched(const struct patching_reports *reports, const char *pattern,
                              struct health *health) {
    const char *near[NEAR_NAMES_SHOWN];
    size_t count = 0;
    for (size_t i = 0; i < reports->all.count; i++) {
        const struct patching_report *report = &reports->all.items[i];
        if (report->subject == pattern && report->kind == REPORT_MATCHES && report->count)
            return;
        if (report->subject == pattern && report->kind == REPORT_NEAR_NAME &&
            count < COUNT_OF(near))
            near[count++] = report->detail;
    }
    warn_of_unmatched_pattern(health, pattern, near, count);
}

// The reports from `first` to `end` differ only in their subjects.
static void warn_of_group(const struct patching_report *first, const struct patching_report *end,
                          struct health *health) {
    char *names = NULL;
    size_t count = (size_t)(end - first);
    for (size_t i = 0; i < count && i < NAMES_IN_A_WARNING; i++)
        add_to_list(&names, first[i].subject);
    char *rest = count > NAMES_IN_A_WARNING
                     ? xasprintf(" and %zu more, which 'spananalyze candidates TRACE' lists",
                                 count - NAMES_IN_A_WARNING)
                     : xstrdup("");
    const char *separator = first->count ? ": " : "";
    const char *cause = first->count ? strerror((int)first->count) : "";
    if (first->kind == REPORT_REFUSED)
        health_warn(health, HEALTH_OF_SPANS, "not made a span, since %s: %s%s", first->detail,
                    names, rest);
    else if (first->kind == REPORT_NOT_SEARCHED)
        health_warn(health, HEALTH_NOTE, "no function of %s%s was patched, since %s%s%s", names,
                    rest, first->detail, separator, cause);
    else if (first->kind == REPORT_CALLS_MISSED)
        health_warn(health, HEALTH_OF_SPANS, "some calls are not spans, since %s: %s%s",
                    first->detail, names, rest);
    else if (first->kind == REPORT_CUT_SHORT)
        health_warn(health, HEALTH_OF_SPANS,
                    "some function spans ended early, where their thread switched to another "
                    "stack, as with fibers");
    else if (first->kind == REPORT_ALLOCATOR)
        health_warn(health, HEALTH_INCOMPLETE,
                    "the allocator inside the executable could not be patched (%s%s: %s%s%s)",
                    names, rest, first->detail, separator, cause);
    else if (first->kind == REPORT_WRONG_PATTERN)
        health_warn(health, HEALTH_NOTE, "ignored a pattern of SPANTRACE_SPANS: %s", first->detail);
    free(names);
    free(rest);
}

void warn_of_patching(const struct trace *trace, struct health *health) {
    enum { MOST_GROUPS = 200 }; // more come only from a damaged trace
    struct patching_reports reports;
    read_patching_reports(trace, &reports);
    const struct patching_report *all = reports.all.items;
    for (size_t first = 0, end = 0, groups = 0; first < reports.all.count && groups < MOST_GROUPS;
         first = end) {
        while (end < reports.all.count && all[end].kind == all[first].kind &&
               all[end].count == all[first].count && all[end].detail == all[first].detail)
            end++;
        bool is_unmatched = all[first].kind == REPORT_MATCHES && !all[first].count;
        for (size_t i = first; is_unmatched && i < end && i < first + MOST_GROUPS; i++)
            warn_if_unmatched(&reports, all[i].subject, health);
        if (all[first].kind > REPORT_NEAR_NAME)
            warn_of_group(&all[first], &all[end], health);
        groups += is_unmatched || all[first].kind > REPORT_NEAR_NAME;
    }
    release_patching_reports(&reports);
}
