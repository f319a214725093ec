#include "collector/file/chunk_packer.h"

#include "collector/format/ring.h"
#include "collector/format/varint.h"
#include "collector/state/process_state.h"
#include "collector/system/pages.h"
#include "collector/system/pool.h"

#include <errno.h>
#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

enum {
    WINDOW_LOG = 16, // a column fits
    HASH_LOG = 12,
    MIN_MATCH_BYTES = 7,
    HURRIED_SEARCH_STRIDE = 4,
    // Below this, a column does not repay a block, and so an entropy table, of its own.
    OWN_BLOCK_MIN_BYTES = 256,
    PACKED_CAPACITY = ZSTD_COMPRESSBOUND(SLOT_BYTES),
    TOUCHED_BYTES = 256 << 10,
    SHORT_TOUCHED_BYTES = 128 << 10,
    ALWAYS_COMPRESS_LITERALS = 1, // zstd's name for it changed in 1.5.1
};

struct compressor {
    struct pool_item item;
    ZSTD_CCtx *context;
    _Alignas(64) uint8_t workspace[];
};

// Apart from the compressor, since many threads may be waiting for the file at once.
struct packed_bytes {
    struct pool_item item;
    uint8_t bytes[PACKED_CAPACITY];
};

struct work_pools {
    struct pool compressors, packed_buffers;
};

// A thread that loses its core while it packs keeps its areas, so many threads need many. A short
// chunk touches half of the pages, unless a long one has been there before.
static struct work_pools pools[CHUNK_LENGTHS];
static _Atomic bool has_failed;
static _Atomic uint64_t own_event_count;

static size_t workspace_bytes(void) {
    return ZSTD_estimateCStreamSize_usingCParams(ZSTD_getCParams(1, 1 << WINDOW_LOG, 0));
}

static size_t compressor_bytes(void) {
    return sizeof(struct compressor) + workspace_bytes();
}

static void set_up(struct compressor *compressor) {
    ZSTD_CCtx *context = ZSTD_initStaticCCtx(compressor->workspace, workspace_bytes());
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, WINDOW_LOG);
    ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, HASH_LOG);
    ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, MIN_MATCH_BYTES);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setParameter(context, ZSTD_c_literalCompressionMode, ALWAYS_COMPRESS_LITERALS);
    // A static context leaves this at 0, which would drop the size from the frame's header.
    ZSTD_CCtx_setParameter(context, ZSTD_c_contentSizeFlag, 1);
    compressor->context = context;
    compressor->item.is_set_up = true;
}

// Both, or NULL and neither.
static struct compressor *take_both(enum chunk_length length, struct packed_bytes **buffer) {
    struct work_pools *from = &pools[length];
    *buffer = pool_take(&from->packed_buffers, sizeof **buffer);
    struct compressor *compressor =
        *buffer ? pool_take(&from->compressors, compressor_bytes()) : NULL;
    if (*buffer && !compressor)
        pool_give_back(&(*buffer)->item);
    return compressor;
}

static ZSTD_CCtx *context_of(struct compressor *compressor, enum chunk_length length) {
    if (!compressor->item.is_set_up) {
        set_up(compressor);
        pages_note_touched(length == CHUNK_KEPT_SHORT ? SHORT_TOUCHED_BYTES : TOUCHED_BYTES);
    }
    return compressor->context;
}

bool chunk_packer_start(void) {
    struct packed_bytes *buffer = NULL;
    struct compressor *compressor = take_both(CHUNK_ANY_LENGTH, &buffer);
    if (!compressor)
        return false;
    pool_give_back(&compressor->item);
    pool_give_back(&buffer->item);
    return true;
}

uint64_t chunk_packer_event_count(void) {
    return own_event_count;
}

bool chunk_packer_has_failed(void) {
    return has_failed;
}

void chunk_packer_shrink(void) {
    for (struct work_pools *each = pools; each < pools + CHUNK_LENGTHS; each++) {
        pool_shrink(&each->compressors, compressor_bytes());
        pool_shrink(&each->packed_buffers, sizeof(struct packed_bytes));
    }
}

void chunk_packer_unlock(void) {
    for (struct work_pools *each = pools; each < pools + CHUNK_LENGTHS; each++) {
        pool_unlock(&each->compressors, compressor_bytes());
        pool_unlock(&each->packed_buffers, sizeof(struct packed_bytes));
    }
}

void chunk_packer_after_fork(void) {
    for (struct work_pools *each = pools; each < pools + CHUNK_LENGTHS; each++) {
        pool_after_fork(&each->compressors);
        pool_after_fork(&each->packed_buffers);
    }
    has_failed = false;
    own_event_count = 0;
}

