// Spans for functions built with -finstrument-functions. longjmp, and exceptions under Clang, leave
// functions without a word, so each thread keeps a list of those it is in and checks it against the
// real stack. Keeps errno; takes no lock.
#ifndef COLLECTOR_FUNCTION_SPANS_H
#define COLLECTOR_FUNCTION_SPANS_H

#include "collector/system/pages.h"

struct recorder;

struct open_functions {
    size_t count;
    struct growing_pages entries;
};

// `call_site` is the function's return address.
void record_function_enter(uintptr_t function, uintptr_t call_site, const uintptr_t *hook_frame);
void record_function_exit(uintptr_t function, const uintptr_t *hook_frame);

// Ends the spans of functions that are no longer on the stack. Call it if `count` is not 0.
void end_vanished_functions(struct recorder *recorder, const uintptr_t *hook_frame);

#endif
