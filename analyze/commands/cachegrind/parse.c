// Reads cachegrind's text format:
//
//   desc: I1 cache: 32768 B, 64 B, 8-way associative
//   cmd: ./app
//   events: Ir I1mr
//   fl=app.c
//   fn=main
//   12 300 2          a line number, then counts; missing ones and "." are 0
//   summary: 300 2
#include "analyze/commands/cachegrind/profile.h"
#include "analyze/symbols/names.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef ARRAY(char) line_buffer;

struct parser {
    struct cache_profile *profile;
    uint32_t file; // these two are ids of strings
    uint32_t function_name;
    bool has_summary;
    struct id_map functions_by_name;
    struct id_map parts_by_function_and_file;
    ARRAY(uint64_t) part_costs; // the first event, in one function and file
    ARRAY(uint64_t) largest_part_costs;
};

// What follows the prefix, or NULL if the line does not start with it.
static char *after(char *line, const char *prefix) {
    size_t length = strlen(prefix);
    return strncmp(line, prefix, length) == 0 ? line + length + strspn(line + length, BLANKS)
                                              : NULL;
}

static const char *keep(struct parser *parser, const char *text) {
    return string_text(&parser->profile->strings, string_intern(&parser->profile->strings, text));
}

// Like the other parse_ functions, it returns NULL or what is wrong.
static const char *parse_events(struct parser *parser, char *text) {
    struct cache_profile *profile = parser->profile;
    for (const char *event; (event = strsep(&text, BLANKS));) {
        if (!*event)
            continue;
        if (profile->event_count == MAX_CACHE_EVENTS)
            return "there are more than 32 events";
        if (cache_profile_event(profile, event) != NO_ID)
            return "an event is named twice";
        profile->events[profile->event_count++] = keep(parser, event);
    }
    return profile->event_count ? NULL : "no event is named";
}

static const char *parse_header_line(struct parser *parser, char *line) {
    struct cache_profile *profile = parser->profile;
    char *text;
    if ((text = after(line, "events:")))
        return profile->command ? parse_events(parser, text) : "\"cmd:\" must come first";
    if (profile->command)
        return NULL; // the rest of a command whose arguments hold newlines
    if ((text = after(line, "cmd:")))
        profile->command = keep(parser, text);
    else if ((text = after(line, "desc:")))
        ARRAY_PUSH(&profile->descriptions, keep(parser, text));
    else if (after(line, "version:") || after(line, "creator:"))
        return "this is callgrind's format, not cachegrind's";
    else
        return "this is not cachegrind's output, which starts with \"desc:\" or \"cmd:\"";
    return NULL;
}

static const char *parse_counts(char *text, size_t event_count, uint64_t *counts) {
    for (size_t i = 0; *(text += strspn(text, BLANKS)); i++) {
        if (i == event_count)
            return "there are more counts than events";
        if (*text == '-')
            return "a count is negative; the output of cg_diff is not supported";
        errno = 0;
        if (*text == '.')
            text++;
        else if (isdigit((unsigned char)*text))
            counts[i] = strtoull(text, &text, 10);
        if (errno)
            return "a count does not fit in 64 bits";
        if (*text && !strchr(BLANKS, *text))
            return "a count is not a whole number";
    }
    return NULL;
}

static uint32_t current_function(struct parser *parser) {
    struct cache_profile *profile = parser->profile;
    uint32_t next = (uint32_t)profile->functions.count;
    uint32_t id = id_map_intern(&parser->functions_by_name, parser->function_name, next);
    if (id == next)
        ARRAY_PUSH(&profile->functions,
                   (struct cache_function){string_text(&profile->strings, parser->function_name),
                                           string_text(&profile->strings, parser->file),
                                           xcalloc(profile->event_count, sizeof(uint64_t))});
    return id;
}

static void credit_file(struct parser *parser, uint32_t function, uint64_t cost) {
    uint32_t part = id_map_intern(&parser->parts_by_function_and_file,
                                  id_pair(function, parser->file), parser->part_costs.count);
    uint64_t *part_cost = ARRAY_AT(&parser->part_costs, part);
    uint64_t *largest = ARRAY_AT(&parser->largest_part_costs, function);
    *part_cost += cost;
    if (*part_cost > *largest) {
        *largest = *part_cost;
        parser->profile->functions.items[function].file =
            string_text(&parser->profile->strings, parser->file);
    }
}

