#include "analyze/model/spans/span_index.h"

#include "analyze/read/trace.h"
#include "analyze/support/scratch_file.h"
#include "collector/format/varint.h"

#include <sys/param.h>
#include <sys/uio.h>

enum { BATCH_SPANS = 1024, BATCH_LABEL_BYTES = 64 << 10, MAX_SPAN_BYTES = 6 * MAX_VARINT_BYTES };

// A stretch is its distance from the last one's end, its duration, and its name above these flags.
// Then come its allocations and their bytes, and its label's length, if it has those.
enum { HAS_BLOCKS = 1, HAS_LABEL = 2, IS_UNFINISHED = 4, FLAG_BITS = 3 };

#define UNWRITTEN UINT64_MAX

void span_box_absorb(struct span_box *sum, const struct span_box *later) {
    sum->end_ns = later->end_ns;
    sum->instances += later->instances;
    sum->allocations += later->allocations;
    add_saturating(&sum->allocated_bytes, later->allocated_bytes);
    sum->name = sum->name == later->name ? sum->name : NO_ID;
    sum->is_unfinished |= later->is_unfinished;
    sum->label = (struct byte_range){0};
}

static void write_batch(struct span_index *index, struct span_row *row) {
    struct span_batch *batch = &row->batches.items[row->batches.count - 1];
    struct iovec parts[] = {{row->numbers.items, row->numbers.count},
                            {row->labels.items, row->labels.count}};
    ssize_t size_bytes = (ssize_t)(row->numbers.count + row->labels.count);
    if (index->fd < 0 && !index->error_number && (index->fd = open_scratch_file()) < 0)
        index->error_number = errno;
    errno = ENOSPC; // what a short write means
    if (!index->error_number &&
        pwritev(index->fd, parts, COUNT_OF(parts), (off_t)index->file_bytes) != size_bytes)
        index->error_number = errno;
    batch->offset = index->error_number ? UNWRITTEN : index->file_bytes;
    batch->number_bytes = (uint32_t)row->numbers.count;
    batch->label_bytes = (uint32_t)row->labels.count;
    index->file_bytes += (uint64_t)size_bytes;
    row->numbers.count = row->labels.count = 0;
}

static inline struct span_batch *batch_for(struct span_index *index, struct span_row *row,
                                           const struct span_instance *span) {
    struct span_batch *last =
        row->batches.count ? &row->batches.items[row->batches.count - 1] : NULL;
    if (last && (index->is_frozen ||
                 (last->sum.instances < BATCH_SPANS && row->labels.count < BATCH_LABEL_BYTES)))
        return last;
    if (last)
        write_batch(index, row);
    ARRAY_PUSH(&row->batches,
               (struct span_batch){.sum = {span->start_ns, span->start_ns, .name = span->name}});
    return &row->batches.items[row->batches.count - 1];
}

static void add_label(struct span_row *row, const char *label, size_t length) {
    row->labels.items =
        array_reserve(row->labels.items, &row->labels.capacity, row->labels.count + length + 2, 1);
    char *out = row->labels.items + row->labels.count;
    *out = '\n';
    memcpy(out + 1, label, length + 1);
    row->labels.count += length + 1;
}

static void add_stretch(struct span_index *index, struct span_row *row,
                        const struct span_instance *span) {
    struct span_batch *batch = batch_for(index, row, span);
    uint64_t start_ns = MAX(span->start_ns, batch->sum.end_ns),
             end_ns = MAX(span->end_ns, start_ns);
    uint64_t gap_ns = start_ns - batch->sum.end_ns;
    bool has_blocks = span->total.allocations || span->total.allocated_bytes;
    if (row->numbers.count + MAX_SPAN_BYTES > row->numbers.capacity)
        row->numbers.items = array_reserve(row->numbers.items, &row->numbers.capacity,
                                           row->numbers.count + MAX_SPAN_BYTES, 1);
    uint8_t *out = row->numbers.items + row->numbers.count;
    out += store_varint(out, gap_ns);
    out += store_varint(out, end_ns - start_ns);
    out = put_varint(out, (uint64_t)span->name << FLAG_BITS | (has_blocks ? HAS_BLOCKS : 0) |
                              (span->label ? HAS_LABEL : 0) |
                              (span->is_unfinished ? IS_UNFINISHED : 0));
    if (has_blocks)
        out = put_varint(put_varint(out, span->total.allocations), span->total.allocated_bytes);
    if (span->label) {
        size_t length = strlen(span->label);
        out = put_varint(out, length);
        add_label(row, span->label, length);
    }
    row->numbers.count = (size_t)(out - row->numbers.items);
    batch->longest_ns = MAX(batch->longest_ns, MAX(gap_ns, end_ns - start_ns));
    batch->name_bits |= name_bit(span->name);
    span_box_absorb(&batch->sum, &(struct span_box){start_ns, end_ns, 1, span->total.allocations,
                                                    span->total.allocated_bytes, span->name,
                                                    .is_unfinished = span->is_unfinished});
}

