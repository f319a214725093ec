// A thread records faster with a larger memo and longer chunks, and writes less with a larger table
// of stacks. So that many threads cost little beside the program, what they take beyond their first
// sizes comes out of one allowance: 1.5 MiB, or a 32nd of the program's own resident memory. Takes
// no lock.
#ifndef COLLECTOR_SYSTEM_SPARE_MEMORY_H
#define COLLECTOR_SYSTEM_SPARE_MEMORY_H

#include "collector/system/compiler.h"

// False if so much is not left.
bool spare_memory_take(size_t size_bytes);
// One table of stacks may grow freely. True for the first that asks.
bool spare_memory_take_exemption(void);
void spare_memory_note_resident(uint64_t resident_bytes);
// For a new recording, whose threads have taken nothing.
void spare_memory_reset(void);

#endif