static const char *parse_cost_line(struct parser *parser, char *line) {
    struct cache_profile *profile = parser->profile;
    char *text = line + strspn(line, "0123456789");
    if (text == line || (*text && !strchr(BLANKS, *text)))
        return "expected \"fl=\", \"fn=\", \"summary:\" or a line number and counts";
    if (parser->file == NO_ID || parser->function_name == NO_ID)
        return "there are counts before any \"fl=\" and \"fn=\"";
    uint64_t counts[MAX_CACHE_EVENTS] = {0};
    const char *problem = parse_counts(text, profile->event_count, counts);
    if (problem)
        return problem;
    uint32_t function = current_function(parser);
    for (size_t i = 0; i < profile->event_count; i++) {
        if (__builtin_add_overflow(profile->totals[i], counts[i], &profile->totals[i]))
            return "a total does not fit in 64 bits";
        profile->functions.items[function].counts[i] += counts[i];
    }
    credit_file(parser, function, counts[0]);
    return NULL;
}

static const char *parse_summary(struct parser *parser, char *text) {
    uint64_t counts[MAX_CACHE_EVENTS] = {0};
    const char *problem = parse_counts(text, parser->profile->event_count, counts);
    if (!problem && memcmp(counts, parser->profile->totals, sizeof counts) != 0)
        problem = "the summary is not the sum of the lines, so the file is damaged";
    parser->has_summary = !problem;
    return problem;
}

static const char *parse_line(struct parser *parser, char *line) {
    struct string_table *strings = &parser->profile->strings;
    line += strspn(line, BLANKS);
    if (!*line || *line == '#')
        return NULL;
    if (!parser->profile->event_count)
        return parse_header_line(parser, line);
    if (parser->has_summary)
        return "there is more after the summary; join files with cg_merge";
    char *text;
    if ((text = after(line, "summary:")))
        return parse_summary(parser, text);
    if ((text = after(line, "fl=")) || (text = after(line, "fi=")) || (text = after(line, "fe="))) {
        parser->file = string_intern(strings, text);
    } else if ((text = after(line, "fn="))) {
        char *name = is_mangled(text) ? readable_name(text) : xstrdup(text);
        parser->function_name = string_intern(strings, name);
        free(name);
    } else {
        return parse_cost_line(parser, line);
    }
    return NULL;
}

// Reads up to LF, CRLF or CR, and drops the blanks before it. Returns NULL or what is wrong.
static const char *read_line(FILE *in, line_buffer *line) {
    line->count = 0;
    for (int c; (c = getc_unlocked(in)) != EOF && c != '\n';) {
        if (c == '\r') {
            if ((c = getc_unlocked(in)) != '\n')
                ungetc(c, in);
            break;
        }
        if (c == '\0')
            return "this is not cachegrind's output, which is uncompressed UTF-8 text";
        if (line->count == MAX_CACHE_LINE_BYTES)
            return "the line is longer than 4 MiB";
        ARRAY_PUSH(line, (char)c);
    }
    while (line->count && strchr(BLANKS, line->items[line->count - 1]))
        line->count--;
    ARRAY_PUSH(line, '\0');
    return NULL;
}

bool cache_profile_read(struct cache_profile *profile, FILE *in, const char *name,
                        struct error *error) {
    struct parser parser = {.profile = profile, .file = NO_ID, .function_name = NO_ID};
    line_buffer line = {0};
    const char *problem = NULL;
    size_t line_number = 0;
    while (!problem && !feof(in) && !ferror(in)) {
        line_number++;
        problem = read_line(in, &line);
        if (problem)
            break;
        char *unmarked = line_number == 1 ? after(line.items, BYTE_ORDER_MARK) : NULL;
        problem = parse_line(&parser, unmarked ? unmarked : line.items);
    }
    int read_errno = errno;
    free(line.items);
    free(parser.part_costs.items);
    free(parser.largest_part_costs.items);
    id_map_release(&parser.functions_by_name);
    id_map_release(&parser.parts_by_function_and_file);

    bool has_begun = profile->command || profile->descriptions.count;
    if (ferror(in))
        return FAIL(error, "cannot read %s: %s", name, strerror(read_errno));
    if (has_begun && feof(in) && !parser.has_summary)
        return FAIL(error, "%s is cut short: it ends without a whole \"summary:\" line", name);
    if (problem)
        return FAIL(error, "%s, line %zu: %s", name, line_number, problem);
    return has_begun || FAIL(error, "%s is empty", name);
}
