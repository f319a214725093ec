#include "analyze/commands/attach/stub.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>

#ifdef __x86_64__

#define AT(field) "i"(offsetof(struct stub_frame, field))
#define TEXT(number) #number
#define NUMBER(macro) TEXT(macro)
#define SYSTEM_CALL(name) "mov $" NUMBER(SYS_##name) ", %%eax; syscall\n"

// rbx is the frame, r12 and r13 errno's place and value, r14 the entry and r15 the socket.
__attribute__((noinline)) struct iovec stub_code(void) {
    char *start = NULL, *end = NULL;
    // clang-format off
    __asm__ volatile(
        ".pushsection .rodata\n"
        "attach_stub: mov %%rsp, %%rbx\n"
        // The vector registers, but for AMX's tiles, which no function changes.
        "sub $4096, %%rsp; and $-64, %%rsp\n"
        "cld; lea 512(%%rsp), %%rdi; mov $8, %%ecx; xor %%eax, %%eax; rep stosq\n"
        "mov $0x2ff, %%eax; xor %%edx, %%edx; xsave64 (%%rsp); fninit\n"
        "xor %%edi, %%edi; lea %c[mask](%%rbx), %%rsi; mov %%rsi, %%rdx; mov $8, %%r10d\n"
        SYSTEM_CALL(rt_sigprocmask)
        "call *%c[errno_location](%%rbx); mov %%rax, %%r12; mov (%%rax), %%r13d\n"
        "mov %c[entry](%%rbx), %%r14; test %%r14, %%r14; jnz 4f\n"

        // Ask for the library.
        "mov $%c[family], %%edi; mov $%c[type], %%esi; xor %%edx, %%edx\n"
        SYSTEM_CALL(socket)
        "mov %%eax, %%r15d; mov %%eax, %%edi; lea %c[address](%%rbx), %%rsi; mov %c[address_bytes](%%rbx), %%edx\n"
        SYSTEM_CALL(connect)
        "lea %c[message](%%rbx), %%rsi; mov $%c[message_bytes], %%edx; call 7f\n"
        "lea %c[header](%%rbx), %%rsi; mov $%c[receive_flags], %%edx\n"
        SYSTEM_CALL(recvmsg)
        "mov %c[message](%%rbx), %%rax; cmp %c[attach_secret](%%rbx), %%rax; jne 2f\n"

        // Load it, or say why not.
        "lea %c[path](%%rbx), %%rdi; mov $%c[path_bytes], %%esi; lea %c[format](%%rbx), %%rdx\n"
        "mov %c[file](%%rbx), %%ecx; xor %%eax, %%eax; call *%c[snprintf](%%rbx)\n"
        "lea %c[path](%%rbx), %%rdi; mov $%c[open_flags], %%esi; call *%c[dlopen](%%rbx)\n"
        "test %%rax, %%rax; jz 8f\n"
        "mov (%%rax), %%r14; add %c[entry_offset](%%rbx), %%r14; jmp 2f\n" // a link_map's l_addr
        "8: mov %c[dlerror](%%rbx), %%rax; test %%rax, %%rax; jz 9f; call *%%rax\n"
        "9: mov %%rax, %%rsi; mov $256, %%edx; call 7f\n"
        "2: mov %c[file](%%rbx), %%edi\n"
        SYSTEM_CALL(close)
        "mov %%r15d, %%edi\n"
        SYSTEM_CALL(close)
        "test %%r14, %%r14; jz 5f\n"
        "4: lea %c[invitation](%%rbx), %%rdi; call *%%r14\n"

        // A signal that has come meanwhile must still end the call that the thread waited in.
        "5: mov %%r13d, (%%r12)\n"
        "lea %c[pending](%%rbx), %%rdi; mov $8, %%esi\n"
        SYSTEM_CALL(rt_sigpending)
        "mov %c[mask](%%rbx), %%rax; not %%rax; and %c[pending](%%rbx), %%rax; and %c[handled](%%rbx), %%rax; jz 6f\n"
        "mov %c[interrupted](%%rbx), %%rax; test %%rax, %%rax; jz 6f\n"
        "mov %%rax, %c[rip](%%rbx); movq $-" NUMBER(EINTR) ", %c[saved](%%rbx)\n"
        "6: mov $2, %%edi; lea %c[mask](%%rbx), %%rsi; xor %%edx, %%edx; mov $8, %%r10d\n"
        SYSTEM_CALL(rt_sigprocmask)
        "mov $0x2ff, %%eax; xor %%edx, %%edx; xrstor64 (%%rsp)\n"
        "lea %c[saved](%%rbx), %%rsp\n"
        ".irp name, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "pop %%\\name\n"
        ".endr\n"
        "popfq; ret $128\n"

        // Sends rdx bytes from rsi.
        "7: mov %%r15d, %%edi; mov $%c[send_flags], %%r10d; xor %%r8d, %%r8d; xor %%r9d, %%r9d\n"
        SYSTEM_CALL(sendto)
        "ret\n"
        "attach_stub_end: .popsection\n"
        :
        : [errno_location] AT(errno_location), [snprintf] AT(snprintf), [dlopen] AT(dlopen), [dlerror] AT(dlerror),
          [entry] AT(entry), [entry_offset] AT(entry_offset), [interrupted] AT(interrupted_rip),
          [handled] AT(handled_signals), [mask] AT(mask), [pending] AT(pending_signals),
          [invitation] AT(invitation), [attach_secret] AT(invitation.attach_secret),
          [address] AT(address), [address_bytes] AT(address_bytes), [message] AT(message), [header] AT(header),
          [file] AT(files[CMSG_LEN(0)]), [format] AT(format), [path] AT(path), [saved] AT(saved), [rip] AT(saved.rip),
          [family] "i"(AF_UNIX), [type] "i"(SOCK_STREAM | SOCK_CLOEXEC),
          [message_bytes] "i"(sizeof(struct message)), [path_bytes] "i"(STUB_PATH_BYTES),
          [receive_flags] "i"(MSG_CMSG_CLOEXEC | MSG_WAITALL), [send_flags] "i"(MSG_NOSIGNAL),
          [open_flags] "i"(RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE));
    // clang-format on
    __asm__("lea attach_stub(%%rip), %0; lea attach_stub_end(%%rip), %1" : "=r"(start), "=r"(end));
    return (struct iovec){start, (size_t)(end - start)};
}

#endif
