#include "collector/cpu_signal.h"

#include "collector/cpu_samples.h"
#include "collector/cpu_threads.h"
#include "collector/system/aside.h"
#include "collector/system/host_memory.h"
#include "collector/system/kernel.h"

#include <signal.h>
#include <string.h>

enum { LAST_SIGNAL = 64, FLAG_HAS_RESTORER = 0x04000000 };

struct kernel_action {
    void *handler;
    uint64_t flags;
    void (*restorer)(void);
    uint64_t mask;
};

static _Atomic(void *) other_handler;
static _Atomic bool is_claimed_for_good, avoids_handlers;

// What the handler leaves for its restorer to do.
struct way_back {
    ucontext_t *context; // a copy to return through, or NULL for the kernel's own
    char *wiped_from;    // up to the end of the alternate stack
};

HIDDEN void return_from_sample(void);

#ifdef __x86_64__

// The way back is in rax and rdx. The nop keeps unwinders from finding the function before.
__asm__(".pushsection .text\n"
        "nop\n"
        ".globl return_from_sample\n"
        ".hidden return_from_sample\n"
        ".type return_from_sample, %function\n"
        "return_from_sample:\n"
        "test %rax, %rax\n"
        "jz 1f\n"
        "mov %rax, %rsp\n"
        "mov %rdx, %rdi\n"
        "mov 16(%rsp), %rcx\n" // uc_stack.ss_sp
        "add 32(%rsp), %rcx\n" // uc_stack.ss_size
        "sub %rdi, %rcx\n"
        "xor %eax, %eax\n"
        "rep stosb\n"
        "1: mov $15, %eax\n" // rt_sigreturn
        "syscall\n"
        ".size return_from_sample, . - return_from_sample\n"
        ".popsection\n");
_Static_assert(offsetof(ucontext_t, uc_stack.ss_sp) == 16 &&
                   offsetof(ucontext_t, uc_stack.ss_size) == 32 && SYS_rt_sigreturn == 15,
               "the restorer has these numbers");

// The registers that a sample leaves on the host's alternate stack would hold a leaked block in the
// next scan. So the thread returns through a copy on its stack of ours, and wipes the original.
static struct way_back leave_no_trace(ucontext_t *context) {
    enum { VECTOR_STATE_ALIGNMENT = 64, HANDLER_FRAMES_BYTES = 512 };
    struct address_range used = {(uintptr_t)context->uc_stack.ss_sp, context->uc_stack.ss_size};
    struct address_range own = cpu_thread_signal_stack();
    uintptr_t start = (uintptr_t)context;
    size_t frame_bytes = used.start + used.size - start;
    if (used.start == own.start || !range_holds(&used, start) || frame_bytes > own.size / 2 ||
        range_holds(&used, (uintptr_t)context->uc_mcontext.gregs[REG_RSP]))
        return (struct way_back){0};
    uintptr_t distance =
        (own.start + own.size - frame_bytes - start) & -(uintptr_t)VECTOR_STATE_ALIGNMENT;
    ucontext_t *copy = memcpy((void *)(start + distance), context, frame_bytes);
    if (copy->uc_mcontext.fpregs)
        copy->uc_mcontext.fpregs = (void *)((uintptr_t)copy->uc_mcontext.fpregs + distance);
    size_t below_bytes = start - used.start;
    below_bytes = below_bytes < HANDLER_FRAMES_BYTES ? below_bytes : HANDLER_FRAMES_BYTES;
    return (struct way_back){copy, (char *)context - below_bytes};
}

// Another signal that came at the same moment has had its handler set up first, so the thread seems
// to stand at that handler's start. Its arguments lead to where the thread really was.
static void look_behind_handlers(gregset_t saved) {
    enum { KERNEL_CONTEXT_BYTES = 304 };
    gregset_t earlier;
    for (int i = 0;
         i < LAST_SIGNAL && saved[REG_RAX] == 0 &&
         saved[REG_RDX] == saved[REG_RSP] + (greg_t)sizeof(void *) &&
         saved[REG_RSI] == saved[REG_RDX] + KERNEL_CONTEXT_BYTES && saved[REG_RDI] > 0 &&
         saved[REG_RDI] <= LAST_SIGNAL &&
         host_copy(earlier, (uintptr_t)saved[REG_RDX] + offsetof(ucontext_t, uc_mcontext),
                   sizeof earlier);
         i++)
        memcpy(saved, earlier, sizeof earlier);
}

