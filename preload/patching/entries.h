// Where trampolines and thunks lead. These keep every register but the flags, since a compiler that
// has seen a function knows which ones it leaves alone. Only on x86-64.
#ifndef PRELOAD_PATCHING_ENTRIES_H
#define PRELOAD_PATCHING_ENTRIES_H

#include "collector/system/compiler.h"

// Goes on to the function, through its call site's thunk if it begins a span.
HIDDEN void patched_call_entry(void);
// Ends the span, and returns to the address that the thunk has pushed.
HIDDEN void patched_call_return(void);
// For a function whose arguments are known: C code calls it, and sees the result.
HIDDEN void wrapped_call_entry(void);

#endif
