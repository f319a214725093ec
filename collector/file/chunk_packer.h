// Compresses a slot's chunk and appends it to the trace. Makes system calls; takes no lock.
// Call it with signals blocked.
#ifndef COLLECTOR_FILE_CHUNK_PACKER_H
#define COLLECTOR_FILE_CHUNK_PACKER_H

#include "collector/format/pending.h"
#include "collector/system/compiler.h"

// True if the chunk's events, as they stood, are in the trace. Another thread may be filling it.
bool chunk_append(const struct slot_chunk *chunk);

// In a forked child: the threads that were compressing are gone.
void chunk_packer_after_fork(void);

#endif
