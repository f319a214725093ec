// `timeline`: the live heap and the resident size over time.
#include "analyze/model/heap_curve/timeline.h"
#include "analyze/cli/options/trace_options.h"
#include "analyze/model/heap_curve/resident_gap.h"
#include "analyze/present/costs.h"
#include "analyze/present/missing_names.h"
#include "analyze/present/outline.h"
#include "analyze/present/output/chart.h"
#include "analyze/present/processes.h"
#include "analyze/present/span_path.h"

#include <string.h>

enum { HEAP_ROWS = 12, RESIDENT_ROWS = 4, BRIEF_HOLDERS = 8, JSON_POINTS = 200 };

// What each group of marks is shown as. The last stands for any other name, and for several.
static const char mark_letters[MAX_MARK_GROUPS + 2] = "abcdefghijklmnopqrstuvwxyz*";

static const char *const kind_names[] = {"span", "site"};

struct view {
    const struct arguments *arguments;
    struct analysis *analysis;
    struct timeline *timeline;
    enum holder_kind kind;
    size_t width; // of the chart, without its scale
    struct json *json;
};

static const struct timeline_point *peak_of(const struct timeline *timeline) {
    return &timeline->points.items[timeline->peak_point];
}

static size_t count_shown(const struct view *view, uint64_t if_absent) {
    uint64_t top = option_number(view->arguments, "top", if_absent);
    size_t count = view->timeline->holders[view->kind].count;
    return count < top ? count : top;
}

static void write_holder(struct json *json, const struct view *view, const struct holder *holder) {
    json_begin_object(json, NULL);
    if (view->kind == HOLDER_SPAN) {
        json_span_path(json, "path", view->analysis->catalog, holder->id);
    } else {
        const struct label *label = &view->timeline->labels->all.items[holder->id];
        json_string(json, "function", label->name);
        json_string(json, "file", label->file);
        json_uint(json, "line", label->line);
    }
    json_uint(json, "peak_bytes", holder->peak_bytes);
    json_uint(json, "greatest_bytes", holder->greatest_bytes);
    json_uint(json, "live_bytes", holder->live_bytes);
    json_end_object(json);
}

static void write_point(struct json *json, const struct view *view,
                        const struct timeline_point *point, size_t holder_count) {
    json_begin_object(json, NULL);
    json_uint(json, "start_ns", point->start_ns);
    json_uint(json, "time_ns", point->time_ns);
    json_uint(json, "live_bytes", point->live_bytes);
    json_uint(json, "lowest_bytes", point->lowest_bytes);
    if (point->is_resident_measured) {
        json_begin_object(json, "resident");
        json_uint(json, "bytes", point->resident.resident_bytes);
        json_uint(json, "file_backed_bytes", point->resident.file_backed_bytes);
        json_uint(json, "tracer_bytes", point->resident.tracer_bytes);
        json_end_object(json);
    } else {
        json_null(json, "resident");
    }
    uint64_t other_bytes = point->live_bytes;
    json_begin_array(json, "holdings");
    for (size_t i = 0; i < point->holdings[view->kind].count; i++) {
        struct holding holding = point->holdings[view->kind].items[i];
        if (holding.holder >= holder_count)
            continue;
        json_begin_object(json, NULL);
        json_uint(json, "holder", holding.holder);
        json_uint(json, "bytes", holding.bytes);
        json_end_object(json);
        other_bytes -= holding.bytes;
    }
    json_end_array(json);
    json_uint(json, "other_bytes", other_bytes);
    json_end_object(json);
}

static void write_mark(void *context, const struct mark *mark) {
    const struct view *view = context;
    const struct analysis *analysis = view->analysis;
    const struct thread_info *thread = &analysis->catalog->threads.items[mark->thread];
    if (mark->at.time_ns < view->timeline->start_ns)
        return;
    json_begin_object(view->json, NULL);
    json_string(view->json, "name", mark->name);
    json_uint(view->json, "time_ns", mark->at.time_ns);
    json_uint(view->json, "pid", analysis->trace->processes.items[thread->process].pid);
    json_uint(view->json, "thread", thread->tid);
    json_end_object(view->json);
}

// They were not kept, so this takes another replay.
static bool write_marks(struct json *json, struct view *view, struct error *error) {
    struct model marks = {.listener = {.context = view, .on_mark = write_mark}};
    view->analysis->options.on_progress = NULL; // it would mix with the output
    json_begin_array(json, "marks");
    bool done = !view->timeline->marks.count || BUILD_MODELS(view->analysis, error, marks);
    json_end_array(json);
    return done;
}

