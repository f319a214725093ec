#include "analyze/model/costs/cost_table.h"

#include "analyze/replay/replay.h"
#include "analyze/support/ordering.h"

#include <string.h>

struct costs costs_of_site(const struct site_costs *site) {
    struct costs costs = {0};
    memcpy(&costs.value[METRIC_ALLOCATIONS], site->values, sizeof site->values);
    if (site->variances)
        memcpy(costs.variance, site->variances->of_metric, sizeof costs.variance);
    return costs;
}

struct costs self_costs_of_path(const struct path_costs *path) {
    return (struct costs){{[METRIC_TIME] = path->self.time_ns,
                           [METRIC_CORRECTED_TIME] = path->self.corrected_time_ns,
                           [METRIC_LATENCY] = path->self.latency_ns,
                           [METRIC_SPANS] = path->self.span_count,
                           [METRIC_NET_BYTES] = path->self.net_bytes,
                           [METRIC_DEALLOCATIONS] = path->self.deallocations,
                           [METRIC_FREED_BYTES] = path->self.freed_bytes},
                          {[METRIC_DEALLOCATIONS] = path->self.deallocations_variance,
                           [METRIC_FREED_BYTES] = path->self.freed_variance}};
}

HOT_INLINE struct path_costs *path_at(struct cost_table *table, uint32_t path) {
    return PACKED_AT(&table->paths, struct path_costs, path);
}

struct path_costs table_path(const struct cost_table *table, uint32_t path) {
    return PACKED_VALUE(&table->paths, struct path_costs, path);
}

HOT_INLINE struct site_costs *site_at(struct cost_table *table, size_t id) {
    return PACKED_AT(&table->sites, struct site_costs, id);
}

HOT_INLINE struct site_costs *site_of(struct cost_table *table, const struct block *block) {
    uint32_t id = table->ignores_stacks ? pair_intern(&table->site_ids, block->path, ROOT_STACK)
                                        : pair_intern(&table->site_ids, block->stack, block->path);
    if (__builtin_expect(id == table->sites.count, 0)) {
        table->has_sites_in_spans |= block->path != ROOT_PATH;
        *site_at(table, id) = (struct site_costs){
            block->path, .stack = table->ignores_stacks ? ROOT_STACK : block->stack};
    }
    return site_at(table, id);
}

// A site that has not changed since the latest peak still holds what it held then. So its share of
// the peak is saved just before its first change, and a new peak costs nothing.
HOT_INLINE void save_share_of_peak(const struct cost_table *table, struct site_costs *site) {
    if (site->peak_number == table->peak_number)
        return;
    site->peak_number = table->peak_number;
    SITE_VALUE(site, METRIC_PEAK_BYTES) = site->held_bytes;
    struct site_variances *variances = site->variances;
    if (variances)
        variances->of_metric[METRIC_PEAK_BYTES] = variances->held > 0 ? variances->held : 0;
}

struct site_costs table_site(const struct cost_table *table, size_t index) {
    size_t id = table->site_order ? table->site_order[index] : index;
    struct site_costs site = PACKED_VALUE(&table->sites, struct site_costs, id);
    save_share_of_peak(table, &site);
    return site;
}

void cost_table_add_site(struct cost_table *table, struct site_costs site) {
    site.peak_number = table->peak_number;
    size_t id = table->sites.count;
    *site_at(table, id) = site;
    path_at(table, ROOT_PATH)->is_used = true;
}

HOT_INLINE bool is_sampled(const struct block *block) {
    return block->bytes != block->size_bytes || block->count > 1;
}

static struct site_variances *variances_of(struct cost_table *table, struct site_costs *site) {
    if (!site->variances)
        ARRAY_PUSH(&table->variances, site->variances = xcalloc(1, sizeof *site->variances));
    return site->variances;
}

HOT_INLINE void add_bytes(struct cost_table *table, struct site_costs *site, enum metric metric,
                          const struct block *block) {
    add_saturating(&SITE_VALUE(site, metric), block->bytes);
    if (is_sampled(block))
        variances_of(table, site)->of_metric[metric] += block_bytes_variance(block);
}

HOT_INLINE void add_count(struct cost_table *table, struct site_costs *site, enum metric metric,
                          const struct block *block) {
    SITE_VALUE(site, metric) += block->count;
    if (block->count > 1)
        variances_of(table, site)->of_metric[metric] += block_count_variance(block);
}

HOT_INLINE void hold(struct cost_table *table, struct site_costs *site, const struct block *block) {
    save_share_of_peak(table, site);
    site->held_bytes += block->bytes;
    if (is_sampled(block))
        variances_of(table, site)->held += block_bytes_variance(block);
    table->held_bytes += block->bytes;
    if (table->held_bytes > table->peak_bytes) {
        table->peak_bytes = table->held_bytes;
        table->peak_number++;
    }
}

HOT_INLINE void let_go(struct cost_table *table, struct site_costs *site,
                       const struct block *block) {
    save_share_of_peak(table, site);
    site->held_bytes -= block->bytes;
    if (is_sampled(block))
        variances_of(table, site)->held -= block_bytes_variance(block);
    table->held_bytes -= block->bytes;
}

