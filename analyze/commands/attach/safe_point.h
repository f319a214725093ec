// Whether a stopped thread can call dlopen: it must hold no lock of the allocator or the loader,
// and have room on its stack. Only on x86-64.
#ifndef ANALYZE_COMMANDS_ATTACH_SAFE_POINT_H
#define ANALYZE_COMMANDS_ATTACH_SAFE_POINT_H

#include "analyze/commands/attach/target.h"

#include <sys/user.h>

struct remote {
    uint32_t pid;
    int memory; // its file in /proc
    mapping_list mappings;
    char *own_malloc; // the executable's path, if it has its own; else NULL
};

// Close it even if this fails.
bool remote_open(struct remote *remote, uint32_t pid, struct error *error);
void remote_close(struct remote *remote);
bool remote_read(const struct remote *remote, void *to, uint64_t address, size_t size_bytes);

bool is_libc(const struct mapping *mapping);
bool is_loader(const struct mapping *mapping);

// The better comes later: a thread that waits for work is missed least.
enum safety { UNSAFE, SAFE_BUT_TIMED, SAFE_BUT_BUSY, SAFE_AND_IDLE };
enum safety thread_safety(const struct remote *remote, const struct user_regs_struct *registers);
// The number of the call that it is in, even if an earlier stop has made that restart_syscall.
long waiting_call(const struct remote *remote, const struct user_regs_struct *registers);

// The value of a symbol that the file exports, or 0.
uint64_t find_export(const char *path, const char *name);

#endif
