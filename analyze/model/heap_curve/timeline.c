#include "analyze/model/heap_curve/timeline.h"

#include <sys/param.h>

// Over all points, while several groups may yet prove to be one site.
enum { MAX_UNJOINED_HOLDINGS = 1 << 20 };

// The blocks of one span path or one stack. One that has not changed since the latest instant to
// show still holds what it held then. So that is saved just before its first change, and a new
// greatest instant costs nothing.
struct share {
    uint64_t held_bytes;
    uint64_t shown_bytes;
    uint64_t instant; // the one that `shown_bytes` is of
    uint64_t live_bytes;
    uint64_t end_bytes; // the part of those that was held to the end
    uint32_t key;       // the path or the stack
    uint32_t holder;    // NO_ID until it is needed: most stacks never need their symbols
};

struct share_table {
    ARRAY(struct share) shares;
    ARRAY(uint32_t) share_numbers; // by key; an index plus one
    struct id_map holder_indexes;
    ARRAY(struct holding) sums; // by holder, while a point is being closed
};

struct timeline_builder {
    struct analysis *analysis;
    struct blame *blame;
    size_t point_count;
    size_t kind_count;
    struct share_table share_tables[HOLDER_KINDS];
    struct timeline_point point; // the open one; before the start, one that is thrown away
    bool has_started;
    bool adds_end;
    uint64_t end_bytes;
    uint64_t slice_ns;
    uint64_t next_start_ns;
    uint64_t held_bytes;
    uint64_t instant;
    ARRAY(struct resident_sample) samples; // the latest of each process
    struct id_map sample_indexes;
    struct resident_sample resident; // their sum
};

static void choose_range(struct timeline *timeline, const struct analysis *analysis,
                         const struct timeline_settings *settings) {
    uint64_t from_ns = settings->from_ns;
    from_ns = from_ns > analysis->trace->start_ns ? from_ns : analysis->trace->start_ns;
    uint32_t pid = settings->pid ?: analysis->options.pid;
    const struct replay_options *options = &analysis->options;
    uint64_t start_ns = MAX_TIME_NS, end_ns = 0;
    for (uint32_t id = 0; id < analysis->trace->processes.count; id++) {
        const struct trace_process *process = &analysis->trace->processes.items[id];
        if ((pid && pid != process->pid) || process->is_outside)
            continue;
        start_ns = process->start_ns < start_ns ? process->start_ns : start_ns;
        end_ns = process->end_ns > end_ns ? process->end_ns : end_ns;
    }
    if (options->has_to && options->to.time_ns < end_ns)
        end_ns = options->to.time_ns;
    start_ns = start_ns < end_ns ? start_ns : end_ns;
    timeline->start_ns = from_ns > start_ns ? from_ns : start_ns;
    timeline->end_ns = end_ns > timeline->start_ns ? end_ns : timeline->start_ns;
}

struct timeline *timeline_create(struct analysis *analysis,
                                 const struct timeline_settings *settings) {
    struct timeline *timeline = xcalloc(1, sizeof *timeline);
    struct timeline_builder *builder = timeline->builder = xcalloc(1, sizeof *builder);
    timeline->labels = labels_create(analysis, settings->blame, true);
    timeline->start_ns = settings->from_ns;
    timeline->end_ns = settings->to_ns;
    if (!settings->to_ns)
        choose_range(timeline, analysis, settings);
    builder->analysis = analysis;
    builder->blame = settings->blame;
    builder->adds_end = settings->adds_end;
    builder->point_count = settings->point_count;
    builder->slice_ns = (timeline->end_ns - timeline->start_ns) / settings->point_count + 1;
    builder->kind_count = settings->ignores_holders ? 0
                          : settings->blame         ? HOLDER_KINDS
                                                    : HOLDER_SITE;
    builder->next_start_ns = timeline->start_ns;
    return timeline;
}

// Until join_sites, a site is a group of stacks, and its id is one of them.
static uint32_t holder_of(struct timeline *timeline, enum holder_kind kind, struct share *share) {
    if (share->holder != NO_ID)
        return share->holder;
    struct timeline_builder *builder = timeline->builder;
    uint32_t id = kind == HOLDER_SITE ? blame_group(builder->blame, share->key) : share->key;
    size_t count = timeline->holders[kind].count;
    share->holder = id_map_intern(&builder->share_tables[kind].holder_indexes, id, count);
    if (share->holder == count)
        ARRAY_PUSH(&timeline->holders[kind], (struct holder){.id = share->key});
    return share->holder;
}

