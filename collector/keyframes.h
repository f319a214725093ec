// A keyframe is where a recorder begins a new stream that can be read without anything before it:
// no id is defined, and the thread's open spans are stated again. A ring drops what is older, and
// the analyzer skips it for a window of time. Makes system calls; takes no lock. Call it aside.
#ifndef COLLECTOR_KEYFRAMES_H
#define COLLECTOR_KEYFRAMES_H

#include "collector/recorder.h"

void keyframe_write(struct recorder *recorder);
// Whether the stream is long enough that defining its stacks again costs next to nothing, or has
// more stacks than it may keep.
bool keyframe_is_due(const struct recorder *recorder);
// The thread of a forked child goes on inside the spans that it had in the parent.
void keyframe_inherit_spans(struct recorder *recorder, const struct recorder *parents);

#endif
