// Any bytes, taken twice as the same piece of a perf map, give sound names; and the index finds
// the lines that a plain search finds.
#include "analyze/read/perf_map.h"
#include "collector/format/languages.h"

enum { MOST_LINES_ASKED = 32 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const struct perf_map *map, uint64_t address, uint64_t position) {
    struct map_answer wanted = {NO_ID, NO_ID};
    for (size_t i = 0; i < map->lines.count; i++) {
        const struct perf_map_line *line = &map->lines.items[i];
        if (address < line->start || address >= line->start + line->size_bytes)
            continue;
        if (line->position < position)
            wanted.before = line->name;
        else if (wanted.after == NO_ID)
            wanted.after = line->name;
    }
    struct map_answer found = perf_map_find(map, address, position);
    if (found.before != wanted.before || found.after != wanted.after)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct code_names names = {0};
    struct perf_map map = {0};
    uint32_t runtime = size % 2 ? RUNTIME_JVM : 0;
    perf_map_add(&map, &names, runtime, 0, (const char *)data, size);
    size_t count = map.lines.count;
    perf_map_add(&map, &names, runtime, 0, (const char *)data, size);
    if (map.lines.count != count)
        abort();
    for (size_t i = 0; i < count && i < MOST_LINES_ASKED; i++) {
        struct perf_map_line line = map.lines.items[i];
        check(&map, line.start, line.position);
        check(&map, line.start + line.size_bytes - 1, size);
        check(&map, line.start + line.size_bytes, size / 2);
    }
    for (size_t i = 0; i < names.all.count; i++) {
        const struct code_name *name = &names.all.items[i];
        if (!*name->function || strchr(name->function, '\n') || (name->file && !*name->file))
            abort();
    }
    perf_map_release(&map);
    code_names_release(&names);
    return 0;
}
