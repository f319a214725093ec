#include "analyze/commands/export/firefox/allocations.h"

#include "analyze/commands/export/export.h"
#include "analyze/commands/export/firefox/columns.h"

// ROW_THREAD is NO_ID for a block that was allocated out of sight: before a fork or --from, or by
// another thread than --thread. FREE_THREAD is NO_ID if it was not freed, and FREE_PATH is its
// fate.
enum { BLOCK_PATH = 1, BLOCK_STACK, FREE_THREAD, FREE_PATH, FREE_CALLER };
enum { BLOCK_BYTES };

struct allocation_row {
    uint64_t time_ns;
    int64_t bytes;  // negative for a free
    uint32_t block; // serves as its address, which the viewer uses only to pair rows
    uint32_t stack;
    uint32_t thread;
};

static void add_unpaired_free(struct native_allocations *allocations) {
    if (allocations->unpaired_free.value[BLOCK_BYTES])
        slice_table_add(&allocations->blocks, &allocations->unpaired_free);
    allocations->unpaired_free.value[BLOCK_BYTES] = 0;
}

static void on_free(void *context, const struct block *block, const struct deallocation *freed) {
    struct native_allocations *allocations = context;
    add_unpaired_free(allocations);
    allocations->unpaired_address = block->address;
    allocations->unpaired_free =
        (struct slice_row){freed->time_ns,
                           freed->time_ns,
                           {NO_ID, 0, 0, freed->thread, freed->path, freed->caller},
                           {block->bytes}};
    if (freed->is_inherited)
        add_unpaired_free(allocations);
}

// Blocks of no bytes are left out: the viewer would take their frees for allocations.
static void on_block_end(void *context, const struct block *block, const struct block_end *end) {
    struct native_allocations *allocations = context;
    struct slice_row row = {block->time_ns,
                            end->time_ns,
                            {block->thread, block->path, block->stack, NO_ID, end->fate},
                            {block->bytes}};
    if (end->fate == BLOCK_FREED) {
        row.key[FREE_THREAD] = end->deallocation->thread;
        row.key[FREE_PATH] = end->deallocation->path;
        row.key[FREE_CALLER] = end->deallocation->caller;
        if (allocations->unpaired_address == block->address &&
            allocations->unpaired_free.key[FREE_THREAD] == row.key[FREE_THREAD])
            allocations->unpaired_free.value[BLOCK_BYTES] = 0;
    }
    if (block->bytes)
        slice_table_add(&allocations->blocks, &row);
}

struct model native_allocations_model(struct native_allocations *allocations) {
    return (struct model){
        {.context = allocations, .on_free = on_free, .on_block_end = on_block_end}, .finish = NULL};
}

static void add_row(struct native_allocations *allocations, struct allocation_row row) {
    uint32_t process = allocations->tracks->analysis->catalog->threads.items[row.thread].process;
    __auto_type rows = ARRAY_AT(&allocations->processes, process);
    ARRAY_PUSH(rows, row);
}

// A block that is neither freed nor live needs a row too, or the viewer would call it retained.
static void add_rows(struct native_allocations *allocations, uint32_t id,
                     struct shared_tables *shared) {
    const struct slice_row *block = &allocations->blocks.rows.items[id];
    const uint32_t *key = block->key;
    int64_t bytes = saturating_signed(block->value[BLOCK_BYTES]);
    if (key[ROW_THREAD] != NO_ID) {
        uint32_t stack = shared_site_stack(shared, key[BLOCK_PATH], key[BLOCK_STACK]);
        add_row(allocations,
                (struct allocation_row){block->start_ns, bytes, id, stack, key[ROW_THREAD]});
    }
    struct allocation_row freed = {block->end_ns, -bytes, id, NO_ID, key[ROW_THREAD]};
    if (key[FREE_THREAD] != NO_ID) {
        freed.stack = shared_caller_stack(shared, key[FREE_PATH], key[FREE_CALLER]);
        freed.thread = key[FREE_THREAD];
    } else if (key[FREE_PATH] == BLOCK_LOST_IN_EXEC) {
        freed.stack = shared_named_stack(shared, "[exec]");
    } else if (key[FREE_PATH] == BLOCK_OVERWRITTEN) {
        freed.stack = shared_named_stack(shared, "[missed free]");
    } else {
        return;
    }
    add_row(allocations, freed);
}

void native_allocations_finish(struct native_allocations *allocations,
                               struct shared_tables *shared) {
    add_unpaired_free(allocations);
    for (uint32_t id = 0; id < allocations->blocks.rows.count; id++)
        add_rows(allocations, id, shared);
}

static int compare_rows(const void *left, const void *right) {
    const struct allocation_row *a = left, *b = right;
    return compare_numbers(a->time_ns, b->time_ns) ?: compare_numbers(a->bytes < 0, b->bytes < 0);
}

// With --thread, the thread that freed a block may have no track.
static uint64_t thread_id(const struct tracks *tracks, uint32_t thread) {
    if (thread < tracks->threads.count && tracks->threads.items[thread].is_shown)
        return tracks->threads.items[thread].id;
    return tracks->analysis->catalog->threads.items[thread].tid;
}

void native_allocations_write(struct native_allocations *allocations, uint32_t process,
                              struct json *json) {
    size_t count = ARRAY_AT(&allocations->processes, process)->count;
    struct allocation_row *rows = allocations->processes.items[process].items;
    if (!count)
        return;
    qsort(rows, count, sizeof *rows, compare_rows);
    begin_table(json, "nativeAllocations", count);
    json_string(json, "weightType", "bytes");
    JSON_ARRAY(json, "time", count, write_ms(json, NULL, rows[i].time_ns));
    JSON_ARRAY(json, "weight", count, json_int(json, NULL, rows[i].bytes));
    JSON_ARRAY(json, "stack", count, write_index(json, rows[i].stack));
    JSON_ARRAY(json, "memoryAddress", count, write_index(json, rows[i].block));
    JSON_ARRAY(json, "threadId", count,
               json_uint(json, NULL, thread_id(allocations->tracks, rows[i].thread)));
    json_end_object(json);
}

void native_allocations_release(struct native_allocations *allocations) {
    for (size_t i = 0; i < allocations->processes.count; i++)
        free(allocations->processes.items[i].items);
    free(allocations->processes.items);
    slice_table_release(&allocations->blocks);
}
