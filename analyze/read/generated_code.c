#include "analyze/read/generated_code.h"

#include "analyze/read/trace.h"

// Bounds the work for a trace in which each process is the fork of the last.
enum { MAX_FORK_DEPTH = 256 };

struct piece {
    uint32_t process;
    uint64_t position;
    uint64_t time_ns;
    const struct trace_entry *entry;
};

typedef ARRAY(struct piece) piece_list;

static void read_entry(struct trace *trace, const struct trace_entry *entry, uint32_t process,
                       piece_list *pieces) {
    uint8_t *bytes = trace_entry_body(trace, entry);
    if (!bytes)
        return;
    struct cursor body = cursor_over(bytes, entry->body_bytes);
    struct process_code *code = &trace->code->processes.items[process];
    uint64_t first = cursor_varint(&body);
    if (entry->kind == ENTRY_PERF_MAP)
        ARRAY_PUSH(pieces, (struct piece){process, first,
                                          trace_time_ns(trace, entry->written.ticks), entry});
    else if (first == NOTICE_RUNTIME)
        code->runtime |= (uint32_t)cursor_varint(&body);
    else if (first == NOTICE_PERF_MAP_REFUSED)
        code->refusal = cursor_varint(&body);
    free(bytes);
}

static piece_list read_entries(struct trace *trace) {
    struct id_map by_key = {0};
    for (uint32_t id = 0; id < trace->processes.count; id++)
        id_map_set(&by_key, trace->processes.items[id].key, id);
    piece_list pieces = {0};
    for (size_t i = 0; i < trace->entries.count; i++) {
        const struct trace_entry *entry = &trace->entries.items[i];
        uint32_t process = entry->kind == ENTRY_PERF_MAP || entry->kind == ENTRY_NOTICE
                               ? id_map_find(&by_key, entry->process_key)
                               : NO_ID;
        if (process != NO_ID)
            read_entry(trace, entry, process, &pieces);
    }
    id_map_release(&by_key);
    return pieces;
}

static int compare_pieces(const void *left, const void *right) {
    const struct piece *a = left, *b = right;
    return compare_numbers(a->process, b->process)
               ?: compare_numbers(a->position, b->position)
                      ?: compare_numbers(a->entry->offset, b->entry->offset);
}

// Where the process's map stood at that time: at the first piece that was copied later.
static uint64_t position_at(const piece_list *pieces, uint32_t process, uint64_t time_ns) {
    size_t low = 0;
    for (size_t high = pieces->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct piece *piece = &pieces->items[middle];
        if (piece->process < process || (piece->process == process && piece->time_ns <= time_ns))
            low = middle + 1;
        else
            high = middle;
    }
    return low < pieces->count && pieces->items[low].process == process
               ? pieces->items[low].position
               : UINT64_MAX;
}

static void add_piece(struct trace *trace, const struct piece *piece) {
    struct process_code *code = &trace->code->processes.items[piece->process];
    size_t size_bytes = 0;
    char *text = (char *)trace_entry_unpack(trace, piece->entry, &size_bytes);
    if (text)
        perf_map_add(&code->map, &trace->code->names, code->runtime, piece->position, text,
                     size_bytes);
    else
        health_warn(&trace->health, HEALTH_OF_STACKS,
                    "a part of a perf map is damaged: generated code may have no name, or that of "
                    "the code that lay there before");
    free(text);
}

static char *describe_refusal(uint64_t refusal, uint32_t pid) {
    static const char *const reasons[] = {
        [MAP_NOT_A_PLAIN_FILE] = "it is a link, or not a regular file; remove it",
        [MAP_OF_ANOTHER_USER] = "it belongs to another user; remove it",
        [MAP_WRITABLE_BY_ALL] = "anyone may write to it; set a umask such as 022",
        [MAP_TOO_LARGE] = "it has grown past 256 MiB, or past the trace's size limit",
        [MAP_UNREADABLE] = "a call to read it failed",
        [MAP_TOO_LARGE_FOR_RING] =
            "it is too large to be kept; raise SPANTRACE_KEEP to 25 times its size",
    };
    return xasprintf("may lack names for its generated code: /tmp/perf-%u.map was not read, as %s",
                     pid, reasons[refusal < COUNT_OF(reasons) ? refusal : MAP_UNREADABLE]);
}

