// The records of a stream: the definitions of its ids, and the events that are too rare to have an
// op of their own.
#include "analyze/replay/state.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void define_id(struct id_translation *ids, uint64_t id, uint32_t meaning) {
    if (id == ids->dense.count + 1)
        ARRAY_PUSH(&ids->dense, meaning);
    else
        id_map_set(&ids->after_hole, id, meaning);
}

uint32_t translate_rare_id(const struct stream *stream, const struct id_translation *ids,
                           uint64_t id, uint32_t fallback) {
    if (id == 0)
        return 0; // the format's and the catalog's agree
    uint32_t meaning = id_map_find(&ids->after_hole, id);
    if (meaning != NO_ID)
        return meaning;
    stream->process->result->faults.unknown_ids += stream->process->result->is_chosen;
    return fallback;
}

uint32_t unmark_name(const struct thread_state *thread, uint32_t name) {
    thread->process->result->faults.null_names += (name & ID_WAS_NULL) && thread->is_counted;
    thread->process->result->faults.cut_names += (name & ID_IS_CUT) && thread->is_counted;
    return name & ~(uint32_t)(ID_WAS_NULL | ID_IS_CUT);
}

// Reads flags and a text, and gives the marks that it deserves.
static uint32_t read_name(struct cursor *payload, struct byte_range *text) {
    static const char null_name[] = "(null)";
    uint64_t flags = cursor_varint(payload);
    *text = cursor_text(payload);
    if (flags & NAME_WAS_NULL) {
        *text = (struct byte_range){(const uint8_t *)null_name, sizeof null_name - 1};
        return ID_WAS_NULL;
    }
    if (text->size <= MAX_NAME_BYTES)
        return flags & NAME_WAS_CUT ? ID_IS_CUT : 0;
    text->size = MAX_NAME_BYTES;
    return ID_IS_CUT;
}

static uint32_t read_interned_name(struct replay *replay, struct cursor *payload) {
    struct byte_range text;
    uint32_t marks = read_name(payload, &text);
    return string_intern_bytes(&replay->catalog->names, text.bytes, text.size) | marks;
}

static uint32_t read_frame(struct stream *stream, struct cursor *payload) {
    return translate_id(stream, &stream->frames, cursor_varint(payload), UNKNOWN_FRAME);
}

static void define_module(struct replay *replay, struct stream *stream, struct cursor *payload) {
    uint64_t id = cursor_varint(payload);
    cursor_varint(payload); // the load bias: frames are relative to the file already
    struct module module = {.file_bytes = cursor_varint(payload)};
    module.file_mtime_ns = cursor_varint(payload);
    struct byte_range build_id = cursor_text(payload);
    struct byte_range path = cursor_text(payload);
    if (build_id.size > MAX_BUILD_ID_BYTES)
        cursor_fail(payload);
    if (payload->failed)
        return;
    char *path_text = xasprintf("%.*s", (int)path.size, (const char *)path.bytes);
    module.path = path_text;
    module.build_id = build_id.bytes;
    module.build_id_bytes = (uint32_t)build_id.size;
    define_id(&stream->modules, id, catalog_module(replay->catalog, &module));
    free(path_text);
}

static uint64_t name_generated_code(struct replay *replay, const struct stream *stream,
                                    uint64_t address, struct cursor *payload) {
    uint32_t name = NO_ID;
    if (cursor_left(payload)) {
        uint64_t position = cursor_varint(payload);
        struct byte_range text = cursor_text(payload);
        text.size = replay->options.roles ? 0 : text.size; // only a damaged shard has one
        name = generated_code_name(replay->trace, stream->process->id, address, position, text);
    }
    return name == NO_ID ? address & ~NAMED_CODE : NAMED_CODE | name;
}

static void define_frame(struct replay *replay, struct stream *stream, struct cursor *payload) {
    uint64_t id = cursor_varint(payload);
    uint32_t module = translate_id(stream, &stream->modules, cursor_varint(payload), NO_ID);
    uint64_t address = cursor_varint(payload);
    if (module == UNKNOWN_MODULE)
        address = name_generated_code(replay, stream, address, payload);
    if (!payload->failed)
        define_id(&stream->frames, id,
                  module == NO_ID ? UNKNOWN_FRAME
                                  : catalog_frame(replay->catalog, module, address));
}

