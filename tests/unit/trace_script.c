#include "tests/unit/trace_script.h"

#include "collector/format/events.h"
#include "collector/format/varint.h"

#include <ctype.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

const char sample_script[] =
    "process 100 1; record 4 1 0 0 0 id /bin/app; record 5 1 1 0x40; record 6 1 1 1 1;"
    "@10 begin main; alloc 0x1000 100 1; record 11 7; record 9 0 label; flush;"
    "@20 begin step; count rows 3; alloc 0x2000 30 2; realloc 0x2000 0x3000 60; @30 end;"
    "record 17 0x10000 8192 1 0; record 18 0x10000 4096 1 0; pool arena 0x1000 8; flush;"
    "entry 15 1 1 1 0x61 0; entry 8 8 1000; record 22 1 40 5; record 23 50 0; entry 8 12 1;"
    "open 5 job 1; open 6 part 5; record 24 5 0 first; enter 6; begin wait; leave 6; close 5;"
    "in 1 2; @35 record 3 2 worker; record 12 7; free 0x3000; hidden 0x5000; @38 record 13;"
    "enter 6; alloc 0x6000 9; end; close 6; free 0x6000; leave 6;"
    "record 10 0 ready; record 16 4096 0 0; record 14; @39 record 15; record 2;"
    "in 1 1; @40 fork 101 42; @45 free 0x1000; alloc 0x4000 7; @50 end; exec 101 /bin/next;"
    "flush; entry 7; @55 process 101 100 64; alloc 0x1000 5; @60 exit 3;"
    "in 1 1; @70 entry 6 101 0x300; call 1; free 0x1000 1; end; @80 end; @90 exit 0;";

enum { MAX_WORDS = 16, MAX_IMAGES = 16, MAX_SCRIPT_THREADS = 8 };

struct script_stream {
    struct script_bytes columns[COLUMN_COUNT];
    uint64_t sequence, base_ns, time_ns, last_address[2], last_task, name_count;
};

struct compiler {
    struct script_bytes file;
    bool compresses;
    uint64_t time_ns, key, thread, image_count;
    uint64_t pids[MAX_IMAGES];
    struct script_stream streams[MAX_IMAGES][MAX_SCRIPT_THREADS];
};

static void add_bytes(struct script_bytes *to, const void *bytes, size_t size) {
    to->items = array_reserve(to->items, &to->capacity, to->count + size, 1);
    if (size)
        memcpy(to->items + to->count, bytes, size);
    to->count += size;
}

static void add_numbers(struct script_bytes *to, const uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint8_t varint[MAX_VARINT_BYTES];
        add_bytes(to, varint, (size_t)(put_varint(varint, numbers[i]) - varint));
    }
}

#define ADD_NUMBERS(to, ...)                                                                       \
    add_numbers(to, (uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})))

static uint64_t number(const char *word) {
    return word ? strtoull(word, NULL, 0) : 0;
}

static void add_fields(struct script_bytes *to, char *const *words) {
    for (; *words; words++) {
        bool is_number = isdigit((unsigned char)**words);
        ADD_NUMBERS(to, is_number ? number(*words) : strlen(*words));
        if (!is_number)
            add_bytes(to, *words, strlen(*words));
    }
}

// Frees `body`.
static void add_entry(struct compiler *compiler, uint32_t kind, struct script_bytes body,
                      struct script_bytes frame) {
    struct entry_envelope envelope = {.kind = kind,
                                      .packed_bytes = (uint32_t)frame.count,
                                      .process = compiler->key,
                                      .written = {compiler->time_ns, compiler->time_ns}};
    entry_finish(&envelope, body.items, body.count);
    add_bytes(&compiler->file, &envelope, sizeof envelope);
    add_bytes(&compiler->file, body.items, body.count);
    add_bytes(&compiler->file, frame.items, frame.count);
    free(body.items);
}

