#include "analyze/commands/attach/injection.h"

#ifdef __x86_64__

#include "analyze/commands/attach/safe_point.h"
#include "analyze/commands/attach/stub.h"
#include "analyze/support/text.h"

#include <elf.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, MAX_SEGMENTS = 32, TRIES = 2000, RETRY_US = 1000, SYSCALL_BYTES = 2 };

struct injection {
    struct remote remote;
    struct stub_frame frame;
    uint64_t stub_address;
    uint32_t best_tid;
    enum safety best_safety;
    bool is_done, is_stopped;
};

static bool find_functions(struct injection *injection, struct error *error) {
    const struct remote *remote = &injection->remote;
    const struct mapping *libc = NULL;
    for (size_t i = remote->mappings.count; i-- > 0;)
        if (is_libc(&remote->mappings.items[i]) && !remote->mappings.items[i].offset)
            libc = &remote->mappings.items[i];
    if (!libc)
        return FAIL(error,
                    "process %u is a static program, or does not use glibc, so no library can be "
                    "loaded into it; link it dynamically",
                    remote->pid);
    char *path = reachable_path(remote->pid, &remote->mappings, libc->path);
    uint64_t errno_location = find_export(path, "__errno_location"),
             print = find_export(path, "snprintf");
    // Before 2.34 dlopen is in a library that the process may lack.
    uint64_t load = find_export(path, "dlopen") ?: find_export(path, "__libc_dlopen_mode");
    uint64_t explain = find_export(path, "dlerror");
    bool is_readable = access(path, R_OK) == 0;
    free(path);
    struct stub_frame *frame = &injection->frame;
    frame->errno_location = libc->start + errno_location;
    frame->snprintf = libc->start + print;
    frame->dlopen = libc->start + load;
    frame->dlerror = explain ? libc->start + explain : 0;
    if (!is_readable)
        return FAIL(error, "cannot read %s, the C library of process %u; run attach as root",
                    libc->path, remote->pid);
    return (errno_location && print && load) ||
           FAIL(error, "%s of process %u is not a 64-bit glibc", libc->path, remote->pid);
}

// The room between the end of a module's code and the end of that page, or 0.
static uint64_t spare_code_in(const struct remote *remote, const struct mapping *first,
                              size_t size_bytes) {
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    if (first->offset || !remote_read(remote, &header, first->start, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_phnum > MAX_SEGMENTS ||
        !remote_read(remote, segments, first->start + header.e_phoff,
                     header.e_phnum * sizeof *segments))
        return 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        uint64_t end =
            (header.e_type == ET_DYN ? first->start : 0) + segment->p_vaddr + segment->p_memsz;
        const struct mapping *code = mapping_at(&remote->mappings, end);
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            -end % PAGE_BYTES >= size_bytes && code && code->is_code &&
            strcmp(code->path, first->path) == 0)
            return end;
    }
    return 0;
}

// The system's own modules come first, since they are never unloaded.
static bool place_stub(struct injection *injection, struct error *error) {
    const struct remote *remote = &injection->remote;
    struct iovec code = stub_code();
    for (int takes_any = 0; takes_any <= 1; takes_any++)
        for (size_t i = 0; i < remote->mappings.count && !injection->stub_address; i++) {
            const struct mapping *mapping = &remote->mappings.items[i];
            if (*mapping->path == '/' && !starts_with(mapping->path, "/dev/") &&
                (takes_any || is_libc(mapping) || is_loader(mapping)))
                injection->stub_address = spare_code_in(remote, mapping, code.iov_len);
        }
    if (!injection->stub_address)
        return FAIL(error,
                    "process %u has no spare room in its code; start it with SPANTRACE_START=off "
                    "under the preload",
                    remote->pid);
    return pwrite(remote->memory, code.iov_base, code.iov_len, (off_t)injection->stub_address) ==
               (ssize_t)code.iov_len ||
           FAIL(error, "cannot change the code of process %u: %s", remote->pid, strerror(errno));
}

