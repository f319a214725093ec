#include "analyze/model/costs/window_table.h"
#include "tests/unit/unit.h"

enum { RUN_NS = 7680000 - 1, SLICE_NS = 64000, SLICES = 120, BLOCKS = 2560000 };

// Each block lives for a time of its own, so nearly each has a cell until the steps get longer.
TEST(too_many_cells_make_longer_steps_and_keep_the_slices) {
    struct window_table table;
    struct model model =
        window_table_model(&table, &(struct trace){.end_ns = RUN_NS}, MOST_STEPS_A_SLICE);
    static uint64_t missing[SLICES][SLICES];
    for (uint64_t i = 0; i < BLOCKS; i++) {
        uint64_t freed_ns = 3 * i, born_ns = i * 2654435761 % (freed_ns + 1);
        struct block block = {.count = 1, .bytes = i, .time_ns = born_ns, .stack = i % 2};
        model.listener.on_block_end(&table, &block, &(struct block_end){.time_ns = freed_ns});
        missing[born_ns / SLICE_NS][freed_ns / SLICE_NS] += i;
    }
    model.finish(&table);
    CU_ASSERT(table.steps_a_slice < MOST_STEPS_A_SLICE);
    CU_ASSERT_EQUAL(table.step_ns * table.steps_a_slice, SLICE_NS);
    for (size_t i = 0; i < table.cells.count; i++) {
        struct slice_cell cell = join_steps(table.cells.items[i], table.steps_a_slice);
        missing[cell.first][cell.last] -= cell.amount;
    }
    static const uint64_t nothing[SLICES][SLICES];
    CU_ASSERT_EQUAL(memcmp(missing, nothing, sizeof missing), 0);
    window_table_release(&table);
}
