// V8 maps its builtins a second time, beside the code that it generates, and its perf map lists
// only the first. Takes no lock, and does not allocate.
#ifndef COLLECTOR_STACK_V8_COPIES_H
#define COLLECTOR_STACK_V8_COPIES_H

#include "collector/system/compiler.h"

// For each file that the host maps as code. Makes no system call.
void v8_note_code_mapping(struct address_range range, uint64_t file_offset);
// The address in V8's module that this one is a copy of, or else the same. Makes system calls.
uintptr_t v8_original_code(uintptr_t address);

#endif
