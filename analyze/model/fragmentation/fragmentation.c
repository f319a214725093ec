#include "analyze/model/fragmentation/fragmentation.h"

#include "analyze/model/fragmentation/page_map.h"
#include "analyze/model/naming/labels.h"

#include <sys/param.h>

// A size class is among a site's sizes if it has this share of the site's pinned bytes.
enum { TELLING_SIZE_SHARE = 20 };

// The live blocks of one stack and size class.
struct cell {
    struct pinning sum;
    uint32_t stack;
    uint32_t size_index;
    uint32_t site_index;
};

struct stored_block {
    uint64_t address;
    uint64_t size_bytes;
    uint32_t stack;
    uint32_t process;
};

// A forked process shares its pages with what its ancestors held at their forks.
struct census {
    struct fragmentation *result;
    uint64_t page_bytes;
    bool is_fork;
    uint64_t *cutoffs_ns; // by process: its events count if they are earlier; 0 for a stranger
    struct page_map pages;
    ARRAY(struct stored_block) stored; // of a fork: its live blocks, and those that it inherited
    struct id_map last_freers; // by address: the last process to free an inherited block there
    struct id_map size_indexes, cell_indexes;
    ARRAY(struct cell) cells;
};

static void add_pinning(struct pinning *sum, const struct pinning *part) {
    sum->least_bytes =
        sum->live_blocks ? MIN(sum->least_bytes, part->least_bytes) : part->least_bytes;
    sum->greatest_bytes = MAX(sum->greatest_bytes, part->greatest_bytes);
    sum->pinned_bytes += part->pinned_bytes;
    sum->sparse_bytes += part->sparse_bytes;
    add_saturating(&sum->live_bytes, part->live_bytes);
    sum->live_blocks += part->live_blocks;
}

static void count_block(struct census *census, uint64_t address, uint64_t bytes, uint32_t stack) {
    struct pinned pinned = page_map_take_share(&census->pages, address, bytes);
    uint32_t size_index =
        id_map_intern(&census->size_indexes, size_class(bytes), census->size_indexes.count);
    uint32_t index =
        id_map_intern(&census->cell_indexes, id_pair(stack, size_index), census->cells.count);
    struct cell *cell = ARRAY_AT(&census->cells, index);
    cell->stack = stack;
    cell->size_index = size_index;
    add_pinning(&cell->sum,
                &(struct pinning){pinned.bytes, pinned.sparse_bytes, bytes, 1, bytes, bytes});
    if (bytes < census->page_bytes)
        census->result->overhead_bytes += census->result->allocator->occupied_bytes(bytes) - bytes;
}

static void on_alloc(void *context, const struct block *block, bool is_realloc) {
    (void)is_realloc;
    struct census *census = context;
    if (block->time_ns < census->cutoffs_ns[block->process])
        page_map_add(&census->pages, block->address, block->size_bytes);
}

// Goes by the address alone: `block` may be one that the parent allocated just after the fork.
static void on_free(void *context, const struct block *block, const struct deallocation *freed) {
    struct census *census = context;
    if (freed->is_inherited && freed->time_ns < census->cutoffs_ns[freed->process])
        id_map_set(&census->last_freers, block->address, freed->process);
}

// Without a fork the map is final when the first live block comes, so none need be stored.
static void on_block_end(void *context, const struct block *block, const struct block_end *end) {
    struct census *census = context;
    uint64_t cutoff_ns = census->cutoffs_ns[block->process];
    if (block->time_ns >= cutoff_ns)
        return;
    if ((end->fate == BLOCK_FREED || end->fate == BLOCK_OVERWRITTEN) && end->time_ns < cutoff_ns)
        page_map_remove(&census->pages, block->address, block->size_bytes);
    else if (!census->is_fork)
        count_block(census, block->address, block->size_bytes, block->stack);
    else
        ARRAY_PUSH(&census->stored, (struct stored_block){block->address, block->size_bytes,
                                                          block->stack, block->process});
}

// A process's id is higher than its ancestors'.
static void count_stored_blocks(struct census *census) {
    struct stored_block *blocks = census->stored.items;
    size_t count = 0;
    for (size_t i = 0; i < census->stored.count; i++) {
        uint32_t freer = id_map_find(&census->last_freers, blocks[i].address);
        if (freer != NO_ID && freer > blocks[i].process)
            page_map_remove(&census->pages, blocks[i].address, blocks[i].size_bytes);
        else
            blocks[count++] = blocks[i];
    }
    for (size_t i = 0; i < count; i++)
        count_block(census, blocks[i].address, blocks[i].size_bytes, blocks[i].stack);
}

static bool take_census(struct census *census, struct analysis *analysis, struct error *error) {
    struct process_moment moment = census->result->moment;
    const struct trace_process *processes = analysis->trace->processes.items;
    census->cutoffs_ns[moment.process] = UINT64_MAX;
    for (const struct trace_process *child = &processes[moment.process];
         child->is_fork && child->parent != NO_ID; child = &processes[child->parent])
        census->cutoffs_ns[child->parent] = child->fork_ns + 1;

    struct replay_options options = analysis->options;
    options.pid = census->is_fork ? 0 : processes[moment.process].pid;
    if (!moment.is_end) {
        options.to = moment.at;
        options.has_to = true;
    }
    struct replay *replay = replay_create(analysis->trace, analysis->catalog, &options);
    replay_listen(replay, &(struct listener){.context = census,
                                             .on_alloc = on_alloc,
                                             .on_free = on_free,
                                             .on_block_end = on_block_end});
    bool done = replay_run(replay, error);
    replay_destroy(replay);
    count_stored_blocks(census);
    return done;
}

