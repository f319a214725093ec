// Writes the first inputs of container_fuzz and chunk_fuzz, at the two paths that it is given.
#include "analyze/read/chunk_decoder.h"
#include "collector/format/pending.h"
#include "tests/unit/trace_script.h"

#include <stdio.h>

static void write_container_seed(FILE *seed, const struct script_bytes *file) {
    fputc(0, seed);
    fwrite(file->items, 1, file->count, seed);
    fputs(PENDING_SIGNATURE, seed);
    struct slot_chunk slot = {.process = 1, .stream = 5, .thread = 5, .length[COLUMN_OPS] = 1};
    fwrite(&slot, sizeof slot, 1, seed);
    fwrite((uint8_t[256]){OP_SPAN_END}, 256, 1, seed);
}

static void write_chunk_seed(FILE *seed, const struct script_bytes *file) {
    struct error error;
    struct trace *trace = open_trace_bytes(file->items, file->count, &error);
    fputc(0, seed);
    for (size_t i = 0; i < trace->chunks.count; i++) {
        uint8_t *plain = trace_chunk_unpack(trace, &trace->chunks.items[i]);
        struct chunk_decoder decoder;
        chunk_decoder_start(&decoder, trace, &trace->chunks.items[i], plain);
        for (int column = 0; column < COLUMN_COUNT; column++) {
            fwrite(decoder.columns[column].at, 1, cursor_left(&decoder.columns[column]), seed);
            fputs("~~", seed);
        }
        free(plain);
    }
    trace_close(trace);
}

int main(int argc, char **argv) {
    struct script_bytes file = script_compile(sample_script, false);
    bool failed = argc != 3;
    for (int i = 1; i < argc && !failed; i++) {
        FILE *seed = fopen(argv[i], "wb");
        if (seed)
            (i == 1 ? write_container_seed : write_chunk_seed)(seed, &file);
        failed = !seed || fclose(seed) != 0;
    }
    free(file.items);
    return failed;
}