static void on_stretch_begin(void *context, const struct span_instance *stretch) {
    struct span_index *index = context;
    ARRAY_AT(&index->threads, stretch->thread)->depth += stretch->kind != SPAN_ROOT;
}

static void on_stretch_end(void *context, const struct span_instance *stretch) {
    struct span_index *index = context;
    struct indexed_thread *thread = ARRAY_AT(&index->threads, stretch->thread);
    if (stretch->kind == SPAN_ROOT || !thread->depth)
        return;
    thread->span_count++;
    thread->depth--;
    add_stretch(index, ARRAY_AT(&thread->rows, thread->depth), stretch);
}

struct model span_index_model(struct span_index *index) {
    *index = (struct span_index){.fd = -1};
    return (struct model){.listener = {.context = index,
                                       .on_stretch_begin = on_stretch_begin,
                                       .on_stretch_end = on_stretch_end,
                                       .can_be_relayed = true}};
}

size_t span_row_find(const struct span_row *row, uint64_t time_ns) {
    size_t low = 0;
    for (size_t high = row->batches.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (row->batches.items[middle].sum.end_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// A NUL follows the bytes.
static const uint8_t *read_batch(struct span_index *index, const struct span_batch *batch,
                                 size_t skipped_bytes) {
    size_t size_bytes = (size_t)batch->number_bytes + batch->label_bytes - skipped_bytes;
    *ARRAY_AT(&index->buffer, size_bytes) = '\0';
    return batch->offset != UNWRITTEN && read_exactly(index->fd, index->buffer.items, size_bytes,
                                                      batch->offset + skipped_bytes)
               ? index->buffer.items
               : NULL;
}

const char *span_batch_labels(struct span_index *index, const struct span_row *row, size_t batch) {
    const struct span_batch *written = &row->batches.items[batch];
    if (batch + 1 == row->batches.count)
        return row->labels.count ? row->labels.items : "";
    return written->label_bytes ? (const char *)read_batch(index, written, written->number_bytes)
                                : "";
}

bool span_batch_visit(struct span_index *index, const struct span_row *row, size_t batch,
                      span_box_visitor *visit, void *context) {
    const struct span_batch *summary = &row->batches.items[batch];
    struct cursor numbers = cursor_over(row->numbers.items, row->numbers.count);
    const uint8_t *labels = (const uint8_t *)row->labels.items;
    if (batch + 1 < row->batches.count) {
        const uint8_t *bytes = read_batch(index, summary, 0);
        if (!bytes)
            return visit(context, &summary->sum);
        numbers = cursor_over(bytes, summary->number_bytes);
        labels = numbers.end;
    }
    for (uint64_t end_ns = summary->sum.start_ns; cursor_left(&numbers);) {
        struct span_box box = {.start_ns = end_ns + cursor_varint(&numbers), .instances = 1};
        box.end_ns = end_ns = box.start_ns + cursor_varint(&numbers);
        uint64_t flags = cursor_varint(&numbers);
        box.name = (uint32_t)(flags >> FLAG_BITS);
        box.is_unfinished = flags & IS_UNFINISHED;
        if (flags & HAS_BLOCKS) {
            box.allocations = cursor_varint(&numbers);
            box.allocated_bytes = cursor_varint(&numbers);
        }
        if (flags & HAS_LABEL) {
            box.label = (struct byte_range){labels + 1, cursor_varint(&numbers)};
            labels += 1 + box.label.size;
        }
        if (!visit(context, &box))
            return false;
    }
    return true;
}
