// Matches the pointers of a scan with the blocks that were live at that instant.
#include "analyze/replay/block_index.h"
#include "analyze/replay/root_map.h"

#include <string.h>

enum { BATCH = 256 };

// No block is larger, or lies higher, so that ends cannot overflow.
#define MAX_ADDRESS (UINT64_C(1) << 60)

// How far past its size a program may use a block.
enum slack { SLACK_NONE, SLACK_OF_GLIBC, SLACK_OF_SIZE_CLASSES };

struct builder {
    struct heap_graph *graph;
    struct root_map roots;
    enum slack slack;
    bool is_inheriting;
    ARRAY(struct graph_block) blocks;
    ARRAY(uint32_t) edges;
    uint32_t source;        // the first block that may hold the next place
    uint32_t started_count; // of blocks whose first edge is set
};

static void add_block(const struct live_block *live, void *context) {
    struct builder *builder = context;
    if (live->address >= MAX_ADDRESS || live->size_bytes >= MAX_ADDRESS)
        return;
    if (live->is_hidden)
        ARRAY_PUSH(&builder->roots.hidden_blocks.list,
                   (struct root_area){live->address,
                                      live->size_bytes ? live->address + live->size_bytes : 0,
                                      .kind = ROOT_IN_UNKNOWN});
    else
        ARRAY_PUSH(&builder->blocks,
                   (struct graph_block){live->address, live->size_bytes,
                                        live->is_counted && !builder->is_inheriting,
                                        builder->is_inheriting, .stack = live->stack, live->path});
}

static uint64_t end_of(const struct graph_block *block) {
    return block->address + (block->size_bytes ? block->size_bytes : 1);
}

// An inherited block that the process's own overlaps had been freed. Of two inherited ones that
// overlap we cannot tell which was there, so one takes in the other.
static void drop_overlaps(struct heap_graph *graph) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < graph->block_count; i++) {
        struct graph_block block = graph->blocks[i], *last = kept ? &graph->blocks[kept - 1] : NULL;
        if (!last || block.address >= end_of(last) || (!last->is_inherited && !block.is_inherited))
            graph->blocks[kept++] = block;
        else if (last->is_inherited && !block.is_inherited)
            *last = block;
        else if (last->is_inherited && end_of(&block) > end_of(last))
            last->size_bytes = end_of(&block) - last->address;
    }
    graph->block_count = kept;
}

static void gather_blocks(struct builder *builder, const struct replay *replay,
                          const struct process_state *process) {
    const struct live_block *live = replay->store.blocks.items;
    builder->blocks.items = array_reserve(NULL, &builder->blocks.capacity, process->heap.count + 1,
                                          sizeof(struct graph_block));
    for (size_t i = 0; i < process->heap.bucket_count; i++)
        for (uint32_t index = process->heap.buckets[i]; index; index = live[index].next)
            add_block(&live[index], builder);
    builder->is_inheriting = true;
    visit_inherited_blocks(replay, process, add_block, builder);

    struct heap_graph *graph = builder->graph;
    graph->blocks = builder->blocks.items;
    graph->block_count = (uint32_t)builder->blocks.count;
    sort_graph_blocks(&graph->blocks, graph->block_count);
    drop_overlaps(graph);
    graph->index = block_index_create(graph->blocks, graph->block_count);
}

// A block from a pause has no size, so it may reach the next one.
static void bound_hidden_blocks(struct builder *builder) {
    const struct heap_graph *graph = builder->graph;
    for (size_t i = 0; i < builder->roots.hidden_blocks.list.count; i++) {
        struct root_area *hidden = &builder->roots.hidden_blocks.list.items[i];
        uint32_t next = block_index_find(graph->index, hidden->start) + 1;
        if (!hidden->end)
            hidden->end = next < graph->block_count ? graph->blocks[next].address : MAX_ADDRESS;
    }
}

static void mark_blocks_out_of_sight(struct heap_graph *graph, const struct scan_layout *layout) {
    size_t next = 0;
    uint64_t start = 0, end = 0; // of adjoining regions that have blocks
    for (uint32_t i = 0; i < graph->block_count; i++) {
        struct graph_block *block = &graph->blocks[i];
        for (; next < layout->regions.count && layout->regions.items[next].start < end_of(block);
             next++) {
            struct scanned_region region = layout->regions.items[next];
            if (!(region.flags & REGION_HAS_BLOCKS))
                continue;
            start = region.start == end ? start : region.start;
            end = region.end;
        }
        block->is_out_of_sight = block->address < start || end_of(block) > end;
    }
}

static uint64_t usable_end(const struct builder *builder, uint32_t index) {
    const struct graph_block *block = &builder->graph->blocks[index];
    if (builder->slack == SLACK_NONE)
        return end_of(block);
    // glibc rounds up to 8 more than a multiple of 16, and keeps a remainder of 16 with the block.
    uint64_t size_bytes = block->size_bytes > 16 ? block->size_bytes : 17;
    uint64_t end =
        block->address + (builder->slack == SLACK_OF_GLIBC ? ((size_bytes + 7) & ~UINT64_C(15)) + 24
                                                           : size_bytes + size_bytes / 4 + 16);
    return index + 1 < builder->graph->block_count && block[1].address < end ? block[1].address
                                                                             : end;
}

static void add_edge(struct builder *builder, uint32_t from, uint32_t to) {
    uint32_t *first_edge = builder->graph->first_edge, count = (uint32_t)builder->edges.count;
    while (builder->started_count <= from)
        first_edge[builder->started_count++] = count;
    if (from != to && (count == first_edge[from] || builder->edges.items[count - 1] != to))
        ARRAY_PUSH(&builder->edges, to);
}

