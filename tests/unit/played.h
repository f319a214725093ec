// Replays a trace and keeps all that a listener hears, for tests to look through.
#ifndef TESTS_UNIT_PLAYED_H
#define TESTS_UNIT_PLAYED_H

#include "analyze/replay/replay.h"

struct ended_block {
    struct block block;
    struct block_end end;
};

struct played {
    struct trace *trace;
    struct catalog *catalog;
    struct replay *replay;
    const struct replay_result *result; // NULL if the replay failed
    struct error error;
    ARRAY(struct span_instance) spans; // in order of their ends, without labels or counters
    ARRAY(struct ended_block) blocks;
    ARRAY(struct deallocation) frees;
};

// Takes the trace.
struct played play_trace(struct trace *trace, const struct replay_options *options);
// See trace_script.h.
struct played play_script(const char *script, const struct replay_options *options);
void played_release(struct played *played);

// The nth instance of that name to end, from 0; "" names the roots. The test fails without one.
struct span_instance played_span(const struct played *played, const char *name, int nth);
bool warns_of(const struct health *health, const char *text);

// Declares `played` until the end of the block, for the two after it.
#define PLAY(script, ...)                                                                          \
    __attribute__((cleanup(played_release))) struct played played = play_script(script, __VA_ARGS__)
#define SPAN(name, nth) played_span(&played, name, nth)
#define WARNS(text) CU_ASSERT(warns_of(&played.result->health, text))

#endif
