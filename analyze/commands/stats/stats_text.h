// Statistics and comparisons as text.
#ifndef ANALYZE_COMMANDS_STATS_STATS_TEXT_H
#define ANALYZE_COMMANDS_STATS_STATS_TEXT_H

#include "analyze/model/stats/comparison.h"
#include "analyze/model/stats/node_order.h"
#include "analyze/support/units.h"

// `value` is in the metric's unit.
struct number_text format_stat(uint32_t metric, double value);
// "+12 B (+3.5%)". The caller frees it.
char *describe_change(const struct median_change *change);

void print_statistics(const struct selection *selection, const struct node_order *order);
// The `count` instances that are furthest from their node's median. `tree_arguments` ends the
// command that opens each.
void print_worst(const struct selection *selection, const struct node_order *order, size_t count,
                 const char *tree_arguments);
// Names at most `top` vanished nodes.
void print_comparison(const struct selection *selection, const struct comparison *comparison,
                      const struct node_order *order, uint64_t top);

#endif