// By its own path if the process can follow that, as a debugger then finds it too.
static bool name_library(struct injection *injection, const char *library, struct error *error) {
    struct stub_frame *frame = &injection->frame;
    uint32_t pid = injection->remote.pid;
    bool is_in_reach = shares_with_us(pid, "root") && status_number(pid, "Uid", 10) == geteuid() &&
                       !strpbrk(library, "%$") &&
                       strlen(library) + sizeof LATE_PATH_PREFIX < sizeof frame->format;
    snprintf(frame->format, sizeof frame->format, "%s%s", LATE_PATH_PREFIX,
             is_in_reach ? library + 1 : "proc/self/fd/%d");
    frame->entry_offset = find_export(library, ATTACH_ENTRY);
    return frame->entry_offset ||
           FAIL(error, "%s is of an earlier release, which cannot attach", library);
}

// The kernel would go back to the call itself. It can resume a timed wait only if no other call has
// come between, so that starts again from its beginning.
static void prepare_restart(struct injection *injection, struct user_regs_struct *registers) {
    long result = (long)registers->rax, number = (long)registers->orig_rax;
    if (number < 0 || result > RESTART_IF_ALLOWED || result < RESUME_UNLESS_HANDLED)
        return;
    if (result == RESTART_UNLESS_HANDLED || result == RESUME_UNLESS_HANDLED)
        injection->frame.interrupted_rip = registers->rip;
    number = waiting_call(&injection->remote, registers);
    registers->rax = number == SYS_restart_syscall ? (uint64_t)-EINTR : (uint64_t)number;
    registers->rip -= number == SYS_restart_syscall ? 0 : SYSCALL_BYTES;
}

static bool divert(struct injection *injection, uint32_t tid) {
    struct user_regs_struct at;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &at) != 0)
        return false;
    prepare_restart(injection, &at);
    struct stub_frame *frame = &injection->frame;
    uint64_t start = at.rsp - RED_ZONE_BYTES - sizeof *frame;
    frame->saved = (struct saved_registers){at.rax, at.rbx, at.rcx, at.rdx,    at.rsi, at.rdi,
                                            at.rbp, at.r8,  at.r9,  at.r10,    at.r11, at.r12,
                                            at.r13, at.r14, at.r15, at.eflags, at.rip};
    frame->part = (struct iovec){(void *)(start + offsetof(struct stub_frame, message)),
                                 sizeof frame->message};
    frame->header =
        (struct msghdr){.msg_iov = (void *)(start + offsetof(struct stub_frame, part)),
                        .msg_iovlen = 1,
                        .msg_control = (void *)(start + offsetof(struct stub_frame, files)),
                        .msg_controllen = sizeof frame->files};
    at.rip = injection->stub_address;
    at.rsp = start;
    at.orig_rax = (uint64_t)-1;
    // Until the second call nothing has changed, and after it nothing is left to do.
    return pwrite(injection->remote.memory, frame, sizeof *frame, (off_t)start) == sizeof *frame &&
           ptrace(PTRACE_SETREGS, tid, NULL, &at) == 0;
}

static void consider_thread(void *context, uint32_t tid, bool is_stopped_by_signal) {
    struct injection *injection = context;
    struct user_regs_struct registers;
    injection->is_stopped |= is_stopped_by_signal;
    if (!tid) {
        injection->is_done = injection->best_safety && !injection->is_stopped &&
                             divert(injection, injection->best_tid);
    } else if (injection->best_safety != SAFE_AND_IDLE &&
               ptrace(PTRACE_GETREGS, tid, NULL, &registers) == 0) {
        enum safety safety = thread_safety(&injection->remote, &registers);
        if (safety > injection->best_safety) {
            injection->best_safety = safety;
            injection->best_tid = tid;
        }
    }
}