static void sum_by_site(struct census *census, struct analysis *analysis, struct blame *blame) {
    struct fragmentation *result = census->result;
    struct labels *labels = labels_create(analysis, NULL, true);
    struct id_map indexes = {0};
    for (size_t i = 0; i < census->cells.count; i++) {
        struct cell *cell = &census->cells.items[i];
        struct blamed_frame blamed = blame_stack(blame, cell->stack);
        uint32_t label = label_of_site(labels, &blamed);
        cell->site_index = id_map_intern(&indexes, label, result->sites.count);
        struct pinning_site *site = ARRAY_AT(&result->sites, cell->site_index);
        site->site = blamed;
        add_pinning(&site->sum, &cell->sum);
        add_pinning(ARRAY_AT(&result->sizes, cell->size_index), &cell->sum);
        add_pinning(&result->whole, &cell->sum);
    }
    id_map_release(&indexes);
    labels_destroy(labels);
}

// One large block among a million small ones is not what a site's sizes should show.
static void narrow_sizes(const struct census *census) {
    struct pinning_site *sites = census->result->sites.items;
    struct id_map indexes = {0};
    ARRAY(struct cell) classes = {0};
    for (size_t i = 0; i < census->cells.count; i++) {
        const struct cell *cell = &census->cells.items[i];
        uint32_t index =
            id_map_intern(&indexes, id_pair(cell->site_index, cell->size_index), classes.count);
        struct cell *class = ARRAY_AT(&classes, index);
        class->site_index = cell->site_index;
        add_pinning(&class->sum, &cell->sum);
    }
    struct pinning *telling = xcalloc(census->result->sites.count, sizeof *telling);
    for (size_t i = 0; i < classes.count; i++) {
        const struct cell *class = &classes.items[i];
        if (class->sum.pinned_bytes >=
            sites[class->site_index].sum.pinned_bytes / TELLING_SIZE_SHARE)
            add_pinning(&telling[class->site_index], &class->sum);
    }
    for (size_t i = 0; i < census->result->sites.count; i++) {
        if (telling[i].live_blocks) {
            sites[i].sum.least_bytes = telling[i].least_bytes;
            sites[i].sum.greatest_bytes = telling[i].greatest_bytes;
        }
    }
    free(telling);
    free(classes.items);
    id_map_release(&indexes);
}

static int compare_pinnings(const void *left_pinning, const void *right_pinning) {
    const struct pinning *left = left_pinning, *right = right_pinning;
    return compare_numbers(right->pinned_bytes, left->pinned_bytes)
               ?: compare_numbers(right->live_bytes, left->live_bytes)
                      ?: compare_numbers(right->least_bytes, left->least_bytes);
}

static int compare_sites(const void *left_site, const void *right_site) {
    const struct pinning_site *left = left_site, *right = right_site;
    return compare_pinnings(&left->sum, &right->sum)
               ?: compare_numbers(left->site.stack, right->site.stack);
}

bool measure_fragmentation(struct fragmentation *fragmentation, struct analysis *analysis,
                           struct blame *blame, struct process_moment moment, struct error *error) {
    const struct trace_process *process = &analysis->trace->processes.items[moment.process];
    fragmentation->moment = moment;
    fragmentation->allocator = allocator_of(process);
    struct census census = {.result = fragmentation,
                            .page_bytes = process->page_bytes,
                            .is_fork = process->is_fork,
                            .cutoffs_ns =
                                xcalloc(analysis->trace->processes.count, sizeof(uint64_t))};
    page_map_init(&census.pages, process);
    bool done = take_census(&census, analysis, error);
    if (done && census.cells.count) {
        sum_by_site(&census, analysis, blame);
        narrow_sizes(&census);
        qsort(fragmentation->sites.items, fragmentation->sites.count, sizeof(struct pinning_site),
              compare_sites);
        qsort(fragmentation->sizes.items, fragmentation->sizes.count, sizeof(struct pinning),
              compare_pinnings);
    }
    fragmentation->overhead_bytes =
        MIN(fragmentation->overhead_bytes, fragmentation->whole.pinned_bytes);
    uint64_t explained_bytes = fragmentation->whole.live_bytes;
    add_saturating(&explained_bytes, fragmentation->whole.pinned_bytes);
    add_saturating(&explained_bytes, moment.mapped_bytes);
    fragmentation->other_bytes = moment.data_bytes - MIN(explained_bytes, moment.data_bytes);

    page_map_release(&census.pages);
    id_map_release(&census.last_freers);
    id_map_release(&census.size_indexes);
    id_map_release(&census.cell_indexes);
    free(census.cutoffs_ns);
    free(census.stored.items);
    free(census.cells.items);
    return done;
}

void fragmentation_release(struct fragmentation *fragmentation) {
    free(fragmentation->sites.items);
    free(fragmentation->sizes.items);
}
