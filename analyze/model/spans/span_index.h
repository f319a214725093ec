// Every stretch of every thread, kept in a scratch file so that any part of the time axis can be
// drawn, and any span found, without another replay.
//
// A thread's stretches at one depth are a *row*, in order of time. A row is cut into *batches*.
// Memory holds a summary of each batch, which is enough to draw it while its spans are too small
// to tell apart.
#ifndef ANALYZE_MODEL_SPANS_SPAN_INDEX_H
#define ANALYZE_MODEL_SPANS_SPAN_INDEX_H

#include "analyze/model/model.h"

// One stretch, or neighbours that are drawn as one.
struct span_box {
    uint64_t start_ns, end_ns;
    uint64_t instances;
    uint64_t allocations, allocated_bytes; // in it and below it
    uint32_t name;                         // NO_ID for several
    bool is_unfinished;
    struct byte_range label; // of a single one; `bytes` is NULL if it has none
};

struct span_batch {
    struct span_box sum;
    uint64_t longest_ns; // of its stretches, and of the gaps between them
    uint64_t name_bits;  // see name_bit
    uint64_t offset;     // of its numbers in the file; its labels follow them
    uint32_t number_bytes, label_bytes;
};

struct span_row {
    ARRAY(struct span_batch) batches; // all but the last are in the file
    ARRAY(uint8_t) numbers;           // these two are the last batch's
    ARRAY(char) labels;
};

struct indexed_thread {
    ARRAY(struct span_row) rows;
    uint64_t span_count;
    uint32_t depth; // private
};

struct span_index {
    ARRAY(struct indexed_thread) threads; // by the catalog's id
    int error_number; // why some batches could not be written; they then stay merged
    bool is_frozen;   // set it in a forked copy, which must not write to the file

    int fd; // the rest is private
    uint64_t file_bytes;
    ARRAY(uint8_t) buffer;
};

struct model span_index_model(struct span_index *index);

static inline uint64_t name_bit(uint32_t name) {
    return UINT64_C(1) << name % 64;
}

void span_box_absorb(struct span_box *sum, const struct span_box *later);

// False stops the visit. The label holds until the next batch is read.
typedef bool span_box_visitor(void *context, const struct span_box *box);
// The first batch that ends at or after that time.
size_t span_row_find(const struct span_row *row, uint64_t time_ns);
// All labels of a batch, each after a newline; NULL if they cannot be read.
const char *span_batch_labels(struct span_index *index, const struct span_row *row, size_t batch);
// A batch that cannot be read is visited as one box.
bool span_batch_visit(struct span_index *index, const struct span_row *row, size_t batch,
                      span_box_visitor *visit, void *context);

#endif