static void add_root(struct builder *builder, struct root_pointer root, uint32_t block) {
    root.block = block;
    ARRAY_PUSH(&builder->graph->roots, root);
}

// The block that has the word, or NO_ID. Places rise.
static uint32_t source_of(struct builder *builder, uint64_t place) {
    const struct heap_graph *graph = builder->graph;
    while (builder->source + 1 < graph->block_count &&
           graph->blocks[builder->source + 1].address <= place)
        builder->source++;
    bool is_inside = graph->block_count && graph->blocks[builder->source].address <= place &&
                     place < MAX_ADDRESS &&
                     place + SCAN_WORD_BYTES <= usable_end(builder, builder->source);
    return is_inside ? builder->source : NO_ID;
}

static void add_batch(struct builder *builder, const struct scanned_pointer *pointers,
                      size_t count) {
    uint32_t sources[BATCH], targets[BATCH];
    uint64_t values[BATCH] = {0};
    struct root_pointer roots[BATCH];
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t source = source_of(builder, pointers[i].place);
        if (source != NO_ID || root_map_find(&builder->roots, pointers[i].place, &roots[kept])) {
            sources[kept] = source;
            values[kept++] = pointers[i].value;
        }
    }
    block_index_find_all(builder->graph->index, values, targets, kept);
    for (size_t i = 0; i < kept; i++) {
        if (targets[i] == NO_ID || values[i] >= usable_end(builder, targets[i]))
            continue;
        if (sources[i] == NO_ID)
            add_root(builder, roots[i], targets[i]);
        else
            add_edge(builder, sources[i], targets[i]);
    }
}

static void add_pointers(void *builder, const struct scanned_pointer *pointers, size_t count) {
    for (size_t done = 0; done < count; done += BATCH)
        add_batch(builder, pointers + done, count - done < BATCH ? count - done : BATCH);
}

static void add_registers(struct builder *builder, const struct scan_layout *layout) {
    for (size_t i = 0; i < layout->registers.count; i++) {
        struct register_value held = layout->registers.items[i];
        uint32_t block = block_index_find(builder->graph->index, held.value);
        if (block != NO_ID && held.value < usable_end(builder, block))
            add_root(builder, (struct root_pointer){.owner = held.tid, .kind = ROOT_IN_REGISTER},
                     block);
    }
}

static bool link_blocks(struct builder *builder, struct replay *replay,
                        const struct scan_layout *layout) {
    struct heap_graph *graph = builder->graph;
    if (layout->flags & LAYOUT_BLOCKS_HAVE_SLACK)
        builder->slack = strstr(builder->roots.process->info->allocator, "/libc.")
                             ? SLACK_OF_GLIBC
                             : SLACK_OF_SIZE_CLASSES;
    bound_hidden_blocks(builder);
    mark_blocks_out_of_sight(graph, layout);
    root_map_prepare(&builder->roots, replay->catalog, layout);
    graph->first_edge =
        xreallocarray(NULL, (size_t)graph->block_count + 1, sizeof *graph->first_edge);
    bool is_sound = scan_pointers_read(replay->trace, graph->scan, add_pointers, builder);
    add_registers(builder, layout);
    add_edge(builder, graph->block_count, graph->block_count); // closes the last block's edges
    graph->edges = builder->edges.items;
    return is_sound && builder->edges.count < UINT32_MAX;
}

static struct heap_graph *build_graph(struct replay *replay, const struct trace_scan *scan) {
    const struct process_state *process = &replay->processes[scan->process];
    const struct trace_process *info = process->info;
    struct heap_graph *graph = xcalloc(1, sizeof *graph);
    *graph =
        (struct heap_graph){scan, .sample_interval_bytes = info->sample_interval_bytes, .users = 1};
    struct scan_layout layout;
    bool is_sound = scan_layout_read(replay->trace, scan, &layout);
    graph->knows_all_blocks = !(layout.flags & LAYOUT_HAS_UNKNOWN_BLOCK) &&
                              !info->sample_interval_bytes && !info->bypass &&
                              !(info->flags & PROCESS_OWN_MALLOC) && !process->has_unknown_blocks;
    struct builder builder = {graph,
                              .roots = {process, .knows_all_blocks = graph->knows_all_blocks}};
    if (is_sound) {
        gather_blocks(&builder, replay, process);
        is_sound = link_blocks(&builder, replay, &layout);
    }
    root_map_release(&builder.roots);
    scan_layout_release(&layout);
    if (is_sound)
        return graph;
    heap_graph_drop(graph);
    return NULL;
}

struct heap_graph *replay_heap_graph(struct replay *replay) {
    if (!replay->graph && scan_has_pointers(replay->scan))
        replay->graph = build_graph(replay, replay->scan);
    if (replay->graph)
        replay->graph->users++;
    return replay->graph;
}

void heap_graph_drop(struct heap_graph *graph) {
    if (!graph || --graph->users)
        return;
    block_index_destroy(graph->index);
    free(graph->blocks);
    free(graph->first_edge);
    free(graph->edges);
    free(graph->roots.items);
    free(graph);
}

uint32_t heap_graph_find(const struct heap_graph *graph, uint64_t address) {
    uint32_t block = block_index_find(graph->index, address);
    return block != NO_ID && address < end_of(&graph->blocks[block]) ? block : NO_ID;
}

void play_scan(struct replay *replay, const struct trace_scan *scan) {
    const struct process_state *process = &replay->processes[scan->process];
    if (process->phase != PHASE_ALIVE || !process->result->is_chosen || !replay->is_past_from)
        return;
    replay->scan = scan;
    NOTIFY(process, on_scan, scan);
    heap_graph_drop(replay->graph);
    replay->graph = NULL;
}
