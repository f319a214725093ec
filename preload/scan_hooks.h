// What the scans need to hear of: the start of an exit, the program's calls of prctl, and its
// questions about the sizes of blocks.
#ifndef PRELOAD_SCAN_HOOKS_H
#define PRELOAD_SCAN_HOOKS_H

// Called from the constructor, since registering the handler allocates.
void scan_hooks_register_handler(void);
void scan_hooks_note_prctl(long option, unsigned long argument);

#endif