static bool write_json(struct view *view, struct error *error) {
    const struct timeline *timeline = view->timeline;
    size_t holder_count = count_shown(view, UINT64_MAX);
    struct json *json = view->json = json_begin_view(&view->analysis->health);
    json_string(json, "pool",
                catalog_pool_name(view->analysis->catalog, view->analysis->result->pool));
    json_string(json, "by", kind_names[view->kind]);
    json_uint(json, "from_ns", timeline->start_ns);
    json_uint(json, "to_ns", timeline->end_ns);
    json_uint(json, "peak_bytes", peak_of(timeline)->live_bytes);
    json_uint(json, "peak_time_ns", peak_of(timeline)->time_ns);
    json_uint(json, "peak_resident_bytes", timeline->peak_resident_bytes);
    json_uint(json, "live_bytes", timeline->live_bytes);
    bool done = write_marks(json, view, error);
    JSON_ARRAY(json, "holders", holder_count,
               write_holder(json, view, &timeline->holders[view->kind].items[i]));
    JSON_ARRAY(json, "points", timeline->points.count,
               write_point(json, view, &timeline->points.items[i], holder_count));
    json_end_view(json);
    return done;
}

// There may be fewer points than columns; then some take two.
static size_t first_column(const struct view *view, size_t point) {
    size_t count = view->timeline->points.count;
    return point < count ? point * view->width / count : view->width;
}

static void print_mark_letters(const struct view *view) {
    char *line = xcalloc(view->width + 1, 1);
    for (size_t i = 0, length = 0; i < view->timeline->points.count; i++) {
        uint32_t groups = view->timeline->points.items[i].mark_groups;
        if (!groups)
            continue;
        while (length < first_column(view, i))
            line[length++] = ' ';
        bool is_one = (groups & (groups - 1)) == 0;
        line[length++] = mark_letters[is_one ? __builtin_ctz(groups) : MAX_MARK_GROUPS];
    }
    print_line(STYLE_ACCENT, "%*s  %s", CHART_MARGIN - 2, "marks", line);
    free(line);
}

