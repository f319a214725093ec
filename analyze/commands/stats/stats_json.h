// Statistics as JSON: the snapshot of --save, and the parts that --json and --raw share with it.
#ifndef ANALYZE_COMMANDS_STATS_STATS_JSON_H
#define ANALYZE_COMMANDS_STATS_STATS_JSON_H

#include "analyze/model/diff/median_changes.h"
#include "analyze/model/stats/node_order.h"
#include "analyze/present/output/json.h"

// Every node has its whole path, so a deep graph's JSON grows as the square of its depth.
bool check_json_size(const struct selection *selection, struct error *error);

// Fails if it is too large to be read back. Write errors stay in `out`.
bool write_snapshot(const struct selection *selection, FILE *out, struct error *error);

// The rest writes members of an open object. The first gives the health, the names and the
// metrics.
void json_stats_header(struct json *json, const struct selection *selection, const char *kind);
// `roots` and `nodes`. `out` is the JSON's file; each node gets a line.
void json_stats_nodes(struct json *json, FILE *out, const struct selection *selection,
                      const struct node_order *order, bool with_worst);
// `baseline`, with the changes of the nodes in `order`.
void json_comparison(struct json *json, const struct selection *selection,
                     const struct comparison *comparison, const struct node_order *order);

void json_stats_path(struct json *json, const char *key, const struct selection *selection,
                     uint32_t path);
void json_stats_thread(struct json *json, const struct selection *selection, uint32_t thread);
void json_stat_value(struct json *json, const char *key, uint32_t metric, int64_t value);

#endif