static void define_stacks(struct replay *replay, struct stream *stream, struct cursor *payload) {
    uint64_t id = cursor_varint(payload);
    uint64_t parent = id - cursor_varint(payload);
    uint32_t stack =
        translate_id(stream, &stream->stacks, parent, UNKNOWN_STACK) & ~(uint32_t)ID_IS_CUT;
    while (cursor_left(payload) > 0) {
        stack = catalog_stack(replay->catalog, stack, read_frame(stream, payload));
        bool is_cut = replay->catalog->stack_traits.items[stack].is_cut;
        define_id(&stream->stacks, id++, stack | (is_cut ? ID_IS_CUT : 0));
    }
}

static void define_name(struct replay *replay, struct stream *stream, struct cursor *payload) {
    uint64_t id = cursor_varint(payload);
    uint32_t name = read_interned_name(replay, payload);
    define_id(&stream->names, id, payload->failed ? UNKNOWN_NAME : name);
}

static void define_function(struct replay *replay, struct stream *stream, struct cursor *payload) {
    uint64_t id = cursor_varint(payload);
    uint32_t frame = read_frame(stream, payload);
    char address[32];
    snprintf(address, sizeof address, "0x%" PRIx64, replay->catalog->frames.items[frame].address);
    const struct replay_options *options = &replay->options;
    const char *name = options->name_function
                           ? options->name_function(options->name_function_context, frame)
                           : address;
    define_id(&stream->names, id,
              name ? string_intern(&replay->catalog->names, name) : ID_IS_DROPPED | UNKNOWN_NAME);
}

static void read_thread(struct replay *replay, struct stream *stream, struct cursor *payload) {
    uint32_t number = cursor_varint32(payload);
    switch_thread(replay, stream, number, cursor_varint32(payload));
}

static void read_thread_name(struct replay *replay, struct stream *stream, struct cursor *payload) {
    uint32_t number = cursor_varint32(payload);
    struct byte_range name = cursor_text(payload);
    if (!payload->failed && name.size <= MAX_NAME_BYTES)
        name_thread(replay, stream->process, number,
                    string_intern_bytes(&replay->catalog->names, name.bytes, name.size));
}

static void set_label(struct thread_state *thread, struct cursor *payload) {
    struct byte_range text;
    unmark_name(thread, read_name(payload, &text));
    char **label = &innermost_instance(thread)->label;
    *label = memcpy(xreallocarray(*label, text.size + 1, 1), text.bytes, text.size);
    (*label)[text.size] = '\0';
}

static void add_task_label(const struct stream *stream, struct cursor *payload) {
    struct thread_state *thread = stream->thread;
    uint64_t task = cursor_varint(payload) ?: stream->last_task;
    struct byte_range text;
    unmark_name(thread, read_name(payload, &text));
    if (!payload->failed)
        label_task(thread, task, text);
}

static void add_mark(struct replay *replay, struct thread_state *thread, struct cursor *payload) {
    struct byte_range text;
    unmark_name(thread, read_name(payload, &text));
    char name[MAX_NAME_BYTES + 1];
    *(char *)mempcpy(name, text.bytes, text.size) = '\0';
    struct mark mark = {replay->result.now, name, thread->id};
    if (thread->is_counted)
        NOTIFY(thread->process, on_mark, &mark);
}

void enter_handle(struct replay *replay, struct thread_state *thread, uint64_t handle) {
    uint32_t path = handle ? id_map_find(&replay->handle_paths, handle) : ROOT_PATH;
    if (path == NO_ID) {
        bool is_earlier = replay->trace->late_cause;
        thread->process->result->faults.unknown_handles += thread->is_counted && !is_earlier;
        path = catalog_path(replay->catalog, ROOT_PATH,
                            is_earlier ? earlier_name(replay) : UNKNOWN_NAME);
    }
    enter_span(replay, thread, path);
}

