// The slots of the pending file, shared by every process of the tree. A process owns at least one
// from its start, which is how the last one to exit knows that it may remove the file.
// Makes system calls; takes no lock. Call it aside.
#ifndef COLLECTOR_FILE_PENDING_FILE_H
#define COLLECTOR_FILE_PENDING_FILE_H

#include "collector/format/pending.h"
#include "collector/system/descriptor.h"

// Whether some living process writes the trace that this pending file belongs to.
bool pending_file_in_use(const char *path);

// Opens or creates it, and keeps `path`. If that fails, slots are private memory.
void pending_file_open(const char *path, bool is_for_new_trace);
// The same, through the descriptor that the program before the exec has lent.
void pending_file_open_lent(const char *path);
// The same, through a descriptor that `attach` has passed, and that this closes.
void pending_file_adopt(const char *path, struct descriptor_use use);
bool pending_file_has_attach_lock(void);
// At the end of an attachment, when no thread uses a slot.
void pending_file_close(void);
struct descriptor *pending_file_descriptor(void);
struct address_range pending_file_header_range(void);

// Claims the first slot of a new process, and rescues the chunks that dead ones left.
void pending_file_enter(void);

// SLOT_BYTES with an empty chunk at their start, or NULL when there is no memory.
struct slot_chunk *pending_file_take_slot(void);
// Whether it has given this process private memory, and said so in the trace.
bool pending_file_lacks_a_buffer(void);

// This process's chunks are all in the trace, and it appends any later events by itself.
void pending_file_leave(void);

#endif
