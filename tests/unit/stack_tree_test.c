#include "collector/file/trace_file.h"
#include "collector/stack/stack_tree.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum { DEPTH = 6 };

// These stand in for the stream and the file. End-to-end tests read what the tree writes.
uint8_t *stream_record_start(struct stream *stream) {
    static uint8_t record[MAX_RECORD_BYTES];
    (void)stream;
    return record;
}

void stream_define(struct stream *stream, enum record_kind kind, const uint8_t *end) {
    CU_ASSERT(kind == RECORD_STACKS && end > stream_record_start(stream));
}

void trace_file_stop(enum loss_cause cause, int error_number) {
    (void)cause, (void)error_number;
    CU_FAIL("the tree gave up");
}

// Its frames are the digits of `number`. From `first_far` on, they differ only above their 16th
// bit.
static void make_stack(uint32_t number, uint32_t first_far, uint32_t *frames) {
    for (uint32_t i = 0, rest = number; i < DEPTH; i++, rest /= 8)
        frames[i] = 1 + (rest % 8 << (number < first_far ? 0 : 16));
}

static void intern_twice(uint32_t count, uint32_t first_far) {
    static struct stream stream;
    struct stack_tree tree = {0};
    uint32_t *ids = calloc(count, sizeof *ids), frames[DEPTH], wrong_count = 0;
    for (uint32_t number = 0; number < count; number++) {
        make_stack(number, first_far, frames);
        ids[number] = stack_tree_intern(&tree, &stream, frames, DEPTH, NO_OUTER_FRAMES);
    }
    for (uint32_t number = count; number-- > 0;) {
        make_stack(number, first_far, frames);
        uint32_t id = stack_tree_intern(&tree, &stream, frames, DEPTH, NO_OUTER_FRAMES);
        wrong_count += id != ids[number];
        for (uint32_t i = 0; i < DEPTH; i++, id = stack_tree_node(&tree, id).parent)
            wrong_count += stack_tree_node(&tree, id).frame != frames[i];
        wrong_count += id != EMPTY_STACK;
    }
    CU_ASSERT_EQUAL(wrong_count, 0);
    stack_tree_release(&tree);
    free(ids);
}

TEST(stacks_keep_their_ids_and_frames_past_65536_nodes) {
    intern_twice(100000, UINT32_MAX);
}

TEST(stacks_keep_their_ids_and_frames_past_65536_frames) {
    intern_twice(200, 100);
}
