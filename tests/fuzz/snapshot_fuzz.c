// Any text is refused with a message, or gives nodes that can be found by path and compared.
#include "analyze/model/stats/snapshot.h"

#include <math.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_node(const struct snapshot *snapshot, uint32_t id) {
    const struct saved_node *node = &snapshot->nodes.items[id];
    if (snapshot_child(snapshot, node->parent, string_text(&snapshot->names, node->name)) != id)
        abort();
    for (uint32_t i = 0; i < node->metric_count; i++) {
        const struct saved_metric *metric = &snapshot->metrics.items[node->first_metric + i];
        const struct summary *summary = &metric->summary;
        if (metric->key >= snapshot->metric_keys.strings.count || !isfinite(summary->median) ||
            change_stands_out(METRIC_ALLOCATIONS, summary, summary, &(struct noise_settings){0}))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FILE *in = fmemopen((void *)data, size, "r");
    if (!in)
        return 0;
    struct snapshot snapshot = {0};
    struct error error = {""};
    if (snapshot_read(&snapshot, in, "input", &error)) {
        for (uint32_t id = 1; id < snapshot.nodes.count; id++)
            check_node(&snapshot, id);
    } else if (!error.message[0]) {
        abort();
    }
    snapshot_release(&snapshot);
    fclose(in);
    return 0;
}
