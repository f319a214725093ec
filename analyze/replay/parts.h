// Divides a trace of many processes into parts that can be replayed at the same time.
//
// A process and those forked from it are a family, since they share blocks. Each part owns the
// families that start in one stretch of time. It also plays, as bystanders, the earlier ones that
// are still alive then. So it knows all that is held in its stretch, and never more than was held
// outside it: the greatest of the parts' peaks is the trace's.
//
//   make      |-------------------------------|      part 1 owns make, a and b
//   a, c        |----------|   |---------|           part 2 owns c and d,
//   b, d          |--------------|  |-------|        and has make and b as bystanders
#ifndef ANALYZE_REPLAY_PARTS_H
#define ANALYZE_REPLAY_PARTS_H

#include "analyze/read/trace.h"
#include "analyze/support/parallel.h"

enum process_role { PROCESS_OWNED, PROCESS_BYSTANDER, PROCESS_ABSENT };

struct trace_parts {
    size_t count;                      // 0 if the trace is to be replayed in one piece
    uint8_t *roles[MAX_PARALLEL_JOBS]; // by process; the first part has no bystanders
};

// Into at most so many. There are none if little would be gained, or if the trace has more than
// heaps and CPU samples: spans tie all processes together, by corrected time and by handles.
struct trace_parts divide_trace(const struct trace *trace, size_t most_parts);
void trace_parts_release(struct trace_parts *parts);

#endif
