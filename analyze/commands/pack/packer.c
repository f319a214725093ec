#include "analyze/commands/pack/packer.h"

#include "analyze/model/scans/root_variables.h"
#include "analyze/present/output/progress.h"
#include "analyze/read/opening.h"
#include "analyze/read/packed_state.h"
#include "analyze/symbols/packed_symbols.h"
#include "collector/format/varint.h"

#include <zstd.h>

// With one more address, an entry of symbols is still under MAX_PLAIN_BYTES.
enum { SYMBOLS_ENTRY_BYTES = 4 << 20 };

struct packer {
    const struct trace *trace;
    FILE *out;
    ZSTD_CCtx *compressor;
    ARRAY(struct packed_symbols_writer) symbols; // one for each entry
    bool *is_copied;                             // for each of the trace's entries
    size_t variable_entries;                     // so many of the first have variables
};

static void write_entry(struct packer *packer, struct entry_envelope envelope, const uint8_t *body,
                        size_t body_bytes, const void *frame) {
    entry_finish(&envelope, body, body_bytes);
    fwrite(&envelope, sizeof envelope, 1, packer->out);
    fwrite(body, 1, body_bytes, packer->out);
    fwrite(frame, 1, envelope.packed_bytes, packer->out);
}

// New entries carry the trace's latest time, so that the rate of its ticks stays as it was.
static void write_new_entry(struct packer *packer, uint32_t kind, uint64_t process,
                            const uint8_t *body, size_t body_bytes, const void *plain,
                            size_t plain_bytes) {
    size_t room = ZSTD_compressBound(plain_bytes);
    void *frame = xcalloc(room, 1);
    size_t frame_bytes = ZSTD_compress2(packer->compressor, frame, room, plain, plain_bytes);
    if (ZSTD_isError(frame_bytes))
        exit_out_of_memory(); // there is room for any input, so nothing else can fail
    struct entry_envelope envelope = {.kind = kind,
                                      .packed_bytes = (uint32_t)frame_bytes,
                                      .process = process,
                                      .written = packer->trace->latest};
    write_entry(packer, envelope, body, body_bytes, frame);
    free(frame);
}

// A damaged frame is left out, which keeps the file valid zstd and the entry unreadable.
static bool copy_entry(struct packer *packer, const struct trace_entry *entry) {
    size_t size = trace_entry_bytes(entry) - sizeof(struct entry_envelope);
    uint8_t *bytes = xcalloc(size + 1, 1);
    size_t plain_bytes = 0;
    uint8_t *plain = trace_entry_unpack(packer->trace, entry, &plain_bytes);
    struct entry_envelope envelope = {.kind = entry->kind,
                                      .packed_bytes = plain ? entry->packed_bytes : 0,
                                      .unix_s = entry->unix_s,
                                      .process = entry->process_key,
                                      .written = entry->written};
    bool is_read = read_exactly(packer->trace->fd, bytes, size, entry->offset + sizeof envelope);
    if (is_read)
        write_entry(packer, envelope, bytes, entry->body_bytes, bytes + entry->body_bytes);
    free(plain);
    free(bytes);
    return is_read;
}

static void write_pending_chunk(struct packer *packer, const struct trace_chunk *chunk) {
    uint8_t body[5 * MAX_VARINT_BYTES];
    uint8_t *end = put_varint(put_varint(body, chunk->stream), chunk->sequence);
    end = put_varint(put_varint(end, chunk->event_count), chunk->base_ticks);
    end = put_varint(end, chunk->plain_bytes);
    write_new_entry(packer, ENTRY_CHUNK, chunk->process_key, body, (size_t)(end - body),
                    chunk->plain, chunk->plain_bytes);
}

static struct packed_symbols_writer *begin_symbols(struct packer *packer, struct analysis *analysis,
                                                   uint32_t module_id) {
    const struct module *module = &analysis->catalog->modules.items[module_id];
    struct module_identity identity = {module->path, module->build_id, module->build_id_bytes,
                                       module->file_bytes, module->file_mtime_ns};
    uint32_t number = symbolizer_add_module(analysis->symbolizer, &identity);
    size_t index = packer->symbols.count;
    struct packed_symbols_writer *writer = ARRAY_AT(&packer->symbols, index);
    packed_symbols_begin(writer, &identity,
                         symbolizer_module_warning(analysis->symbolizer, number));
    return writer;
}