static int compare_holdings(const void *left, const void *right) {
    const struct holding *a = left, *b = right;
    return compare_numbers(b->bytes, a->bytes) ?: compare_numbers(a->holder, b->holder);
}

static void list_holdings(struct timeline *timeline, enum holder_kind kind, bool is_peak) {
    struct timeline_builder *builder = timeline->builder;
    struct share_table *table = &builder->share_tables[kind];
    table->sums.count = 0;
    for (size_t i = 0; i < table->shares.count; i++) {
        struct share *share = &table->shares.items[i];
        uint64_t bytes =
            share->instant == builder->instant ? share->shown_bytes : share->held_bytes;
        if (!bytes)
            continue;
        uint32_t holder = holder_of(timeline, kind, share);
        ARRAY_AT(&table->sums, holder)->bytes += bytes;
    }
    size_t count = 0;
    for (uint32_t i = 0; i < timeline->holders[kind].count; i++) {
        struct holder *holder = &timeline->holders[kind].items[i];
        uint64_t bytes = ARRAY_AT(&table->sums, i)->bytes;
        holder->peak_bytes = is_peak ? bytes : holder->peak_bytes;
        holder->greatest_bytes = bytes > holder->greatest_bytes ? bytes : holder->greatest_bytes;
        if (bytes)
            table->sums.items[count++] = (struct holding){i, bytes};
    }
    size_t most = MAX_POINT_HOLDERS;
    if (kind == HOLDER_SITE && MAX_UNJOINED_HOLDINGS / builder->point_count > most)
        most = MAX_UNJOINED_HOLDINGS / builder->point_count;
    if (count > (kind == HOLDER_SITE ? most : 1)) // sites are sorted once they are joined
        qsort(table->sums.items, count, sizeof *table->sums.items, compare_holdings);
    for (size_t i = 0; i < count && i < most; i++)
        ARRAY_PUSH(&builder->point.holdings[kind], table->sums.items[i]);
}

static void close_point(struct timeline *timeline) {
    struct timeline_builder *builder = timeline->builder;
    bool is_peak =
        !timeline->points.count ||
        builder->point.live_bytes > timeline->points.items[timeline->peak_point].live_bytes;
    if (is_peak)
        timeline->peak_point = timeline->points.count;
    timeline->peak_resident_bytes =
        MAX(timeline->peak_resident_bytes, builder->point.resident.resident_bytes);
    for (size_t kind = 0; kind < builder->kind_count; kind++)
        list_holdings(timeline, kind, is_peak);
    builder->point.last_bytes = builder->held_bytes;
    ARRAY_PUSH(&timeline->points, builder->point);
}

static void release_holdings(struct timeline_point *point) {
    for (size_t kind = 0; kind < HOLDER_KINDS; kind++)
        free(point->holdings[kind].items);
}

static struct timeline_point joined(struct timeline_point *first, struct timeline_point *second) {
    bool keeps_first = first->live_bytes >= second->live_bytes;
    struct timeline_point point = keeps_first ? *first : *second;
    release_holdings(keeps_first ? second : first);
    point.start_ns = first->start_ns;
    point.last_bytes = second->last_bytes;
    point.last_change_ns = second->last_change_ns ?: first->last_change_ns;
    point.mark_groups = first->mark_groups | second->mark_groups;
    point.lowest_bytes = MIN(first->lowest_bytes, second->lowest_bytes);
    const struct timeline_point *resident =
        second->is_resident_measured &&
                (!first->is_resident_measured ||
                 second->resident.resident_bytes > first->resident.resident_bytes)
            ? second
            : first;
    point.resident = resident->resident;
    point.is_resident_measured = resident->is_resident_measured;
    return point;
}

// Only its events tell how long a killed process lived, so the slices may prove too short.
static void double_slices(struct timeline *timeline) {
    struct timeline_point *points = timeline->points.items;
    size_t count = timeline->points.count;
    for (size_t i = 0; i < count; i += 2)
        points[i / 2] = i + 1 < count ? joined(&points[i], &points[i + 1]) : points[i];
    timeline->points.count = (count + 1) / 2;
    timeline->peak_point /= 2;
    timeline->builder->slice_ns *= 2;
}