HOT_INLINE void on_alloc(void *context, const struct block *block, bool is_realloc) {
    (void)is_realloc;
    struct cost_table *table = context;
    struct site_costs *site = site_of(table, block);
    add_count(table, site, METRIC_ALLOCATIONS, block);
    add_bytes(table, site, METRIC_ALLOCATED_BYTES, block);
    hold(table, site, block);
}

HOT_INLINE void add_free(struct cost_table *table, struct site_costs *site,
                         const struct block *block, const struct deallocation *freed) {
    add_count(table, site, METRIC_DEALLOCATIONS, block);
    add_bytes(table, site, METRIC_FREED_BYTES, block);
    if (freed->is_temporary)
        add_count(table, site, METRIC_TEMPORARY_ALLOCATIONS, block);
    struct path_costs *path = path_at(table, freed->path);
    path->self.deallocations += block->count;
    add_saturating(&path->self.freed_bytes, block->bytes);
    if (is_sampled(block)) {
        path->self.deallocations_variance += block_count_variance(block);
        path->self.freed_variance += block_bytes_variance(block);
    }
}

HOT_INLINE void add_end(struct cost_table *table, struct site_costs *site,
                        const struct block *block, const struct block_end *end) {
    let_go(table, site, block);
    if (end->is_persistent)
        add_bytes(table, site, METRIC_PERSISTENT_BYTES, block);
    if ((end->fate == BLOCK_LIVE && !table->live_means_held) || end->fate == BLOCK_LIVE_AT_STOP) {
        add_bytes(table, site, METRIC_LIVE_BYTES, block);
        add_count(table, site, METRIC_LIVE_BLOCKS, block);
    }
}

static void on_free(void *table, const struct block *block, const struct deallocation *freed) {
    add_free(table, site_of(table, block), block, freed);
}

static void on_block_end(void *table, const struct block *block, const struct block_end *end) {
    add_end(table, site_of(table, block), block, end);
}

HOT_INLINE void on_free_and_end(void *table, const struct block *block,
                                const struct block_end *end) {
    struct site_costs *site = site_of(table, block);
    add_free(table, site, block, end->deallocation);
    add_end(table, site, block, end);
}

static void on_heap_run(void *context, const struct heap_run *run) {
    tell_heap_run(
        run, (struct listener){context, .on_alloc = on_alloc, .on_block_end = on_free_and_end});
}

static void add_samples(struct cost_table *table, struct cpu_site added) {
    uint32_t id = id_map_intern(&table->cpu_site_ids, id_pair(added.path, added.stack),
                                table->cpu_sites.count);
    struct cpu_site *site = ARRAY_AT(&table->cpu_sites, id);
    *site = (struct cpu_site){added.path, added.stack, site->sample_count + added.sample_count,
                              saturating_sum(site->cpu_ns, added.cpu_ns)};
}

static void on_cpu_sample(void *context, const struct cpu_sample *sample) {
    struct cost_table *table = context;
    add_samples(table,
                (struct cpu_site){sample->path, table->ignores_stacks ? ROOT_STACK : sample->stack,
                                  1, sample->cpu_ns});
}

static void add_counters(struct cost_table *table, struct path_costs *path,
                         const struct span_instance *span) {
    for (size_t i = 0; i < span->counters.count; i++) {
        struct span_counter counter = span->counters.items[i];
        uint32_t index = id_map_intern(&table->counter_indexes, id_pair(span->path, counter.name),
                                       path->counters.count);
        counter_add(ARRAY_AT(&path->counters, index), &counter);
    }
}

static void on_span_end(void *context, const struct span_instance *span) {
    struct cost_table *table = context;
    struct path_costs *path = path_at(table, span->path);
    path->is_used = true;
    table->has_spans |= span->path != ROOT_PATH;
    table->has_tasks |= span->kind == SPAN_TASK;
    path->count += adds_to_count(span->kind);
    path->unfinished_count += adds_to_count(span->kind) && span->is_unfinished;
    path->self.time_ns += span->self.time_ns;
    path->self.corrected_time_ns += span->self.corrected_time_ns;
    add_saturating(&path->self.latency_ns, span->self.latency_ns);
    path->self.span_count += span->self.span_count;
    add_saturating(&path->self.net_bytes, span->self.net_bytes);
    if (!span->is_recursion)
        add_saturating(&path->total_persistent_bytes,
                       span->total.persistent_bytes - span->deferred_bytes);
    if (span->stands_for_outer)
        add_saturating(&path->outer_persistent_bytes, span->total.persistent_bytes);
    add_counters(table, path, span);
}

static int compare_cpu_sites(const void *left, const void *right) {
    const struct cpu_site *a = left, *b = right;
    return compare_numbers(id_pair(a->path, a->stack), id_pair(b->path, b->stack));
}