static void gather_symbols(struct packer *packer, struct analysis *analysis) {
    const struct catalog *catalog = analysis->catalog;
    size_t *open_entries = xcalloc(catalog->modules.count, sizeof *open_entries);
    for (uint32_t module = UNKNOWN_MODULE + 1; module < catalog->modules.count; module++) {
        open_entries[module] = packer->symbols.count;
        begin_symbols(packer, analysis, module);
    }
    for (uint32_t id = 0; id < catalog->frames.count; id++) {
        struct frame frame = catalog->frames.items[id];
        if (frame.module == UNKNOWN_MODULE || !packer->symbols.items)
            continue;
        progress_update("finding symbols", id, catalog->frames.count);
        struct packed_symbols_writer *writer = &packer->symbols.items[open_entries[frame.module]];
        if (writer->plain.count > SYMBOLS_ENTRY_BYTES) {
            open_entries[frame.module] = packer->symbols.count;
            writer = begin_symbols(packer, analysis, frame.module);
        }
        packed_symbols_add(writer, frame.address, analysis_frames(analysis, id));
    }
    free(open_entries);
    const char *note;
    for (size_t i = 0; (note = symbolizer_note(analysis->symbolizer, i)); i++) {
        size_t index = packer->symbols.count;
        packed_symbols_begin(ARRAY_AT(&packer->symbols, index),
                             &(struct module_identity){.path = ""}, note);
    }
}

static void gather_variables(struct packer *packer, const struct root_variables *variables) {
    struct analysis *analysis = variables->analysis;
    for (uint32_t module = 0; module < variables->modules.count; module++) {
        const struct module_variables *found = &variables->modules.items[module];
        struct packed_symbols_writer *writer = NULL;
        for (size_t i = 0; i < found->all.count; i++) {
            if (!writer || writer->plain.count > SYMBOLS_ENTRY_BYTES)
                writer = begin_symbols(packer, analysis, module);
            packed_variables_add(writer, found->all.items[i],
                                 analysis_declaration(analysis, module, found->all.items[i].start));
        }
    }
    packer->variable_entries = packer->symbols.count;
}

// Of a partial trace: the processes that a view shows, and those that they were forked from.
static struct id_map needed_processes(const struct trace *trace) {
    struct id_map needed = {0};
    id_map_set(&needed, 0, 0);
    for (size_t i = trace->processes.count; i-- > 0;) {
        const struct trace_process *process = &trace->processes.items[i];
        if (process->is_outside && !process->has_chunks &&
            id_map_find(&needed, process->key) == NO_ID)
            continue;
        id_map_set(&needed, process->key, 0);
        if (process->is_fork)
            id_map_set(&needed, trace->processes.items[process->parent].key, 0);
    }
    return needed;
}

// What an earlier packing added is written anew.
static bool *choose_entries(const struct trace *trace) {
    bool *is_copied = xcalloc(trace->entries.count, sizeof *is_copied);
    bool is_whole = !is_partial(&trace->health.period);
    struct id_map needed = needed_processes(trace);
    for (size_t i = 0; i < trace->entries.count; i++) {
        uint32_t kind = trace->entries.items[i].kind;
        bool is_bulk = kind == ENTRY_CHUNK || kind == ENTRY_SCAN || kind == ENTRY_SCAN_PART;
        is_copied[i] =
            kind != ENTRY_SYMBOLS && kind != ENTRY_VARIABLES && kind != ENTRY_PACKED &&
            kind != ENTRY_LATE_START &&
            (is_whole ||
             (!is_bulk && id_map_find(&needed, trace->entries.items[i].process_key) != NO_ID));
    }
    id_map_release(&needed);
    for (size_t i = 0; i < trace->chunks.count; i++)
        if (trace->chunks.items[i].entry != NO_ID)
            is_copied[trace->chunks.items[i].entry] = true;
    for (size_t i = 0; i < trace->scans.count; i++) {
        const struct trace_scan *scan = &trace->scans.items[i];
        for (size_t part = 0; part < scan->parts.count; part++)
            is_copied[scan->parts.items[part]] = true;
        if (scan->entry != NO_ID)
            is_copied[scan->entry] = true;
    }
    return is_copied;
}