__attribute__((noinline)) static void open_next_point(struct timeline *timeline) {
    struct timeline_builder *builder = timeline->builder;
    if (builder->has_started)
        close_point(timeline);
    if (timeline->points.count == builder->point_count)
        double_slices(timeline);
    builder->has_started = true;
    builder->point = (struct timeline_point){.start_ns = builder->next_start_ns,
                                             .time_ns = builder->next_start_ns,
                                             .live_bytes = builder->held_bytes,
                                             .lowest_bytes = builder->held_bytes};
    builder->instant++;
    builder->point.resident = builder->resident;
    // The last has room for the few events that come just after a process's recorded end.
    bool is_last = timeline->points.count + 1 == builder->point_count;
    builder->next_start_ns += is_last ? 2 * builder->slice_ns : builder->slice_ns;
    if (builder->point_count == 1)
        builder->next_start_ns = UINT64_MAX;
}

static inline void advance(struct timeline *timeline, uint64_t time_ns) {
    while (time_ns >= timeline->builder->next_start_ns)
        open_next_point(timeline);
}

static inline struct share *share_to_change(struct timeline_builder *builder, enum holder_kind kind,
                                            const struct block *block) {
    struct share_table *table = &builder->share_tables[kind];
    uint32_t key = kind == HOLDER_SPAN ? block->path : block->stack;
    uint32_t *number = ARRAY_AT(&table->share_numbers, key);
    if (!*number) {
        ARRAY_PUSH(&table->shares, (struct share){.key = key, .holder = NO_ID});
        *number = table->shares.count;
    }
    struct share *share = &table->shares.items[*number - 1];
    if (share->instant != builder->instant) {
        share->instant = builder->instant;
        share->shown_bytes = share->held_bytes;
    }
    return share;
}

static void on_alloc(void *context, const struct block *block, bool is_realloc) {
    (void)is_realloc;
    struct timeline *timeline = context;
    struct timeline_builder *builder = timeline->builder;
    advance(timeline, block->time_ns);
    builder->point.lowest_bytes = MIN(builder->point.lowest_bytes, builder->held_bytes);
    for (size_t kind = 0; kind < builder->kind_count; kind++)
        share_to_change(builder, kind, block)->held_bytes += block->bytes;
    builder->held_bytes += block->bytes;
    builder->point.last_change_ns = block->time_ns;
    if (builder->held_bytes > builder->point.live_bytes) {
        builder->point.live_bytes = builder->held_bytes;
        builder->point.time_ns = block->time_ns;
        builder->instant++;
    }
}

static void on_block_end(void *context, const struct block *block, const struct block_end *end) {
    struct timeline *timeline = context;
    struct timeline_builder *builder = timeline->builder;
    advance(timeline, end->time_ns);
    uint64_t live_bytes =
        end->fate == BLOCK_LIVE || end->fate == BLOCK_LIVE_AT_STOP ? block->bytes : 0;
    uint64_t end_bytes =
        end->time_ns >= timeline->end_ns || end->fate == BLOCK_LIVE_AT_STOP ? live_bytes : 0;
    for (size_t kind = 0; kind < builder->kind_count; kind++) {
        struct share *share = share_to_change(builder, kind, block);
        share->held_bytes -= block->bytes;
        add_saturating(&share->live_bytes, live_bytes);
        add_saturating(&share->end_bytes, end_bytes);
    }
    add_saturating(&builder->end_bytes, end_bytes);
    add_saturating(&timeline->live_bytes, live_bytes);
    builder->held_bytes -= block->bytes;
    builder->point.last_change_ns = end->time_ns;
    if (end->fate == BLOCK_FREED) // the end of the trace is no fall to zero
        builder->point.lowest_bytes = MIN(builder->point.lowest_bytes, builder->held_bytes);
}

static void replace_sample(struct timeline *timeline, const struct resident_sample *sample) {
    struct timeline_builder *builder = timeline->builder;
    uint32_t index =
        id_map_intern(&builder->sample_indexes, sample->process, builder->samples.count);
    struct resident_sample *old = ARRAY_AT(&builder->samples, index);
    advance(timeline, sample->time_ns);
    builder->resident.time_ns = sample->time_ns;
    builder->resident.resident_bytes += sample->resident_bytes - old->resident_bytes;
    builder->resident.file_backed_bytes += sample->file_backed_bytes - old->file_backed_bytes;
    builder->resident.tracer_bytes += sample->tracer_bytes - old->tracer_bytes;
    *old = *sample;
}

static void on_resident(void *context, const struct resident_sample *sample) {
    struct timeline *timeline = context;
    struct timeline_builder *builder = timeline->builder;
    replace_sample(timeline, sample);
    if (!builder->point.is_resident_measured ||
        builder->resident.resident_bytes > builder->point.resident.resident_bytes)
        builder->point.resident = builder->resident;
    builder->point.is_resident_measured = true;
}