static struct script_bytes pack(const struct script_bytes *plain, bool compresses) {
    struct script_bytes frame = {0};
    if (!compresses) {
        // The magic, a header with a four-byte size, and one last raw block.
        uint32_t magic = ZSTD_MAGICNUMBER, size = (uint32_t)plain->count, block = size << 3 | 1;
        add_bytes(&frame, &magic, 4);
        add_bytes(&frame, "\xa0", 1);
        add_bytes(&frame, &size, 4);
        add_bytes(&frame, &block, 3);
        add_bytes(&frame, plain->items, size);
        return frame;
    }
    size_t room = ZSTD_compressBound(plain->count);
    frame.items = xcalloc(room, 1);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    frame.count = ZSTD_compress2(context, frame.items, room, plain->items, plain->count);
    ZSTD_freeCCtx(context);
    return frame;
}

static void write_chunk(struct compiler *compiler, uint64_t thread) {
    const struct script_stream *stream = &compiler->streams[compiler->key][thread];
    struct script_bytes plain = {0}, body = {0};
    uint64_t tid = compiler->pids[compiler->key] + (thread - 1) * 1000;
    ADD_NUMBERS(&plain, thread, tid, COLUMN_COUNT);
    for (int column = 0; column < COLUMN_COUNT; column++)
        ADD_NUMBERS(&plain, stream->columns[column].count);
    for (int column = 0; column < COLUMN_COUNT; column++)
        add_bytes(&plain, stream->columns[column].items, stream->columns[column].count);
    ADD_NUMBERS(&body, thread, stream->sequence, stream->columns[COLUMN_OPS].count, stream->base_ns,
                plain.count);
    struct script_bytes frame = pack(&plain, compiler->compresses);
    add_entry(compiler, ENTRY_CHUNK, body, frame);
    free(frame.items);
    free(plain.items);
}

static void end_chunk(struct compiler *compiler, uint64_t thread, bool is_written) {
    struct script_stream *stream = &compiler->streams[compiler->key][thread];
    if (stream->columns[COLUMN_OPS].count == 0)
        return;
    if (is_written)
        write_chunk(compiler, thread);
    for (int column = 0; column < COLUMN_COUNT; column++)
        free(stream->columns[column].items);
    *stream =
        (struct script_stream){.sequence = stream->sequence + 1, .name_count = stream->name_count};
}

static void flush_image(struct compiler *compiler) {
    for (uint64_t thread = 0; thread < MAX_SCRIPT_THREADS; thread++)
        end_chunk(compiler, thread, true);
}

// Adds an op, and returns the stream's columns for its fields.
static struct script_bytes *add_op(struct compiler *compiler, unsigned op) {
    struct script_stream *stream = &compiler->streams[compiler->key][compiler->thread];
    if (stream->columns[COLUMN_OPS].count == 0)
        stream->base_ns = stream->time_ns = compiler->time_ns;
    add_bytes(&stream->columns[COLUMN_OPS], &(uint8_t){(uint8_t)(op | OP_TIMED)}, 1);
    ADD_NUMBERS(&stream->columns[COLUMN_TIMES], compiler->time_ns - stream->time_ns);
    stream->time_ns = compiler->time_ns;
    return stream->columns;
}

// Frees `payload`.
static void add_record(struct compiler *compiler, uint64_t kind, struct script_bytes payload) {
    struct script_bytes *records = add_op(compiler, OP_RECORD) + COLUMN_RECORDS;
    ADD_NUMBERS(records, kind, payload.count);
    add_bytes(records, payload.items, payload.count);
    free(payload.items);
}

static uint64_t define_name(struct compiler *compiler, enum record_kind kind, char *word) {
    uint64_t id = ++compiler->streams[compiler->key][compiler->thread].name_count;
    struct script_bytes payload = {0};
    ADD_NUMBERS(&payload, id);
    if (kind == RECORD_NAME)
        ADD_NUMBERS(&payload, strcmp(word, "NULL") == 0 ? NAME_WAS_NULL : 0);
    add_fields(&payload, (char *[]){word, NULL});
    add_record(compiler, kind, payload);
    return id;
}

