#include "tests/unit/played.h"

#include "tests/unit/trace_script.h"
#include "tests/unit/unit.h"

#include <string.h>

static void keep_span(void *context, const struct span_instance *span) {
    ARRAY_PUSH(&((struct played *)context)->spans, *span);
}

static void keep_block(void *context, const struct block *block, const struct block_end *end) {
    ARRAY_PUSH(&((struct played *)context)->blocks, (struct ended_block){*block, *end});
}

static void keep_free(void *context, const struct block *block, const struct deallocation *freed) {
    (void)block;
    ARRAY_PUSH(&((struct played *)context)->frees, *freed);
}

struct played play_trace(struct trace *trace, const struct replay_options *options) {
    struct played played = {.trace = trace, .catalog = catalog_create()};
    played.replay = replay_create(trace, played.catalog, options);
    replay_listen(played.replay, &(struct listener){.context = &played,
                                                    .on_span_end = keep_span,
                                                    .on_block_end = keep_block,
                                                    .on_free = keep_free});
    if (replay_run(played.replay, &played.error))
        played.result = replay_result(played.replay);
    return played;
}

struct played play_script(const char *script, const struct replay_options *options) {
    struct script_bytes file = script_compile(script, true);
    struct error error;
    struct trace *trace = open_trace_bytes(file.items, file.count, &error);
    free(file.items);
    return play_trace(trace, options);
}

void played_release(struct played *played) {
    replay_destroy(played->replay);
    catalog_destroy(played->catalog);
    trace_close(played->trace);
    free(played->spans.items);
    free(played->blocks.items);
    free(played->frees.items);
}

struct span_instance played_span(const struct played *played, const char *name, int nth) {
    for (size_t i = 0; i < played->spans.count; i++)
        if (strcmp(catalog_name(played->catalog, played->spans.items[i].name), name) == 0 &&
            nth-- == 0)
            return played->spans.items[i];
    CU_FAIL("there is no such span");
    return (struct span_instance){0};
}

bool warns_of(const struct health *health, const char *text) {
    for (size_t i = 0; i < health->warnings.count; i++)
        if (strstr(health->warnings.items[i].text, text))
            return true;
    return false;
}
