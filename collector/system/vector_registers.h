// A patched function's arguments and results are in any register, and its caller may count on those
// that it does not use. Code that is built with -mgeneral-regs-only calls all other code through
// these. Only on x86-64.
#ifndef COLLECTOR_SYSTEM_VECTOR_REGISTERS_H
#define COLLECTOR_SYSTEM_VECTOR_REGISTERS_H

#include "collector/system/compiler.h"

// Keeps the low 128 bits, and aligns the stack.
HIDDEN void run_keeping_xmm(void (*work)(void *context), void *context);
// Keeps all of them, which takes too much room for the host's stack: `work` runs aside.
void run_keeping_vectors(void (*work)(void *context), void *context);

#endif
