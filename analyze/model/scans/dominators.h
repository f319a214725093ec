// What retains what. A block's parent in the dominator tree is the nearest vertex that every chain
// of pointers to it passes through, so all that is below a vertex would be lost if it went.
#ifndef ANALYZE_MODEL_SCANS_DOMINATORS_H
#define ANALYZE_MODEL_SCANS_DOMINATORS_H

#include "analyze/model/scans/rooted_graph.h"

// The graph's last root must have no edges and a rank of its own: it gets the blocks that no other
// reaches. A block whose parent is position 0 is shared by several roots.
//
// It takes O(m log n) time, and 28 bytes a block and up to 8 a pointer, of which 8 a block remain.
struct vertex_tree find_dominators(const struct rooted_graph *graph);

#endif