static void take_sample(void *context) {
    static const int by_dwarf_number[CFI_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    gregset_t saved;
    memcpy(saved, ((const ucontext_t *)context)->uc_mcontext.gregs, sizeof saved);
    look_behind_handlers(saved);
    struct interruption at = {.registers.known = (1U << CFI_REGISTER_COUNT) - 1};
    for (size_t i = 0; i < CFI_REGISTER_COUNT; i++)
        at.registers.values[i] = (uintptr_t)saved[by_dwarf_number[i]];
    // The syscall instruction leaves its return address in rcx. The call's number is gone, so
    // the calls that let a blocked signal in are known by their arguments.
    bool may_have_unblocked = saved[REG_RAX] == 0 && saved[REG_R10] == sizeof(uint64_t) &&
                              (saved[REG_RDI] == SIG_UNBLOCK || saved[REG_RDI] == SIG_SETMASK);
    bool may_have_run_handler = saved[REG_RAX] == -EINTR || saved[REG_RDI] == process.pid; // kill
    at.follows_system_call =
        saved[REG_RCX] == saved[REG_RIP] && !may_have_unblocked && !may_have_run_handler;
    int saved_errno = errno;
    cpu_sample_take(&at);
    errno = saved_errno;
}

#else // the setting is refused

void return_from_sample(void) {}

static struct way_back leave_no_trace(ucontext_t *context) {
    (void)context;
    return (struct way_back){0};
}

static void take_sample(void *context) {
    (void)context;
}

#endif

static long exchange_action(int number, const struct kernel_action *action,
                            struct kernel_action *old_action) {
    return KERNEL(rt_sigaction, number, action, old_action, sizeof action->mask);
}

static NOINLINE void pass_on(int number, siginfo_t *info, void *context) {
    void *handler = other_handler;
    if (handler == SIG_DFL) {
        exchange_action(number, &(struct kernel_action){.handler = SIG_DFL}, NULL);
        KERNEL(tgkill, kernel_pid(), kernel_tid(), number);
    } else if (handler != SIG_IGN) {
        ((void (*)(int, siginfo_t *, void *))handler)(number, info, context);
    }
}

static struct way_back handle(int number, siginfo_t *info, void *context) {
    if (info->si_code != SI_TIMER) {
        pass_on(number, info, context);
        return (struct way_back){0};
    }
    if (info->si_value.sival_int == SUMMONS) {
        run_aside(cpu_thread_answer_summons, context);
        return (struct way_back){0};
    }
    run_aside(take_sample, context);
    return leave_no_trace(context);
}

long sample_signal_claim(void) {
    // As in signals_block, SIGSYS stays open for a seccomp filter.
    const struct kernel_action ours = {(void *)handle,
                                       SA_SIGINFO | SA_RESTART | SA_ONSTACK | FLAG_HAS_RESTORER,
                                       return_from_sample, ~(UINT64_C(1) << (SIGSYS - 1))};
    struct kernel_action found = {0};
    long result = exchange_action(SAMPLE_SIGNAL, NULL, &found);
    if (result < 0 || found.handler == ours.handler)
        return result;
    // Before ours is in place, or a thread that changes its user meanwhile would wait for ever.
    other_handler = found.handler;
    result = exchange_action(SAMPLE_SIGNAL, &ours, NULL);
    is_claimed_for_good = result == 0 && found.handler != SIG_DFL && found.handler != SIG_IGN;
    return result;
}

void sample_signal_reclaim(void) {
    if (!is_claimed_for_good)
        sample_signal_claim();
}

long sample_signal_set_action(uintptr_t action, uintptr_t old_action) {
    struct kernel_action wanted = {0};
    if (action && !host_copy(&wanted, action, sizeof wanted))
        return -EFAULT;
    long result = exchange_action(SAMPLE_SIGNAL, NULL, (struct kernel_action *)old_action);
    if (result == 0 && old_action && ((struct kernel_action *)old_action)->handler == handle)
        *(struct kernel_action *)old_action = (struct kernel_action){.handler = other_handler};
    if (result == 0 && action)
        other_handler = wanted.handler;
    return result;
}

bool sample_signal_note_action(int number) {
    struct kernel_action action = {0};
    if (avoids_handlers && number != SAMPLE_SIGNAL && exchange_action(number, NULL, &action) == 0 &&
        action.flags & SA_ONSTACK && action.handler != SIG_DFL && action.handler != SIG_IGN &&
        !(action.mask & SAMPLE_SIGNAL_BIT)) {
        action.mask |= SAMPLE_SIGNAL_BIT;
        exchange_action(number, &action, NULL);
    }
    return avoids_handlers;
}

void sample_signal_avoid_handlers(void) {
    if (!atomic_exchange(&avoids_handlers, true))
        for (int number = 1; number <= LAST_SIGNAL; number++)
            sample_signal_note_action(number);
}
