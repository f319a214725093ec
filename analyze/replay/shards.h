// Divides a trace of many processes into shards that can be replayed at the same time.
//
// A process and those forked from it are a family, since they share blocks. Each shard owns the
// families that start in one stretch of time. It also plays the earlier ones that overlap that
// stretch. So it knows all that is held in its stretch, and never more than was held
// outside it: the greatest of the shards' peaks is the trace's.
//
//   make      |-------------------------------|      shard 1 owns make, a and b
//   a, c        |----------|   |---------|           shard 2 owns c and d,
//   b, d          |--------------|  |-------|        and make and b overlap it
#ifndef ANALYZE_REPLAY_SHARDS_H
#define ANALYZE_REPLAY_SHARDS_H

#include "analyze/read/trace.h"
#include "analyze/support/parallel.h"

enum process_role { PROCESS_OWNED, PROCESS_OVERLAPPING, PROCESS_ABSENT };

struct trace_shards {
    size_t count;                      // 0 if the trace is to be replayed in one piece
    uint8_t *roles[MAX_PARALLEL_JOBS]; // by process; nothing overlaps the first shard
};

// Into at most so many. There are none if little would be gained, or if the trace has more than
// heaps and CPU samples: spans tie all processes together, by corrected time and by handles.
struct trace_shards divide_trace(const struct trace *trace, size_t most_shards);
void trace_shards_release(struct trace_shards *shards);

#endif
