// Compresses a slot's chunk, or a part of a scan, and appends it to the trace. Makes system calls;
// takes no lock. Call it aside.
#ifndef COLLECTOR_FILE_CHUNK_PACKER_H
#define COLLECTOR_FILE_CHUNK_PACKER_H

#include "collector/file/trace_file.h"
#include "collector/format/pending.h"

// Sets one compressor's memory apart, so that events can be written when the host has taken the
// rest.
bool chunk_packer_start(void);

enum chunk_length { CHUNK_ANY_LENGTH, CHUNK_KEPT_SHORT, CHUNK_LENGTHS };

// True if the chunk's events, as they stood, are in the trace. Another thread may be filling it.
bool chunk_append(const struct slot_chunk *chunk, enum chunk_length length);

// Gives the entry a frame with these columns. Returns 0 or an error number. An entry that would
// take the trace near its size limit is left out, and recording goes on.
int pack_and_append(struct entry *entry, const struct iovec *columns, size_t count);

// Of this process, in the chunks that were appended.
uint64_t chunk_packer_event_count(void);
// Whether a chunk of this process could not be appended.
bool chunk_packer_has_failed(void);

// These do for the compressors what pool_shrink and pool_unlock do.
void chunk_packer_shrink(void);
void chunk_packer_unlock(void);
// In a forked child: the threads that were compressing are gone.
void chunk_packer_after_fork(void);

#endif
