#include "analyze/model/spans/span_queries.h"

#include "analyze/support/pattern.h"

#include <ctype.h>

// A click zooms to a box, so none may fill the screen.
enum { RESOLUTIONS_A_BOX = 48 };

struct merger {
    struct time_range range;
    uint64_t resolution_ns;
    span_box_visitor *visit;
    void *context;
    struct span_box run; // of no instances if there is none
    ARRAY(uint8_t) label;
};

static void end_run(struct merger *merger) {
    if (merger->run.instances)
        merger->visit(merger->context, &merger->run);
    merger->run.instances = 0;
}

static void add_to_run(struct merger *merger, const struct span_box *box) {
    struct span_box *run = &merger->run;
    if (run->instances && box->start_ns - run->end_ns < merger->resolution_ns &&
        box->end_ns - run->start_ns <= RESOLUTIONS_A_BOX * merger->resolution_ns)
        return span_box_absorb(run, box);
    end_run(merger);
    *run = *box;
    if (box->label.bytes) { // the run may outlast its batch
        *ARRAY_AT(&merger->label, box->label.size) = '\0';
        run->label.bytes = memcpy(merger->label.items, box->label.bytes, box->label.size);
    }
}

static bool merge_box(void *context, const struct span_box *box) {
    struct merger *merger = context;
    if (box->end_ns < merger->range.from_ns || box->start_ns > merger->range.to_ns)
        return box->start_ns <= merger->range.to_ns;
    if (box->end_ns - box->start_ns < merger->resolution_ns) {
        add_to_run(merger, box);
        return true;
    }
    end_run(merger);
    return merger->visit(merger->context, box);
}

void visit_row_in_range(struct span_index *index, const struct span_row *row,
                        struct time_range range, uint64_t resolution_ns, span_box_visitor *visit,
                        void *context) {
    struct merger merger = {range, resolution_ns, visit, .context = context};
    for (size_t i = span_row_find(row, range.from_ns);
         i < row->batches.count && row->batches.items[i].sum.start_ns <= range.to_ns; i++) {
        const struct span_batch *batch = &row->batches.items[i];
        if (batch->sum.instances > 1 && batch->longest_ns < resolution_ns &&
            batch->sum.end_ns - batch->sum.start_ns <= RESOLUTIONS_A_BOX * resolution_ns)
            add_to_run(&merger, &batch->sum);
        else
            span_batch_visit(index, row, i, merge_box, &merger);
    }
    end_run(&merger);
    free(merger.label.items);
}

struct search {
    const char *pattern;
    char *piece;  // that every matching text holds
    char *digits; // likewise, but without letters, so that case does not matter
    bool *is_matching_name;
    uint64_t name_bits;
    uint64_t from_ns;
    size_t most;
    span_matches matches; // in order of start
    uint32_t thread, depth;
    ARRAY(char) label;
};

static bool is_plain(char character) {
    return !strchr("*^$\\", character);
}

static bool is_caseless(char character) {
    return is_plain(character) && isascii(character) && !isalpha(character);
}

// The longest of the runs that `belongs` holds for. The caller frees it.
static char *longest_run(const char *text, bool (*belongs)(char)) {
    const char *best = text;
    size_t best_length = 0, length = 0;
    for (const char *at = text; *at; at++) {
        length = belongs(*at) ? length + 1 : 0;
        if (length > best_length) {
            best_length = length;
            best = at + 1 - length;
        }
    }
    return xasprintf("%.*s", (int)best_length, best);
}

// strstr is many times as fast as strcasestr.
static bool may_match(const struct search *search, const char *labels) {
    return labels && *labels && strstr(labels, search->digits) && strcasestr(labels, search->piece);
}

static bool is_too_late(const struct search *search, uint64_t start_ns) {
    return search->matches.items && search->matches.count == search->most &&
           start_ns >= search->matches.items[search->most - 1].box.start_ns;
}

static bool label_matches(struct search *search, struct byte_range label) {
    if (!label.bytes)
        return false;
    *ARRAY_AT(&search->label, label.size) = '\0';
    memcpy(search->label.items, label.bytes, label.size);
    return pattern_matches_as(MATCH_AS_SEARCH, search->pattern, search->label.items);
}

static bool consider_box(void *context, const struct span_box *box) {
    struct search *search = context;
    if (is_too_late(search, box->start_ns))
        return false;
    if (box->start_ns < search->from_ns || box->instances > 1 ||
        !(search->is_matching_name[box->name] || label_matches(search, box->label)))
        return true;
    span_matches *matches = &search->matches;
    if (matches->count == search->most)
        free((void *)matches->items[--matches->count].box.label.bytes);
    struct span_match match = {search->thread, search->depth, *box};
    if (box->label.bytes)
        match.box.label.bytes =
            (uint8_t *)xasprintf("%.*s", (int)box->label.size, box->label.bytes);
    size_t place = matches->count;
    ARRAY_PUSH(matches, match);
    for (; place && matches->items[place - 1].box.start_ns > box->start_ns; place--)
        matches->items[place] = matches->items[place - 1];
    matches->items[place] = match;
    return true;
}

static void search_row(struct span_index *index, const struct span_row *row,
                       struct search *search) {
    for (size_t i = span_row_find(row, search->from_ns);
         i < row->batches.count && !is_too_late(search, row->batches.items[i].sum.start_ns); i++)
        if (row->batches.items[i].name_bits & search->name_bits ||
            may_match(search, span_batch_labels(index, row, i)))
            span_batch_visit(index, row, i, consider_box, search);
}

span_matches find_spans(struct span_index *index, const struct catalog *catalog,
                        const bool *is_chosen, const char *pattern, uint64_t from_ns, size_t most) {
    size_t name_count = catalog->names.strings.count;
    struct search search = {pattern,
                            longest_run(pattern, is_plain),
                            longest_run(pattern, is_caseless),
                            xcalloc(name_count, sizeof(bool)),
                            .from_ns = from_ns,
                            .most = most};
    for (size_t path = ROOT_PATH + 1; path < catalog->paths.count; path++) {
        uint32_t name = catalog->paths.items[path].name;
        search.is_matching_name[name] =
            pattern_matches_as(MATCH_AS_SEARCH, pattern, catalog_name(catalog, name));
        search.name_bits |= search.is_matching_name[name] ? name_bit(name) : 0;
    }
    for (; search.thread < index->threads.count; search.thread++) {
        const struct indexed_thread *thread = &index->threads.items[search.thread];
        for (search.depth = 0; is_chosen[search.thread] && search.depth < thread->rows.count;
             search.depth++)
            search_row(index, &thread->rows.items[search.depth], &search);
    }
    free(search.piece);
    free(search.digits);
    free(search.is_matching_name);
    free(search.label.items);
    return search.matches;
}

void span_matches_release(span_matches *matches) {
    for (size_t i = 0; i < matches->count; i++)
        free((void *)matches->items[i].box.label.bytes);
    ARRAY_RELEASE(matches);
}
