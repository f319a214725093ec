// The code that a thread of the process runs to take an invitation. It loads the library if need
// be, calls it, and goes back to where the thread was. All that it needs is on the thread's stack,
// so it does not matter whether attach still lives. Only on x86-64.
#ifndef ANALYZE_COMMANDS_ATTACH_STUB_H
#define ANALYZE_COMMANDS_ATTACH_STUB_H

#include "collector/format/attaching.h"

#include <sys/uio.h>

enum { STUB_PATH_BYTES = 1024, RED_ZONE_BYTES = 128 };

// In the order in which they are taken off the stack.
struct saved_registers {
    uint64_t rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15, flags, rip;
};

// The stack pointer is at its start, and its end is just below the red zone. Pointers are the
// process's.
struct stub_frame {
    uint64_t errno_location, snprintf, dlopen, dlerror; // functions; the last may be 0
    uint64_t entry;                                     // 0 if the library is not loaded
    uint64_t entry_offset;                              // in the library
    // If the thread waits in a call that a handler interrupts: the address after that. Otherwise 0.
    uint64_t interrupted_rip;
    uint64_t handled_signals, mask, pending_signals;
    struct invitation invitation;
    uint64_t address_bytes;
    struct sockaddr_un address;
    struct message message;
    struct iovec part;
    struct msghdr header;
    _Alignas(struct cmsghdr) char files[sizeof(union passed_files)];
    char format[STUB_PATH_BYTES]; // of the library's path, with a %d for its descriptor
    char path[STUB_PATH_BYTES];
    struct saved_registers saved;
};

struct iovec stub_code(void);

#endif
