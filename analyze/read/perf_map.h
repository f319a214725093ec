// One process's perf map, as the recorder copied it: which code lay where, and from when. All zero
// is an empty map.
#ifndef ANALYZE_READ_PERF_MAP_H
#define ANALYZE_READ_PERF_MAP_H

#include "analyze/read/code_names.h"

struct perf_map_line {
    uint64_t start;
    uint64_t position;
    uint32_t size_bytes;
    uint32_t name;
    uint32_t earlier; // the line before it in its cell, or NO_ID
};

struct perf_map {
    ARRAY(struct perf_map_line) lines; // by position
    struct id_map last_lines;          // of each cell
    uint32_t levels;                   // a bit for each size of cell that is in use
    uint64_t end_position;
    uint64_t fork_position; // where the parent's map stood when this process was forked
};

// Takes any bytes, as they stood at `position`. Pieces come in order, and may overlap.
void perf_map_add(struct perf_map *map, struct code_names *names, uint32_t runtime,
                  uint64_t position, const char *text, size_t size_bytes);

// Of the lines that hold an address: the names of the last before a position, and of the first
// after it. Either may be NO_ID.
struct map_answer {
    uint32_t before;
    uint32_t after;
};

struct map_answer perf_map_find(const struct perf_map *map, uint64_t address, uint64_t position);
void perf_map_release(struct perf_map *map);

#endif