static void order_sites(struct cost_table *table) {
    uint32_t *paths = xcalloc(table->sites.count, sizeof *paths);
    uint32_t *stacks = xcalloc(table->sites.count, sizeof *stacks);
    for (size_t i = 0; i < table->sites.count; i++) {
        struct site_costs site = table_site(table, i);
        paths[i] = site.path;
        stacks[i] = site.stack;
        // A site may have frees alone, of blocks from a process or thread that was not chosen.
        bool is_used =
            SITE_VALUE(&site, METRIC_ALLOCATIONS) || SITE_VALUE(&site, METRIC_ALLOCATED_BYTES);
        if (site.path >= table->paths.count || (is_used && !table_path(table, site.path).is_used))
            path_at(table, site.path)->is_used |= is_used;
    }
    if (table->has_spans)
        table->site_order = order_by_keys(order_by_keys(NULL, table->sites.count, stacks),
                                          table->sites.count, paths);
    free(paths);
    free(stacks);
}

static void finish(void *context) {
    struct cost_table *table = context;
    id_map_release(&table->cpu_site_ids);
    ARRAY_SORT(&table->cpu_sites, compare_cpu_sites);
    pair_index_release(&table->site_ids);
    path_at(table, ROOT_PATH)->is_used = true;
    if (table->has_spans || table->has_sites_in_spans)
        order_sites(table);
}

// An overlapping process's blocks count only towards the peak.
static void on_overlapping_alloc(void *table, const struct block *block, bool is_realloc) {
    (void)is_realloc;
    hold(table, site_of(table, block), block);
}

static void on_overlapping_block_end(void *table, const struct block *block,
                                     const struct block_end *end) {
    (void)end;
    let_go(table, site_of(table, block), block);
}

static void *split(void *context, struct analysis *analysis, model_list *models) {
    (void)analysis;
    const struct cost_table *table = context;
    struct cost_table *shard = xcalloc(1, sizeof *shard);
    shard->ignores_stacks = table->ignores_stacks;
    shard->live_means_held = table->live_means_held;
    ARRAY_PUSH(models, cost_table_model(shard));
    ARRAY_PUSH(models, (struct model){.listener = {shard, .wants_overlapping = true,
                                                   .on_alloc = on_overlapping_alloc,
                                                   .on_block_end = on_overlapping_block_end}});
    return shard;
}

static void merge_site(struct cost_table *table, const struct site_costs *added,
                       const struct shard_place *place) {
    struct site_costs *site =
        site_of(table, &(struct block){.stack = place->ids.stacks[added->stack]});
    save_share_of_peak(table, site);
    for (enum metric metric = METRIC_ALLOCATIONS; metric < METRIC_COUNT; metric++) {
        if (metric == METRIC_PEAK_BYTES && !place->has_peak)
            continue;
        add_saturating(&SITE_VALUE(site, metric), SITE_VALUE(added, metric));
        if (added->variances)
            variances_of(table, site)->of_metric[metric] += added->variances->of_metric[metric];
    }
}

// A shard has no spans, so the root is its only path.
static void merge(void *context, void *state, const struct shard_place *place) {
    struct cost_table *table = context, *shard = state;
    table->peak_number += place->has_peak; // nothing is held now, so all earlier shares become 0
    for (size_t i = 0; i < shard->sites.count; i++) {
        struct site_costs site = table_site(shard, i);
        merge_site(table, &site, place);
    }
    for (size_t i = 0; i < shard->cpu_sites.count; i++) {
        struct cpu_site site = shard->cpu_sites.items[i];
        site.stack = place->ids.stacks[site.stack];
        add_samples(table, site);
    }
    struct path_costs *root = path_at(table, ROOT_PATH), added = *path_at(shard, ROOT_PATH);
    add_saturating(&root->total_persistent_bytes, added.total_persistent_bytes);
    add_saturating(&root->self.net_bytes, added.self.net_bytes);
    root->self.deallocations += added.self.deallocations;
    add_saturating(&root->self.freed_bytes, added.self.freed_bytes);
    root->self.deallocations_variance += added.self.deallocations_variance;
    root->self.freed_variance += added.self.freed_variance;
    cost_table_release(shard);
    free(shard);
}

struct model cost_table_model(struct cost_table *table) {
    return (struct model){{.context = table,
                           .on_alloc = on_alloc,
                           .on_free = on_free,
                           .on_block_end = on_block_end,
                           .on_heap_run = on_heap_run,
                           .on_cpu_sample = on_cpu_sample,
                           .on_span_end = on_span_end},
                          .finish = finish,
                          .split = split,
                          .merge = merge};
}

void cost_table_release(struct cost_table *table) {
    pair_index_release(&table->site_ids);
    id_map_release(&table->cpu_site_ids);
    for (size_t i = 0; table->counter_indexes.count && i < table->paths.count; i++)
        free(table_path(table, i).counters.items);
    id_map_release(&table->counter_indexes);
    packed_array_release(&table->paths);
    for (size_t i = 0; i < table->variances.count; i++)
        free(table->variances.items[i]);
    free(table->variances.items);
    packed_array_release(&table->sites);
    free(table->site_order);
    free(table->cpu_sites.items);
    *table = (struct cost_table){0};
}