static void add_resident(struct replay *replay, struct process_state *process,
                         struct cursor *payload) {
    struct resident_sample sample = {.time_ns = now_ns(replay), .process = process->id};
    sample.resident_bytes = cursor_varint(payload);
    sample.file_backed_bytes = cursor_varint(payload);
    sample.tracer_bytes = cursor_varint(payload);
    sample.cpu_ns = cursor_left(payload) ? cursor_varint(payload) : 0;
    if (payload->failed || !process->result->is_chosen || !replay->is_past_from)
        return;
    if (sample.resident_bytes > process->result->peak_resident_bytes)
        process->result->peak_resident_bytes = sample.resident_bytes;
    NOTIFY(process, on_resident, &sample);
}

static void change_mapping(struct replay *replay, struct stream *stream, uint32_t kind,
                           struct cursor *payload) {
    uint64_t address = cursor_varint(payload);
    uint64_t bytes = cursor_varint(payload);
    uint32_t site = kind == RECORD_MAP ? translate_stack(stream, cursor_varint(payload))
                                       : read_frame(stream, payload);
    bool is_remap = cursor_varint(payload) & MAPPING_REMAPPED;
    if (now_ns(replay) < replay->trace->start_ns)
        return;
    if (!payload->failed && kind == RECORD_MAP)
        catalog_note_use(replay->catalog, site, STACK_OF_MAPPINGS, bytes);
    if (!payload->failed)
        (kind == RECORD_MAP ? play_map : play_unmap)(replay, stream->thread, address, bytes, site,
                                                     is_remap);
}

static void dispatch_record(struct replay *replay, struct stream *stream, uint32_t kind,
                            struct cursor *payload) {
    struct thread_state *thread = stream->thread;
    switch (kind) {
    case RECORD_THREAD:
        return read_thread(replay, stream, payload);
    case RECORD_THREAD_END:
        thread->process->result->faults.unfinished_spans += abandon_spans(replay, thread);
        return;
    case RECORD_THREAD_NAME:
        return read_thread_name(replay, stream, payload);
    case RECORD_MODULE:
        return define_module(replay, stream, payload);
    case RECORD_FRAME:
        return define_frame(replay, stream, payload);
    case RECORD_STACKS:
        return define_stacks(replay, stream, payload);
    case RECORD_NAME:
        return define_name(replay, stream, payload);
    case RECORD_FUNCTION:
        return define_function(replay, stream, payload);
    case RECORD_LABEL:
        return set_label(thread, payload);
    case RECORD_TASK_LABEL:
        return add_task_label(stream, payload);
    case RECORD_OUT_OF_ORDER:
        thread->process->result->faults.out_of_order_ends += thread->is_counted;
        return;
    case RECORD_OPEN_LEVELS:
        return play_open_levels(replay, stream, payload);
    case RECORD_MARK:
        return add_mark(replay, thread, payload);
    case RECORD_HANDLE:
        return id_map_set(&replay->handle_paths, cursor_varint(payload),
                          thread->top->instance.path);
    case RECORD_ENTER:
        return enter_handle(replay, thread, cursor_varint(payload));
    case RECORD_EXIT:
        return exit_span(replay, thread);
    case RECORD_FLUSH_BEGIN:
    case RECORD_FLUSH_END:
        return set_flushing(replay, thread, kind == RECORD_FLUSH_BEGIN);
    case RECORD_RESIDENT:
        return add_resident(replay, stream->process, payload);
    case RECORD_MAP:
    case RECORD_UNMAP:
        return change_mapping(replay, stream, kind, payload);
    case RECORD_UNSAMPLED:
        thread->last_allocated[0] = 0;
        return;
    case RECORD_HIDDEN_SIZE: {
        uint64_t address = cursor_varint(payload);
        return set_hidden_size(replay, stream->process, address, cursor_varint(payload));
    }
    case RECORD_CPU_SAMPLE:
        return play_cpu_sample(replay, stream, payload);
    case RECORD_CPU_CLOCK:
        return play_cpu_clock(replay, stream->process, payload);
    case RECORD_METRICS:
        if (thread->is_counted)
            NOTIFY(thread->process, on_metrics, &thread->top->instance,
                   (struct byte_range){payload->at, cursor_left(payload)});
        return;
    default:
        return; // of a later minor version
    }
}

void play_record(struct replay *replay, struct stream *stream, const struct event *event) {
    struct cursor payload = cursor_over(event->payload, event->value);
    dispatch_record(replay, stream, event->site, &payload);
    replay->result.faults.malformed_records +=
        payload.failed && stream->process->role == PROCESS_OWNED;
}
