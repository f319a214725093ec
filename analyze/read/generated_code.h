// What a trace knows of its processes' generated code: the runtimes, and their perf maps.
#ifndef ANALYZE_READ_GENERATED_CODE_H
#define ANALYZE_READ_GENERATED_CODE_H

#include "analyze/read/cursor.h"
#include "analyze/read/perf_map.h"
#include "collector/format/languages.h"

struct trace;

struct process_code {
    uint32_t runtime; // enum runtime_flag; a forked process has its parent's
    uint64_t refusal; // enum map_refusal, or 0
    bool has_names;   // in its map, or in that of a process that it was forked from
    struct perf_map map;
};

struct generated_code {
    struct code_names names;              // a replay adds to them
    ARRAY(struct process_code) processes; // one for each of the trace's
};

// Once the process table is final. Warns of each switch that a runtime was started without.
// If it is called again, the names keep their ids.
void index_generated_code(struct trace *trace);
void release_generated_code(struct trace *trace);

// The id of a frame's name, or NO_ID. `position` and `text` are from its record.
uint32_t generated_code_name(const struct trace *trace, uint32_t process, uint64_t address,
                             uint64_t position, struct byte_range text);

#endif