// `words` are the address, the size if it has one, and the site.
static void add_block_event(struct compiler *compiler, enum op kind, char *pool, char **words) {
    uint64_t pool_id = pool ? define_name(compiler, RECORD_NAME, pool) : 0;
    struct script_bytes *columns = add_op(compiler, kind | (pool ? OP_POOL : 0));
    if (pool)
        ADD_NUMBERS(&columns[COLUMN_SITES], pool_id);
    bool is_free = kind == OP_FREE || kind == OP_REALLOC_FREE;
    uint64_t *last = &compiler->streams[compiler->key][compiler->thread].last_address[is_free];
    add_bytes(&columns[COLUMN_RECENTS], &(uint8_t){RECENT_MISS_BYTES}, 1);
    ADD_NUMBERS(&columns[COLUMN_ADDRESSES], zigzag((int64_t)(number(words[0]) - *last)));
    *last = number(words[0]);
    if (kind == OP_HIDDEN_ALLOC)
        return;
    if (!is_free)
        ADD_NUMBERS(&columns[COLUMN_SIZES], number(words[1]));
    ADD_NUMBERS(&columns[COLUMN_SITES], number(words[is_free ? 1 : 2]));
}

// `words` are the task, and for an open its name and its parent.
static void add_task_event(struct compiler *compiler, enum op kind, char **words) {
    uint64_t name = kind == OP_TASK_OPEN ? define_name(compiler, RECORD_NAME, words[1]) : 0;
    struct script_bytes *columns = add_op(compiler, kind);
    uint64_t task = number(words[0]), parent = number(words[2]);
    uint64_t *last = &compiler->streams[compiler->key][compiler->thread].last_task;
    ADD_NUMBERS(&columns[COLUMN_SIZES], zigzag((int64_t)(task - *last)));
    *last = task;
    if (kind != OP_TASK_OPEN)
        return;
    ADD_NUMBERS(&columns[COLUMN_SITES], name);
    ADD_NUMBERS(&columns[COLUMN_ADDRESSES],
                parent < FIRST_TASK ? parent : FIRST_TASK + zigzag((int64_t)(parent - task)));
}

static void add_image(struct compiler *compiler, char **words, bool is_fork) {
    struct script_bytes body = {0};
    uint64_t now_ns = compiler->time_ns;
    if (is_fork) {
        ADD_NUMBERS(&body, number(words[0]), compiler->pids[compiler->key], compiler->key, now_ns,
                    compiler->thread, 0, 0);
        compiler->time_ns = number(words[1]);
    } else {
        ADD_NUMBERS(&body, number(words[0]), number(words[1]), 0, 0, 0, 0, number(words[2]));
    }
    add_fields(&body, (char *[]){"/bin/app", "app", "libc.so.6", NULL});
    compiler->key = ++compiler->image_count;
    compiler->thread = 1;
    compiler->pids[compiler->key] = number(words[0]);
    add_entry(compiler, ENTRY_PROCESS, body, (struct script_bytes){0});
}

static void add_simple_entry(struct compiler *compiler, uint64_t kind, char **fields) {
    struct script_bytes body = {0};
    add_fields(&body, fields);
    add_entry(compiler, (uint32_t)kind, body, (struct script_bytes){0});
}

#define IS(name) (strcmp(verb, name) == 0)