static void on_process_end(void *context, uint32_t process, uint64_t time_ns) {
    struct timeline *timeline = context;
    replace_sample(timeline, &(struct resident_sample){.time_ns = time_ns, .process = process});
    timeline->end_ns = time_ns > timeline->end_ns ? time_ns : timeline->end_ns;
}

static void on_mark(void *context, const struct mark *mark) {
    struct timeline *timeline = context;
    if (mark->at.time_ns < timeline->start_ns)
        return;
    advance(timeline, mark->at.time_ns);
    timeline->builder->point.mark_groups |= 1U << mark_digest_add(&timeline->marks, mark);
}

static void add_live_bytes(struct timeline *timeline, enum holder_kind kind) {
    struct share_table *table = &timeline->builder->share_tables[kind];
    for (size_t i = 0; i < table->shares.count; i++) {
        struct share *share = &table->shares.items[i];
        if (!share->live_bytes)
            continue;
        uint32_t index = holder_of(timeline, kind, share);
        add_saturating(&timeline->holders[kind].items[index].live_bytes, share->live_bytes);
    }
}

// `sites` has each group's site. `sums` is all zero, before and after.
static void join_holdings(struct timeline *timeline, struct timeline_point *point,
                          const uint32_t *sites, uint64_t *sums) {
    struct holding *holdings = point->holdings[HOLDER_SITE].items;
    size_t count = 0;
    for (size_t i = 0; i < point->holdings[HOLDER_SITE].count; i++) {
        struct holding part = holdings[i];
        if (!sums[sites[part.holder]])
            holdings[count++].holder = sites[part.holder];
        sums[sites[part.holder]] += part.bytes;
    }
    for (size_t i = 0; i < count; i++) {
        struct holder *site = &timeline->holders[HOLDER_SITE].items[holdings[i].holder];
        holdings[i].bytes = sums[holdings[i].holder];
        sums[holdings[i].holder] = 0;
        site->greatest_bytes = MAX(site->greatest_bytes, holdings[i].bytes);
    }
    if (count > 1)
        qsort(holdings, count, sizeof *holdings, compare_holdings);
    point->holdings[HOLDER_SITE].count = MIN(count, MAX_POINT_HOLDERS);
}

// Only the whole trace tells which unnamed functions are wrappers.
static void join_sites(struct timeline *timeline) {
    struct holder *holders = timeline->holders[HOLDER_SITE].items;
    size_t group_count = timeline->holders[HOLDER_SITE].count;
    uint32_t *sites = xcalloc(group_count, sizeof *sites), count = 0;
    struct id_map indexes = {0};
    for (size_t i = 0; i < group_count; i++) {
        struct holder group = holders[i];
        struct blamed_frame blamed = blame_stack(timeline->builder->blame, group.id);
        uint32_t label = label_of_site(timeline->labels, &blamed);
        sites[i] = id_map_intern(&indexes, label, count);
        struct holder *site = &holders[sites[i]];
        if (sites[i] == count)
            holders[count++] = (struct holder){.id = label};
        site->peak_bytes += group.peak_bytes;
        site->greatest_bytes = MAX(site->greatest_bytes, group.greatest_bytes);
        add_saturating(&site->live_bytes, group.live_bytes);
    }
    timeline->holders[HOLDER_SITE].count = count;
    uint64_t *sums = xcalloc(count, sizeof *sums);
    for (size_t i = 0; i < timeline->points.count; i++)
        join_holdings(timeline, &timeline->points.items[i], sites, sums);
    id_map_release(&indexes);
    free(sums);
    free(sites);
}

static void sort_holders(struct timeline *timeline, enum holder_kind kind) {
    size_t count = timeline->holders[kind].count;
    struct holder *unsorted = timeline->holders[kind].items;
    struct holding *order = xcalloc(count, sizeof *order);
    for (uint32_t i = 0; i < count; i++) {
        // What several processes left behind may never have been held at one time.
        if (timeline->builder->analysis->trace->processes.count == 1)
            unsorted[i].greatest_bytes = MAX(unsorted[i].greatest_bytes, unsorted[i].live_bytes);
        order[i] = (struct holding){i, unsorted[i].greatest_bytes};
    }
    qsort(order, count, sizeof *order, compare_holdings);
    struct holder *sorted = xcalloc(count, sizeof *sorted);
    uint32_t *places = xcalloc(count, sizeof *places);
    for (uint32_t i = 0; i < count; i++) {
        sorted[i] = unsorted[order[i].holder];
        places[order[i].holder] = i;
    }
    for (size_t i = 0; i < timeline->points.count; i++) {
        struct timeline_point *point = &timeline->points.items[i];
        for (size_t j = 0; j < point->holdings[kind].count; j++)
            point->holdings[kind].items[j].holder = places[point->holdings[kind].items[j].holder];
    }
    timeline->holders[kind].items = sorted;
    timeline->holders[kind].capacity = count;
    free(unsorted);
    free(order);
    free(places);
}