// Follows "process 12 (app) ". NULL if nothing is missing.
static char *describe_lack(const struct process_code *code, const struct trace_process *process) {
    uint32_t runtime = code->runtime;
    if (runtime & RUNTIME_CUT_BY_LIBUNWIND)
        return xstrdup("has no stacks through Python, JavaScript, Java or other generated code: "
                       "those are built only for x86-64, without SPANTRACE_UNWIND=libunwind");
    if (code->refusal)
        return describe_refusal(code->refusal, process->pid);
    if (runtime & RUNTIME_PYTHON && !code->has_names)
        return xstrdup("has no Python functions in its stacks: run it with -X perf, or set "
                       "PYTHONPERFSUPPORT=1");
    if (runtime & RUNTIME_V8 && (!code->has_names || runtime & RUNTIME_V8_HIDES_INTERPRETED))
        return xasprintf(
            "has %s JavaScript functions in its stacks: run it with %s%s%s, or put "
            "that in NODE_OPTIONS",
            code->has_names ? "only compiled" : "no names for the",
            code->has_names ? "" : "--perf-basic-prof",
            !code->has_names && runtime & RUNTIME_V8_HIDES_INTERPRETED ? " " : "",
            runtime & RUNTIME_V8_HIDES_INTERPRETED ? "--interpreted-frames-native-stack" : "");
    if (runtime & RUNTIME_JVM_NEEDS_MAP && !code->has_names)
        return xstrdup("has no names for the Java methods in its stacks: run it to its end with "
                       "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
                       "-XX:+DumpPerfMapAtExit");
    if (runtime & RUNTIME_JVM_NO_FRAME_POINTER)
        return xstrdup("has stacks that end at the first compiled Java method: run it with "
                       "-XX:+PreserveFramePointer, or put that in JAVA_TOOL_OPTIONS");
    return NULL;
}

// One warning for each advice, about the first process that needs it.
static void warn_of_lacks(struct trace *trace) {
    struct id_map told = {0};
    for (uint32_t id = 0; id < trace->processes.count; id++) {
        const struct trace_process *process = &trace->processes.items[id];
        const struct process_code *code = &trace->code->processes.items[id];
        char *lack =
            process->has_chunks && !process->is_outside ? describe_lack(code, process) : NULL;
        uint64_t advice =
            id_pair(code->runtime & ~(uint32_t)(RUNTIME_INLINES | RUNTIME_MAGLEV_INLINES),
                    (uint32_t)code->refusal << 1 | code->has_names);
        if (lack && id_map_intern(&told, advice, id) == id)
            health_warn(&trace->health, HEALTH_OF_STACKS, "process %u (%s) %s", process->pid,
                        basename(process->executable), lack);
        free(lack);
    }
    id_map_release(&told);
}

static void release_maps(struct generated_code *all) {
    for (size_t i = 0; i < all->processes.count; i++)
        perf_map_release(&all->processes.items[i].map);
    free(all->processes.items);
}

void index_generated_code(struct trace *trace) {
    struct generated_code *all = trace->code = trace->code ?: xcalloc(1, sizeof *all);
    release_maps(all);
    all->processes.count = trace->processes.count;
    all->processes.items = xcalloc(trace->processes.count + 1, sizeof *all->processes.items);
    piece_list pieces = read_entries(trace);
    ARRAY_SORT(&pieces, compare_pieces);
    for (size_t id = 0, next = 0; id < trace->processes.count; id++) {
        const struct trace_process *process = &trace->processes.items[id];
        struct process_code *code = &all->processes.items[id];
        if (process->is_fork) {
            code->runtime |= all->processes.items[process->parent].runtime;
            code->has_names = all->processes.items[process->parent].has_names;
            code->map.fork_position = position_at(&pieces, process->parent, process->fork_ns);
        }
        for (; next < pieces.count && pieces.items[next].process == id; next++)
            add_piece(trace, &pieces.items[next]);
        code->has_names |= code->map.lines.count > 0;
    }
    free(pieces.items);
    warn_of_lacks(trace);
}

void release_generated_code(struct trace *trace) {
    if (!trace->code)
        return;
    release_maps(trace->code);
    code_names_release(&trace->code->names);
    free(trace->code);
}

uint32_t generated_code_name(const struct trace *trace, uint32_t process, uint64_t address,
                             uint64_t position, struct byte_range text) {
    struct generated_code *all = trace->code;
    if (text.size)
        return code_name_intern(&all->names, (const char *)text.bytes, text.size,
                                all->processes.items[process].runtime);
    // A later line is right only for a runtime that writes late, so inherited code comes first.
    uint32_t later = NO_ID;
    for (int depth = 0; depth < MAX_FORK_DEPTH; depth++) {
        const struct perf_map *map = &all->processes.items[process].map;
        struct map_answer answer = perf_map_find(map, address, position);
        if (answer.before != NO_ID)
            return answer.before;
        later = later == NO_ID ? answer.after : later;
        if (!trace->processes.items[process].is_fork)
            break;
        position = map->fork_position;
        process = trace->processes.items[process].parent;
    }
    return later;
}