static void compile_event(struct compiler *compiler, const char *verb, char **words) {
    if (IS("alloc") || IS("free") || IS("hidden")) {
        enum op kind = IS("alloc") ? OP_ALLOC : IS("free") ? OP_FREE : OP_HIDDEN_ALLOC;
        add_block_event(compiler, kind, NULL, words);
    } else if (IS("realloc")) {
        add_block_event(compiler, OP_REALLOC_FREE, NULL, (char *[]){words[0], NULL});
        add_block_event(compiler, OP_REALLOC_ALLOC, NULL, words + 1);
    } else if (IS("pool") || IS("unpool")) {
        add_block_event(compiler, IS("pool") ? OP_ALLOC : OP_FREE, words[0], words + 1);
    } else if (words[0] && (IS("begin") || IS("call") || IS("count"))) {
        uint64_t name = define_name(compiler, IS("call") ? RECORD_FUNCTION : RECORD_NAME, words[0]);
        struct script_bytes *columns = add_op(compiler, IS("count") ? OP_COUNT : OP_SPAN_BEGIN);
        ADD_NUMBERS(&columns[COLUMN_SITES], name);
        if (IS("count"))
            ADD_NUMBERS(&columns[COLUMN_SIZES], zigzag((int64_t)number(words[1])));
    } else if (words[0] && words[1] && IS("open")) {
        add_task_event(compiler, OP_TASK_OPEN, words);
    } else if (IS("enter") || IS("leave")) {
        add_task_event(compiler, IS("enter") ? OP_TASK_ENTER : OP_TASK_LEAVE, words);
    } else if (IS("close")) {
        add_task_event(compiler, OP_TASK_CLOSE, words);
    } else if (IS("end")) {
        add_op(compiler, OP_SPAN_END);
    } else if (IS("record")) {
        struct script_bytes payload = {0};
        add_fields(&payload, words + 1);
        add_record(compiler, number(words[0]), payload);
    } else {
        abort();
    }
}

static void compile_statement(struct compiler *compiler, const char *verb, char **words) {
    if (IS("process") || IS("fork")) {
        add_image(compiler, words, IS("fork"));
    } else if (IS("in")) {
        compiler->key = number(words[0]);
        compiler->thread = number(words[1]);
    } else if (IS("exit")) {
        flush_image(compiler);
        add_simple_entry(compiler, ENTRY_EXIT, words);
    } else if (IS("exec")) {
        add_simple_entry(compiler, ENTRY_EXEC, words);
    } else if (IS("entry")) {
        add_simple_entry(compiler, number(words[0]), words + 1);
    } else if (IS("flush") || IS("lose")) {
        end_chunk(compiler, compiler->thread, IS("flush"));
    } else if (IS("copy")) {
        write_chunk(compiler, compiler->thread);
    } else {
        compile_event(compiler, verb, words);
    }
}

static void write_header(struct script_bytes *file) {
    struct trace_header header = {.magic = HEADER_MAGIC,
                                  .frame_bytes = sizeof header - SKIPPABLE_PREFIX_BYTES,
                                  .major = FORMAT_MAJOR,
                                  .seal.size_bytes = file->count};
    memcpy(header.signature, TRACE_SIGNATURE, sizeof header.signature);
    header.check = CHECK_OF(&header);
    header.seal.check = CHECK_OF(&header.seal);
    header.loss.check = CHECK_OF(&header.loss);
    memcpy(file->items, &header, sizeof header);
}

struct script_bytes script_compile(const char *script, bool compresses) {
    struct compiler *compiler = xcalloc(1, sizeof *compiler);
    compiler->compresses = compresses;
    add_bytes(&compiler->file, &(struct trace_header){0}, sizeof(struct trace_header));
    char *text = xstrdup(script), *rest = text;
    for (char *statement; (statement = strsep(&rest, ";"));) {
        char *words[MAX_WORDS + 8] = {0}, *position = NULL, **first = words;
        for (int i = 0; i < MAX_WORDS; i++)
            words[i] = strtok_r(i ? NULL : statement, " ", &position);
        if (*first && **first == '@')
            compiler->time_ns = number(*first++ + 1);
        if (*first)
            compile_statement(compiler, first[0], first + 1);
    }
    for (compiler->key = 1; compiler->key <= compiler->image_count; compiler->key++)
        flush_image(compiler);
    struct script_bytes file = compiler->file;
    write_header(&file);
    free(text);
    free(compiler);
    return file;
}

struct trace *open_trace_bytes(const void *bytes, size_t size, struct error *error) {
    int fd = memfd_create("trace", MFD_CLOEXEC);
    if (fd < 0 || write(fd, bytes, size) != (ssize_t)size)
        abort();
    char *path = xasprintf("/proc/self/fd/%d", fd);
    struct trace *trace = trace_open(path, error);
    free(path);
    close(fd);
    return trace;
}