static void print_marks(const struct view *view) {
    const struct mark_digest *marks = &view->timeline->marks;
    const struct mark_group *groups = marks->groups;
    print_mark_letters(view);
    struct table table = {.indent = CHART_MARGIN};
    table_add_column(&table, "", COLUMN_WORD, KEEP_COLUMN);
    table_add_column(&table, "", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(&table, "", COLUMN_TEXT, 1);
    for (size_t i = 0; i < MAX_MARK_GROUPS && groups[i].count; i++) {
        table_format(&table, "%c", mark_letters[i]);
        table_text(&table, string_text(&marks->group_names, i));
        table_number(&table, format_duration(groups[i].first_ns));
        if (groups[i].count > 1)
            table_format(&table, "%s times, until %s", format_count(groups[i].count).text,
                         format_duration(groups[i].last_ns).text);
        table_end_row(&table);
    }
    table_print(&table);
    if (marks->ungrouped_count)
        print_line(STYLE_DIM, "%*s… and %s more of other names; --json lists all", CHART_MARGIN, "",
                   format_count(marks->ungrouped_count).text);
}

static void print_charts(const struct view *view) {
    const struct timeline *timeline = view->timeline;
    struct chart_column *heap = xcalloc(view->width, sizeof *heap);
    struct chart_column *resident = xcalloc(view->width, sizeof *resident);
    size_t layers = count_shown(view, CHART_LAYERS);
    layers = layers < CHART_LAYERS ? layers : CHART_LAYERS;
    for (size_t i = 0; i < timeline->points.count; i++) {
        const struct timeline_point *point = &timeline->points.items[i];
        for (size_t column = first_column(view, i); column < first_column(view, i + 1); column++) {
            heap[column].total = point->live_bytes;
            timeline_layers(point, view->kind, layers, heap[column].layers);
            resident[column].total = point->resident.resident_bytes;
        }
    }
    if (peak_of(timeline)->live_bytes) {
        print_line(STYLE_BOLD, "%*s▼",
                   (int)(CHART_MARGIN + first_column(view, timeline->peak_point)), "");
        print_stacked_chart(heap, view->width, HEAP_ROWS);
    }
    if (timeline->peak_resident_bytes) {
        print_line(STYLE_BOLD, "Resident size: peak %s",
                   format_bytes(timeline->peak_resident_bytes).text);
        print_plain_chart(resident, view->width, RESIDENT_ROWS);
    }
    print_time_axis(timeline->start_ns, timeline->end_ns, view->width);
    print_line(STYLE_DIM, "%*sfrom %s to %s", CHART_MARGIN, "",
               format_date(trace_date_at(view->analysis->trace, timeline->start_ns)).text,
               format_time_of_day(trace_date_at(view->analysis->trace, timeline->end_ns)).text);
    free(heap);
    free(resident);
}

static void add_holder_name(struct table *table, const struct view *view, uint32_t id) {
    if (view->kind == HOLDER_SITE) {
        const struct label *label = &view->timeline->labels->all.items[id];
        table_text(table, label->short_name);
        add_location_cell(table, label->file, label->line);
        return;
    }
    char *path = format_span_path(view->analysis->catalog, id);
    table_text(table, path);
    table_text(table, "");
    free(path);
}

static void add_holder_numbers(struct table *table, const struct view *view,
                               const struct holder *holder) {
    table_number(table, format_heap_bytes(view->analysis, holder->peak_bytes));
    table_number(table, format_share((double)holder->peak_bytes,
                                     (double)peak_of(view->timeline)->live_bytes));
    table_number(table, format_heap_bytes(view->analysis, holder->live_bytes));
}

static void print_holders(const struct view *view) {
    const struct timeline *timeline = view->timeline;
    size_t shown = count_shown(view, BRIEF_HOLDERS), count = timeline->holders[view->kind].count;
    struct holder rest = {.peak_bytes = peak_of(timeline)->live_bytes,
                          .live_bytes = timeline->live_bytes};
    struct table table = {0};
    table_add_column(&table, "", COLUMN_WORD, KEEP_COLUMN);
    table_add_column(&table, kind_names[view->kind], COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "line", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "at peak", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(&table, "share", COLUMN_NUMBER, 3);
    table_add_column(&table, "at end", COLUMN_NUMBER, 1);
    table_add_column(&table, "greatest", COLUMN_NUMBER, 2);
    for (size_t i = 0; i < shown; i++) {
        const struct holder *holder = &timeline->holders[view->kind].items[i];
        table_text(&table, chart_glyph(i < CHART_LAYERS ? i : CHART_LAYERS));
        add_holder_name(&table, view, holder->id);
        add_holder_numbers(&table, view, holder);
        table_number(&table, format_heap_bytes(view->analysis, holder->greatest_bytes));
        rest.peak_bytes -= holder->peak_bytes;
        subtract_saturating(&rest.live_bytes, holder->live_bytes);
    }
    if (shown < count) {
        table.style = STYLE_DIM;
        table_text(&table, chart_glyph(CHART_LAYERS));
        table_format(&table, "… %s more", format_count(count - shown).text);
        table_text(&table, "");
        add_holder_numbers(&table, view, &rest);
        table_end_row(&table);
    }
    if (count)
        putchar('\n');
    table_print(&table);
}

static void print_other_pools(const struct analysis *analysis) {
    const struct replay_result *result = analysis->result;
    size_t greatest = HEAP_POOL;
    for (size_t pool = HEAP_POOL + 1; pool < result->pools.count; pool++)
        if (pool != result->pool && result->pools.items[pool].peak_bytes &&
            (greatest == HEAP_POOL ||
             result->pools.items[pool].peak_bytes > result->pools.items[greatest].peak_bytes))
            greatest = pool;
    if (greatest == HEAP_POOL)
        return;
    putchar('\n');
    print_paragraph(STYLE_PLAIN, "The pool '%s' held up to %s besides; see --pool.",
                    catalog_pool_name(analysis->catalog, greatest),
                    format_bytes(result->pools.items[greatest].peak_bytes).text);
}

static void note_missing_names(const struct view *view) {
    const struct holder *sites = view->timeline->holders[HOLDER_SITE].items;
    struct missing_names missing = {.analysis = view->analysis};
    for (size_t i = 0; i < count_shown(view, BRIEF_HOLDERS); i++)
        missing_names_add(&missing, view->timeline->labels->all.items[sites[i].id].function);
    print_missing_names(&missing);
}

static void print_text(const struct view *view) {
    const struct timeline_point *peak = peak_of(view->timeline);
    const struct analysis *analysis = view->analysis;
    bool is_heap = analysis->result->pool == HEAP_POOL;
    print_health(&analysis->health);
    print_live_note(analysis, "The figure for the end");
    print_paragraph(
        STYLE_BOLD, "%s%s by %s: peak %s at %s, %s at the end", is_heap ? "Live " : "Pool ",
        catalog_pool_name(analysis->catalog, analysis->result->pool), kind_names[view->kind],
        format_heap_bytes(view->analysis, peak->live_bytes).text,
        format_moment(view->analysis->trace, peak->time_ns).text,
        format_heap_bytes(view->analysis, view->timeline->live_bytes).text);
    print_charts(view);
    if (view->timeline->marks.count)
        print_marks(view);
    print_holders(view);
    print_other_pools(analysis);
    if (view->kind == HOLDER_SITE)
        note_missing_names(view);
}

static enum holder_kind choose_kind(const struct view *view) {
    if (option_given(view->arguments, "by"))
        return option_number(view->arguments, "by", 0) == 0 ? HOLDER_SPAN : HOLDER_SITE;
    return timeline_usual_kind(view->timeline);
}

static bool paths_fit_json(const struct view *view) {
    const struct span_path *paths = view->analysis->catalog->paths.items;
    size_t count = view->kind == HOLDER_SPAN ? count_shown(view, UINT64_MAX) : 0;
    uint64_t names = 0;
    for (size_t i = 0; i < count; i++)
        names += paths[view->timeline->holders[HOLDER_SPAN].items[i].id].depth;
    return names <= MAX_PATH_NAMES;
}

static bool show(struct view *view, struct blame *blame, struct error *error) {
    const struct arguments *arguments = view->arguments;
    struct analysis *analysis = view->analysis;
    bool is_json = option_given(arguments, "json");
    size_t room = terminal_width() - CHART_MARGIN;
    uint64_t points = option_number(arguments, "points", is_json ? JSON_POINTS : room);
    if (points > MAX_TIMELINE_POINTS)
        return FAIL(error, "--points takes at most %d", MAX_TIMELINE_POINTS);
    if (!apply_window(arguments, analysis, error))
        return false;
    view->width = room;
    struct timeline_settings settings = {
        .point_count = is_json || points < room ? points : room,
        .blame = option_number(arguments, "by", HOLDER_SITE) == HOLDER_SPAN ? NULL : blame,
        .from_ns = analysis->options.from.time_ns,
    };
    analysis->options.from = (struct moment){0}; // older blocks are a part of the heap too
    view->timeline = timeline_create(analysis, &settings);
    struct resident_gaps gaps = {.analysis = analysis};
    bool is_built =
        BUILD_MODELS(analysis, error, timeline_model(view->timeline), resident_gaps_model(&gaps));
    free(gaps.processes.items);
    if (!is_built || !check_window(arguments, analysis, settings.from_ns, error))
        return false;
    view->kind = choose_kind(view);
    analysis_limit_warnings(analysis, view->kind == HOLDER_SPAN, view->kind == HOLDER_SITE);
    if (is_json && !paths_fit_json(view))
        return FAIL(error, "the span paths are too deep to print whole; use --top");
    if (is_json)
        return write_json(view, error);
    print_text(view);
    return true;
}

static int run(const struct arguments *arguments, struct error *error) {
    struct view view = {arguments,
                        .analysis = open_trace(arguments, arguments->files.items[0], error)};
    if (!view.analysis)
        return STATUS_FAILED;
    struct blame *blame = open_blame(arguments, view.analysis);
    bool done = show(&view, blame, error);
    timeline_destroy(view.timeline);
    blame_destroy(blame);
    analysis_close(view.analysis);
    return done ? STATUS_DONE : STATUS_FAILED;
}

static const struct option_spec options[] = {
    {"by", 0, OPTION_CHOICE, "span|site|stack",
     "divide the heap by span, or by the line that allocated; stack means site (default: span, "
     "unless spans hold under a tenth of the peak)"},
    {"top", 0, OPTION_POSITIVE, "N", "list only N spans or sites (default in text: 8)"},
    {"from", 0, OPTION_TEXT, "TIME", "start the chart at " MOMENT_FORMS},
    {"to", 0, OPTION_TEXT, "TIME", "end the chart then"},
    {"points", 0, OPTION_POSITIVE, "N",
     "at most N slices of time (default: one a column, or 200 in JSON)"},
    {0},
};

const struct command timeline_command = {
    .name = "timeline",
    .summary = "chart the live heap and the resident size over time",
    .operands = "TRACE",
    .description = "Each column shows the instant in its slice of time at which the heap was "
                   "greatest, so no peak is lost.",
    .options = {options, blame_options, trace_options, json_options},
    .examples = {{"timeline trace.zst", "the heap over time, and who held it"},
                 {"timeline --by site --from 2s --to 5s trace.zst", "three seconds, by line"},
                 {"timeline --pool mmap trace.zst", "the program's own anonymous mappings"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