static bool divert_some_thread(struct injection *injection, struct error *error) {
    struct remote *remote = &injection->remote;
    for (int i = 0; i < TRIES && !injection->is_done; i++) {
        if (i) {
            usleep(RETRY_US);
            release_mappings(&remote->mappings); // there may be new threads
            remote->mappings = read_mappings(remote->pid);
        }
        injection->best_safety = UNSAFE;
        if (!hold_target(remote->pid, consider_thread, injection, error))
            return false;
        if (injection->is_stopped)
            return FAIL(error, "process %u is stopped; let it go on first, with kill -CONT",
                        remote->pid);
    }
    return injection->is_done ||
           FAIL(
               error,
               "no thread of process %u came to a point where it can load a library; start it with "
               "SPANTRACE_START=off under the preload",
               remote->pid);
}

bool inject_invitation(uint32_t pid, const struct invitation *invitation, const char *library,
                       uint64_t entry, struct error *error) {
    struct injection *injection = xcalloc(1, sizeof *injection);
    struct stub_frame *frame = &injection->frame;
    frame->entry = entry;
    frame->mask = UINT64_MAX;
    frame->handled_signals = status_number(pid, "SigCgt", 16);
    frame->invitation = *invitation;
    frame->address_bytes = invitation_address(invitation, &frame->address);
    frame->message = (struct message){invitation->process_secret, ASK_LIBRARY, 0};
    memset(frame->files, -1, sizeof frame->files);
    bool is_done = remote_open(&injection->remote, pid, error) &&
                   find_functions(injection, error) && name_library(injection, library, error) &&
                   place_stub(injection, error) && divert_some_thread(injection, error);
    remote_close(&injection->remote);
    free(injection);
    return is_done;
}

struct writing {
    struct remote remote;
    const struct code_write *writes;
    size_t count;
    bool is_in_the_way;
    int cause;
};

static void write_unless_in_the_way(void *context, uint32_t tid, bool is_stopped_by_signal) {
    (void)is_stopped_by_signal;
    struct writing *writing = context;
    struct user_regs_struct registers = {0};
    if (tid)
        ptrace(PTRACE_GETREGS, tid, NULL, &registers);
    for (const struct code_write *write = writing->writes;
         write < writing->writes + writing->count && !writing->is_in_the_way; write++) {
        // A thread in a system call may go back to make it again.
        if (tid)
            writing->is_in_the_way =
                registers.rip - write->address - 1 <
                JUMP_BYTES - 1 + ((long)registers.orig_rax >= 0 ? SYSCALL_BYTES : 0U);
        else if (pwrite(writing->remote.memory, write->bytes, JUMP_BYTES, (off_t)write->address) !=
                 JUMP_BYTES)
            writing->cause = errno;
    }
}

bool write_code(uint32_t pid, struct rights asker, const struct code_write *writes, size_t count,
                struct error *error) {
    struct writing writing = {.writes = writes, .count = count, .is_in_the_way = true};
    bool is_held = remote_open(&writing.remote, pid, error);
    // It may have run a setuid program since it asked, or left its pid to another. The open file
    // stays with the memory that is checked here.
    struct rights now = read_rights(pid);
    is_held = is_held && ((now.user == asker.user && now.is_from_exec <= asker.is_from_exec) ||
                          FAIL(error, "it has other rights than when it asked"));
    for (int i = 0; i < TRIES && is_held && writing.is_in_the_way; i++) {
        usleep(i ? RETRY_US : 0);
        writing.is_in_the_way = false;
        is_held = hold_target(pid, write_unless_in_the_way, &writing, error);
    }
    remote_close(&writing.remote);
    if (is_held && writing.is_in_the_way)
        return FAIL(error, "a thread stays in the first bytes of a function");
    return is_held && (!writing.cause ||
                       FAIL(error, "its code cannot be changed: %s", strerror(writing.cause)));
}

#else

bool inject_invitation(uint32_t pid, const struct invitation *invitation, const char *library,
                       uint64_t entry, struct error *error) {
    (void)invitation, (void)library, (void)entry;
    return explain_refusal(pid, ENOSYS, error);
}

bool write_code(uint32_t pid, struct rights asker, const struct code_write *writes, size_t count,
                struct error *error) {
    (void)asker, (void)writes, (void)count;
    return explain_refusal(pid, ENOSYS, error);
}

#endif