// Returns the decompressed size, or 0 if the output is too small.
static size_t compress(ZSTD_CCtx *context, const struct iovec *columns, size_t count,
                       int search_stride, ZSTD_outBuffer *output) {
    size_t plain_bytes = 0;
    for (size_t i = 0; i < count; i++)
        plain_bytes += columns[i].iov_len;
    ZSTD_CCtx_reset(context, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(context, ZSTD_c_targetLength, search_stride);
    ZSTD_CCtx_setPledgedSrcSize(context, plain_bytes);
    size_t unwritten = 0;
    for (size_t i = 0; i < count && !ZSTD_isError(unwritten); i++) {
        ZSTD_inBuffer input = {columns[i].iov_base, columns[i].iov_len, 0};
        ZSTD_EndDirective directive =
            input.size < OWN_BLOCK_MIN_BYTES ? ZSTD_e_continue : ZSTD_e_flush;
        unwritten =
            ZSTD_compressStream2(context, output, &input, i == count - 1 ? ZSTD_e_end : directive);
        if (input.pos < input.size)
            return 0;
    }
    return unwritten ? 0 : plain_bytes;
}

static size_t compress_chunk(ZSTD_CCtx *context, const struct slot_chunk *chunk,
                             const uint8_t *slot, ZSTD_outBuffer *output) {
    uint8_t preface[(3 + COLUMN_COUNT) * MAX_VARINT_BYTES];
    uint8_t *end = put_varint(put_varint(preface, chunk->thread), chunk->tid);
    end = put_varint(end, COLUMN_COUNT);
    struct iovec parts[1 + COLUMN_COUNT];
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        if (chunk->length[column] > slot_column_capacity(column))
            return 0;
        end = put_varint(end, chunk->length[column]);
        parts[1 + column] =
            (struct iovec){(void *)(slot + slot_column_offset(column)), chunk->length[column]};
    }
    parts[0] = (struct iovec){preface, (size_t)(end - preface)};
    // When events come so fast that most share a time, speed counts for more than a few percent of
    // size.
    bool hurried =
        chunk->length[COLUMN_TIMES] + chunk->length[COLUMN_STEPS] < chunk->length[COLUMN_OPS] / 2;
    return compress(context, parts, 1 + COLUMN_COUNT, hurried ? HURRIED_SEARCH_STRIDE : 0, output);
}

static bool compress_and_append(const struct slot_chunk *chunk, enum chunk_length length) {
    // These loads pair with the stores of writer_commit and writer_start_chunk.
    uint32_t sequence = __atomic_load_n(&chunk->sequence, __ATOMIC_ACQUIRE);
    uint32_t stream = __atomic_load_n(&chunk->stream, __ATOMIC_ACQUIRE);
    uint32_t event_count = __atomic_load_n(&chunk->length[COLUMN_OPS], __ATOMIC_ACQUIRE);
    if (event_count == 0)
        return true;
    struct slot_chunk copy = *chunk;
    copy.length[COLUMN_OPS] = event_count;

    struct packed_bytes *buffer = NULL;
    struct compressor *compressor = take_both(length, &buffer);
    if (!compressor && length == CHUNK_KEPT_SHORT)
        compressor = take_both(CHUNK_ANY_LENGTH, &buffer); // which has a reserve
    if (!compressor) {
        trace_file_stop(LOSS_OUT_OF_MEMORY, 0);
        return false;
    }
    ZSTD_outBuffer output = {buffer->bytes, sizeof buffer->bytes, 0};
    size_t plain_bytes =
        compress_chunk(context_of(compressor, length), &copy, (const uint8_t *)chunk, &output);
    pool_give_back(&compressor->item);
    atomic_thread_fence(memory_order_acquire);
    bool appended = chunk->sequence != sequence || chunk->stream != stream; // by its own thread
    if (!appended && plain_bytes)
        appended = trace_file_append(&(struct entry){
            ENTRY_CHUNK, copy.process,
            ENTRY_NUMBERS(stream, sequence, event_count, copy.base_ticks, plain_bytes),
            .packed = {output.dst, output.pos}});
    else if (!appended)
        trace_file_stop(LOSS_WRITE_FAILED, EIO);
    pool_give_back(&buffer->item);
    return appended;
}

bool chunk_append(const struct slot_chunk *chunk, enum chunk_length length) {
    bool appended = compress_and_append(chunk, length);
    if (chunk->process == process.key) {
        own_event_count += chunk->length[COLUMN_OPS];
        if (!appended)
            has_failed = true;
    }
    return appended;
}

static bool has_room(const struct entry *entry) {
    static uint64_t scan_bytes; // a process makes one scan at a time
    if (!trace_file_ring() || entry->kind != ENTRY_SCAN_PART)
        return trace_file_has_room(entry->packed.iov_len);
    bool is_first_part = entry->numbers[1] == 0;
    scan_bytes = (is_first_part ? 0 : scan_bytes) + entry->packed.iov_len;
    return scan_bytes <= ring_scan_room_bytes(trace_file_ring());
}

int pack_and_append(struct entry *entry, const struct iovec *columns, size_t count) {
    struct packed_bytes *buffer = NULL;
    struct compressor *compressor = take_both(CHUNK_ANY_LENGTH, &buffer);
    if (!compressor)
        return ENOMEM;
    ZSTD_outBuffer output = {buffer->bytes, sizeof buffer->bytes, 0};
    bool fits = !columns->iov_len || compress(context_of(compressor, CHUNK_ANY_LENGTH), columns,
                                              count, HURRIED_SEARCH_STRIDE, &output);
    pool_give_back(&compressor->item);
    entry->packed = (struct iovec){output.dst, output.pos};
    int error = !fits ? E2BIG : !has_room(entry) ? EFBIG : !trace_file_append(entry) ? EIO : 0;
    pool_give_back(&buffer->item);
    return error;
}
