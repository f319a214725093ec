// The holders of a finding, in words and as JSON.
#ifndef ANALYZE_PRESENT_HOLDERS_CHAINS_H
#define ANALYZE_PRESENT_HOLDERS_CHAINS_H

#include "analyze/model/scans/held_by.h"
#include "analyze/present/output/json.h"

// "held by sessions (server.cpp:24) > map node > string", and the next greatest chains if they hold
// much, up to `most` in all. NULL if there is none. It is unescaped, and the caller frees it.
char *held_by_text(const struct holder_chains *chains, size_t most);
// Writes `held_by`.
void json_held_by(struct json *json, const struct holder_chains *chains);

#endif