static void release_builder(struct timeline_builder *builder) {
    for (size_t kind = 0; kind < HOLDER_KINDS; kind++) {
        free(builder->share_tables[kind].shares.items);
        free(builder->share_tables[kind].share_numbers.items);
        free(builder->share_tables[kind].sums.items);
        id_map_release(&builder->share_tables[kind].holder_indexes);
    }
    free(builder->samples.items);
    id_map_release(&builder->sample_indexes);
    free(builder);
}

static void add_end_point(struct timeline *timeline) {
    struct timeline_builder *builder = timeline->builder;
    builder->point = (struct timeline_point){.start_ns = timeline->end_ns,
                                             .time_ns = timeline->end_ns,
                                             .live_bytes = builder->end_bytes};
    builder->instant++;
    for (size_t kind = 0; kind < builder->kind_count; kind++) {
        struct share_table *table = &builder->share_tables[kind];
        for (size_t i = 0; i < table->shares.count; i++)
            table->shares.items[i].held_bytes = table->shares.items[i].end_bytes;
        list_holdings(timeline, kind, false);
    }
    ARRAY_PUSH(&timeline->points, builder->point);
}

static void finish(void *context) {
    struct timeline *timeline = context;
    advance(timeline, timeline->end_ns);
    close_point(timeline);
    if (timeline->builder->adds_end)
        add_end_point(timeline);
    for (size_t kind = 0; kind < timeline->builder->kind_count; kind++) {
        add_live_bytes(timeline, kind);
        if (kind == HOLDER_SITE)
            join_sites(timeline);
        sort_holders(timeline, kind);
    }
}

static void follow_end(void *context) {
    struct timeline *timeline = context;
    timeline->end_ns = MAX(timeline->end_ns, timeline->builder->analysis->trace->end_ns);
}

struct model timeline_model(struct timeline *timeline) {
    return (struct model){{.context = timeline,
                           .on_alloc = on_alloc,
                           .on_block_end = on_block_end,
                           .on_resident = on_resident,
                           .on_process_end = on_process_end,
                           .on_trace_growth = follow_end,
                           .on_mark = on_mark},
                          .finish = finish};
}

void timeline_destroy(struct timeline *timeline) {
    if (!timeline)
        return;
    release_builder(timeline->builder);
    for (size_t i = 0; i < timeline->points.count; i++)
        release_holdings(&timeline->points.items[i]);
    for (size_t kind = 0; kind < HOLDER_KINDS; kind++)
        free(timeline->holders[kind].items);
    labels_destroy(timeline->labels);
    free(timeline->points.items);
    mark_digest_release(&timeline->marks);
    free(timeline);
}

enum holder_kind timeline_usual_kind(const struct timeline *timeline) {
    uint64_t in_spans = 0;
    for (size_t i = 0; i < timeline->holders[HOLDER_SPAN].count; i++) {
        const struct holder *holder = &timeline->holders[HOLDER_SPAN].items[i];
        in_spans += holder->id == ROOT_PATH ? 0 : holder->peak_bytes;
    }
    uint64_t peak_bytes = timeline->points.items[timeline->peak_point].live_bytes;
    return in_spans > peak_bytes / 10 ? HOLDER_SPAN : HOLDER_SITE;
}

uint64_t timeline_layers(const struct timeline_point *point, enum holder_kind kind, size_t count,
                         uint64_t *bytes) {
    uint64_t rest = point->live_bytes;
    for (size_t i = 0; i < count; i++)
        bytes[i] = 0;
    for (size_t i = 0; i < point->holdings[kind].count; i++) {
        struct holding holding = point->holdings[kind].items[i];
        if (holding.holder < count) {
            bytes[holding.holder] = holding.bytes;
            rest -= holding.bytes;
        }
    }
    return rest;
}
