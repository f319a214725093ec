// Rows for code that has no unwind data, read from its instructions. Does not allocate or lock.
#ifndef COLLECTOR_STACK_GUESSED_ROWS_H
#define COLLECTOR_STACK_GUESSED_ROWS_H

#include "collector/stack/cfi.h"

// For the likes of the function that runs a library's destructors: true if it has just set up a
// frame pointer.
bool guess_row(uintptr_t address, struct cfi_row *row);
// True if the address is just before the code that a signal handler returns to, on a processor
// where that has no exact unwind data.
bool guess_signal_row(uintptr_t address, struct cfi_row *row);

#endif
