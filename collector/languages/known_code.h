// The addresses in generated code that any thread has in its table of frames. A runtime reuses the
// memory of code that it has dropped, and then those threads must look at the address again.
// Takes no lock. Makes a system call for its first address.
#ifndef COLLECTOR_LANGUAGES_KNOWN_CODE_H
#define COLLECTOR_LANGUAGES_KNOWN_CODE_H

#include "collector/system/compiler.h"

void known_code_add(uintptr_t address);
// Raises the epoch if the range holds an address.
void known_code_replace(struct address_range range);

uint64_t known_code_replaced_count(void);
// The address of that number, or 0 if it is not known any more, or not yet.
uintptr_t known_code_replaced(uint64_t number);

#endif
