#include "analyze/read/perf_map.h"

#include "collector/format/languages.h"

// A line goes into the cell in which it starts, among the smallest cells that are no smaller than
// it. So an address is held only by lines of its own cell and of the one before, at each level.
enum { SMALLEST_LEVEL = 6 };
// Bounds the work for a map that reuses one address without end.
enum { MAX_LINES_SEARCHED = 1 << 14 };

static uint64_t cell_key(uint64_t cell, unsigned level) {
    return cell << SMALLEST_LEVEL | level;
}

static void add_line(struct perf_map *map, struct map_line line, uint64_t position, uint32_t name) {
    unsigned level = SMALLEST_LEVEL;
    while (UINT64_C(1) << level < line.size_bytes)
        level++;
    uint64_t key = cell_key(line.start >> level, level);
    ARRAY_PUSH(&map->lines, (struct perf_map_line){line.start, position, (uint32_t)line.size_bytes,
                                                   name, id_map_find(&map->last_lines, key)});
    id_map_set(&map->last_lines, key, (uint32_t)map->lines.count - 1);
    map->levels |= 1U << level;
}

void perf_map_add(struct perf_map *map, struct code_names *names, uint32_t runtime,
                  uint64_t position, const char *text, size_t size_bytes) {
    for (const char *at = text, *end; (end = memchr(at, '\n', size_bytes - (size_t)(at - text)));
         at = end + 1) {
        uint64_t line_position = position + (uint64_t)(at - text);
        struct map_line line;
        if (line_position < map->end_position || !map_parse_line(at, end, &line))
            continue;
        map->end_position = position + (uint64_t)(end + 1 - text);
        uint32_t name = code_name_intern(names, line.name, (size_t)(end - line.name), runtime);
        if (name != NO_ID)
            add_line(map, line, line_position, name);
    }
}

struct map_answer perf_map_find(const struct perf_map *map, uint64_t address, uint64_t position) {
    uint32_t before = NO_ID, after = NO_ID; // lines
    size_t effort = 0;
    for (unsigned level = SMALLEST_LEVEL; map->levels >> level; level++) {
        for (uint64_t back = 0; back < 2 && map->levels >> level & 1; back++) {
            uint32_t id = id_map_find(&map->last_lines, cell_key((address >> level) - back, level));
            for (; id != NO_ID && (before == NO_ID || id > before);
                 id = map->lines.items[id].earlier) {
                const struct perf_map_line *line = &map->lines.items[id];
                if (++effort > MAX_LINES_SEARCHED)
                    return (struct map_answer){NO_ID, NO_ID};
                if (address - line->start >= line->size_bytes)
                    continue;
                if (line->position < position)
                    before = id;
                else if (id < after)
                    after = id;
            }
        }
    }
    return (struct map_answer){before == NO_ID ? NO_ID : map->lines.items[before].name,
                               after == NO_ID ? NO_ID : map->lines.items[after].name};
}

void perf_map_release(struct perf_map *map) {
    ARRAY_RELEASE(&map->lines);
    id_map_release(&map->last_lines);
}
