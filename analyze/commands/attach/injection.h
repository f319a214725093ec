// Invites a process that has no control page, and changes its code. Both stop its threads for a
// moment with ptrace, and neither leaves anything that attach would have to undo.
#ifndef ANALYZE_COMMANDS_ATTACH_INJECTION_H
#define ANALYZE_COMMANDS_ATTACH_INJECTION_H

#include "analyze/commands/attach/target.h"

// Makes one thread run the stub, and returns at once. `entry` is that of a library which the
// process has already, or 0.
bool inject_invitation(uint32_t pid, const struct invitation *invitation, const char *library,
                       uint64_t entry, struct error *error);

// When no thread stands inside the bytes that change, and if the process has no more than the
// rights that it asked with.
bool write_code(uint32_t pid, struct rights asker, const struct code_write *writes, size_t count,
                struct error *error);

#endif
