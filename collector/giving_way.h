// When the host runs into a limit that it would not have reached untraced, the recorder stops and
// gives its memory back. Keeps errno; makes system calls.
#ifndef COLLECTOR_GIVING_WAY_H
#define COLLECTOR_GIVING_WAY_H

#include "collector/system/compiler.h"

// The host has failed to get this much memory. True if it should try again.
bool give_way_for(size_t size_bytes);
// The same for an mlockall that failed because the whole process is larger than the limit.
bool give_way_for_locking(void);
// After an mlockall that worked: leaves all of the limit to the host.
void leave_out_of_locking(void);

#endif