static void write_late_start(struct packer *packer) {
    uint8_t body[2 * MAX_VARINT_BYTES];
    uint8_t *end =
        put_varint(put_varint(body, packer->trace->start_ticks), packer->trace->late_cause);
    write_entry(packer,
                (struct entry_envelope){.kind = ENTRY_LATE_START, .written = packer->trace->latest},
                body, (size_t)(end - body), body);
}

static void write_header_and_state(struct packer *packer) {
    const struct trace *trace = packer->trace;
    struct trace_header header = trace->header;
    header.frame_bytes = sizeof header - SKIPPABLE_PREFIX_BYTES;
    header.major = FORMAT_MAJOR; // also of a ring
    header.check = CHECK_OF(&header);
    header.seal = (struct size_seal){0}; // the count of entries does its job, also in a pipe
    fwrite(&header, sizeof header, 1, packer->out);

    uint64_t entry_count = 1 + (trace->late_cause != NOT_LATE) + packer->symbols.count;
    for (size_t i = 0; i < trace->entries.count; i++)
        entry_count += packer->is_copied[i];
    for (size_t i = 0; i < trace->chunks.count; i++)
        entry_count += trace->chunks.items[i].entry == NO_ID;
    size_t state_bytes = 0;
    uint8_t *state = packed_state_encode(trace, entry_count, &state_bytes);
    write_new_entry(packer, ENTRY_PACKED, 0, state, 0, state, state_bytes);
    free(state);
    if (trace->late_cause)
        write_late_start(packer);
}

static bool write_packed(struct analysis *analysis, const struct root_variables *variables,
                         FILE *out, struct error *error) {
    const struct trace *trace = analysis->trace;
    struct packer packer = {.trace = trace,
                            .out = out,
                            .compressor = ZSTD_createCCtx(),
                            .is_copied = choose_entries(trace)};
    if (!packer.compressor)
        exit_out_of_memory();
    ZSTD_CCtx_setParameter(packer.compressor, ZSTD_c_checksumFlag, 1);
    gather_variables(&packer, variables); // first, as it can add to the symbols' notes
    gather_symbols(&packer, analysis);

    write_header_and_state(&packer);
    // Symbols come before events, so that a file that is cut short still has its names.
    for (size_t i = 0; i < packer.symbols.count; i++) {
        struct packed_symbols_writer *writer = &packer.symbols.items[i];
        write_new_entry(&packer, i < packer.variable_entries ? ENTRY_VARIABLES : ENTRY_SYMBOLS, 0,
                        writer->plain.items, 0, writer->plain.items, writer->plain.count);
        packed_symbols_writer_release(writer);
    }
    bool is_read = true;
    for (size_t i = 0; is_read && i < trace->entries.count; i++) {
        progress_update("packing", i, trace->entries.count);
        if (packer.is_copied[i])
            is_read = copy_entry(&packer, &trace->entries.items[i]);
    }
    for (size_t i = 0; i < trace->chunks.count; i++)
        if (trace->chunks.items[i].entry == NO_ID)
            write_pending_chunk(&packer, &trace->chunks.items[i]);
    free(packer.is_copied);
    free(packer.symbols.items);
    ZSTD_freeCCtx(packer.compressor);
    return is_read || FAIL(error, "%s could no longer be read while it was packed", trace->path);
}

bool pack_trace(struct analysis *analysis, FILE *out, struct error *error) {
    struct root_variables variables = {.analysis = analysis};
    bool is_packed = BUILD_MODELS(analysis, error, root_variables_model(&variables)) &&
                     write_packed(analysis, &variables, out, error);
    root_variables_release(&variables);
    return is_packed;
}
