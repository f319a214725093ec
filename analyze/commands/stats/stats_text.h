// Statistics and comparisons as text.
#ifndef ANALYZE_COMMANDS_STATS_STATS_TEXT_H
#define ANALYZE_COMMANDS_STATS_STATS_TEXT_H

#include "analyze/model/diff/median_changes.h"
#include "analyze/model/stats/node_order.h"

void print_statistics(const struct selection *selection, const struct node_order *order);
// The `count` instances that are furthest from their node's median. `tree_arguments` ends the
// command that opens each.
void print_worst(const struct selection *selection, const struct node_order *order, size_t count,
                 const char *tree_arguments);
// Names at most `top` vanished nodes.
void print_comparison(const struct selection *selection, const struct comparison *comparison,
                      const struct node_order *order, uint64_t top);

#endif
