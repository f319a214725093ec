#ifdef __x86_64__

#include "analyze/commands/attach/safe_point.h"

#include "analyze/support/text.h"
#include "analyze/symbols/elf_file.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { NEEDED_STACK_BYTES = 48 << 10, SEARCHED_STACK_BYTES = 16 << 10 };

uint64_t find_export(const char *path, const char *name) {
    struct elf_file *file = elf_file_open(path);
    uint64_t value = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file->elf, section));) {
        Elf_Data *data = gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM
                             ? elf_getdata(section, NULL)
                             : NULL;
        GElf_Sym symbol;
        for (int i = 0; data && !value && gelf_getsym(data, i, &symbol); i++) {
            const char *own = elf_strptr(file->elf, header.sh_link, symbol.st_name);
            value =
                own && symbol.st_shndx != SHN_UNDEF && strcmp(own, name) == 0 ? symbol.st_value : 0;
        }
    }
    elf_file_close(file);
    return value;
}

bool remote_open(struct remote *remote, uint32_t pid, struct error *error) {
    char *path = xasprintf("/proc/%u/mem", pid), *program = xasprintf("/proc/%u/exe", pid);
    *remote = (struct remote){pid, open(path, O_RDWR | O_CLOEXEC), {0}, NULL};
    int cause = errno;
    remote->mappings = read_mappings(pid);
    if (find_export(program, "malloc"))
        remote->own_malloc = realpath(program, NULL);
    free(path);
    free(program);
    return remote->memory >= 0 || explain_refusal(pid, cause, error);
}

void remote_close(struct remote *remote) {
    if (remote->memory >= 0)
        close(remote->memory);
    release_mappings(&remote->mappings);
    free(remote->own_malloc);
}

bool remote_read(const struct remote *remote, void *to, uint64_t address, size_t size_bytes) {
    return pread(remote->memory, to, size_bytes, (off_t)address) == (ssize_t)size_bytes;
}

bool is_libc(const struct mapping *mapping) {
    return starts_with(basename(mapping->path), "libc.so.6") ||
           starts_with(basename(mapping->path), "libc-2.");
}

bool is_loader(const struct mapping *mapping) {
    return starts_with(basename(mapping->path), "ld-linux") ||
           starts_with(basename(mapping->path), "ld-2.");
}

// The allocator and the loader, and what they call while they hold their locks. A trampoline of an
// earlier attachment has no path, like the code of a JIT.
static bool may_hold_a_lock(const struct remote *remote, uint64_t address) {
    static const char *const helpers[] = {"malloc",   "[vdso]",    "libpthread",  "libdl",
                                          "libgcc_s", "libunwind", "libspantrace"};
    const struct mapping *code = mapping_at(&remote->mappings, address);
    if (!code || !*code->path || is_libc(code) || is_loader(code) ||
        (remote->own_malloc && strcmp(code->path, remote->own_malloc) == 0))
        return true;
    for (size_t i = 0; i < COUNT_OF(helpers); i++)
        if (strstr(basename(code->path), helpers[i]))
            return true;
    return false;
}

long waiting_call(const struct remote *remote, const struct user_regs_struct *registers) {
    enum { LOAD_EAX = 0xb8 };
    struct __attribute__((packed)) {
        uint8_t opcode;
        uint32_t number;
        uint8_t syscall[2];
    } code;
    bool is_hidden = registers->orig_rax == SYS_restart_syscall;
    return is_hidden && remote_read(remote, &code, registers->rip - sizeof code, sizeof code) &&
                   code.opcode == LOAD_EAX
               ? code.number
               : (long)registers->orig_rax;
}

// No allocator or loader makes these calls under a lock. A lock's own wait is a plain FUTEX_WAIT.
static enum safety safety_in_call(const struct remote *remote,
                                  const struct user_regs_struct *registers) {
    long result = (long)registers->rax;
    if (result > RESTART_IF_ALLOWED || result < RESUME_UNLESS_HANDLED)
        return UNSAFE; // it is not waiting
    switch (waiting_call(remote, registers)) {
    case SYS_futex:
        return (registers->rsi & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET ? SAFE_AND_IDLE : UNSAFE;
    case SYS_accept:
    case SYS_accept4:
    case SYS_pause:
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_rt_sigsuspend:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_select:
    case SYS_pselect6:
    case SYS_ppoll:
        return SAFE_AND_IDLE;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_poll:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigtimedwait:
    case SYS_msgrcv:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_restart_syscall:
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_flock:
    case SYS_fcntl:
        return SAFE_BUT_TIMED;
    default:
        return UNSAFE;
    }
}

// A fiber, a goroutine and an alternate stack may be small, and have data just below them.
static const struct mapping *own_stack(const struct remote *remote,
                                       const struct user_regs_struct *registers) {
    const struct mapping *stack = mapping_at(&remote->mappings, registers->rsp);
    if (stack && strcmp(stack->path, "[stack]") == 0)
        return stack;
    return stack && registers->fs_base > registers->rsp && registers->fs_base < stack->end &&
                   registers->rsp - stack->start >= NEEDED_STACK_BYTES
               ? stack
               : NULL;
}

// Looks for the frame of a signal that has interrupted code which may hold a lock.
static bool may_be_in_handler(const struct remote *remote, uint64_t from, uint64_t stack_end) {
    static const uint8_t signal_return[] = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0,
                                            0,    0x0f, 0x05};
    enum { CONTEXT_WORD = 1 + offsetof(ucontext_t, uc_mcontext) / sizeof(uint64_t) };
    uint64_t words[SEARCHED_STACK_BYTES / sizeof(uint64_t)];
    size_t size_bytes = stack_end - from < sizeof words ? stack_end - from : sizeof words;
    if (!remote_read(remote, words, from, size_bytes))
        return true;
    for (size_t i = 0; i + CONTEXT_WORD + NGREG <= size_bytes / sizeof *words; i++) {
        const uint64_t *saved = &words[i + CONTEXT_WORD];
        uint8_t code[sizeof signal_return];
        // The stack pointer that it saved lies above it. After a system call rcx is rip.
        if (saved[REG_RSP] > from + i * sizeof *words && saved[REG_RSP] < stack_end &&
            saved[REG_RCX] != saved[REG_RIP] && remote_read(remote, code, words[i], sizeof code) &&
            memcmp(code, signal_return, sizeof code) == 0 &&
            may_hold_a_lock(remote, saved[REG_RIP]))
            return true;
    }
    return false;
}

enum safety thread_safety(const struct remote *remote, const struct user_regs_struct *registers) {
    const struct mapping *stack = own_stack(remote, registers);
    enum safety safety = (long)registers->orig_rax >= 0 ? safety_in_call(remote, registers)
                         : may_hold_a_lock(remote, registers->rip) ? UNSAFE
                                                                   : SAFE_BUT_BUSY;
    return safety && stack &&
                   !may_be_in_handler(remote, registers->rsp & -sizeof(uint64_t), stack->end)
               ? safety
               : UNSAFE;
}

#endif
