// Samples of the process's resident size, taken by whichever thread records when one is due.
// Makes system calls; takes no lock.
#ifndef COLLECTOR_READINGS_RESIDENT_H
#define COLLECTOR_READINGS_RESIDENT_H

#include "collector/stream/stream.h"

struct process_size {
    uint64_t mapped_bytes;
    uint64_t resident_bytes;
    uint64_t file_backed_bytes;
};

// Call these two aside.
bool resident_read(struct process_size *size);
void resident_record(struct stream *stream);

void resident_record_if_due(struct stream *stream);
void resident_after_fork(void);

#endif
