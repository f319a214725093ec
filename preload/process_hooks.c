#include "preload/process_hooks.h"

#include "collector/giving_way.h"
#include "collector/lifecycle.h"
#include "preload/allocators/unseen.h"
#include "preload/attachment.h"
#include "preload/cpu_hooks.h"
#include "preload/linking/dormancy.h"
#include "preload/linking/library_start.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static __thread bool in_daemon;
static __thread int errno_before_fork;
static _Atomic int quick_exit_status;

static NOINLINE void note_child_end(pid_t child, int status) {
    library_start();
    if (WIFEXITED(status) || WIFSIGNALED(status))
        lifecycle_note(
            &(struct entry){ENTRY_CHILD_END, ENTRY_NUMBERS((uint32_t)child, (uint32_t)status)});
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parameter lists
#define WAIT_HOOK(name, parameters, arguments)                                                     \
    EXPORT pid_t name parameters {                                                                 \
        int unwanted = 0;                                                                          \
        status = status ? status : &unwanted;                                                      \
        pid_t child = NEXT(name) arguments;                                                        \
        if (child > 0)                                                                             \
            note_child_end(child, *status);                                                        \
        return child;                                                                              \
    }

#define ACCESS_HOOK(name, parameters, arguments)                                                   \
    EXPORT int name parameters {                                                                   \
        library_start();                                                                           \
        lifecycle_before_losing_access();                                                          \
        return NEXT(name) arguments;                                                               \
    }
// NOLINTEND(bugprone-macro-parentheses)

WAIT_HOOK(wait, (int *status), (status))
WAIT_HOOK(waitpid, (pid_t pid, int *status, int options), (pid, status, options))
WAIT_HOOK(wait3, (int *status, int options, struct rusage *usage), (status, options, usage))
WAIT_HOOK(wait4, (pid_t pid, int *status, int options, struct rusage *usage),
          (pid, status, options, usage))

EXPORT int waitid(idtype_t kind, id_t id, siginfo_t *info, int options) {
    int result = NEXT(waitid)(kind, id, info, options);
    if (result || !info || !info->si_pid || options & WNOWAIT)
        return result;
    if (info->si_code == CLD_EXITED)
        note_child_end(info->si_pid, W_EXITCODE(info->si_status, 0));
    else if (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED)
        note_child_end(info->si_pid, W_EXITCODE(0, info->si_status));
    return result;
}

ACCESS_HOOK(setuid, (uid_t user), (user))
ACCESS_HOOK(seteuid, (uid_t user), (user))
ACCESS_HOOK(setfsuid, (uid_t user), (user))
ACCESS_HOOK(setreuid, (uid_t real, uid_t effective), (real, effective))
ACCESS_HOOK(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))
ACCESS_HOOK(chroot, (const char *path), (path))
ACCESS_HOOK(unshare, (int flags), (flags))
ACCESS_HOOK(setns, (int fd, int kind), (fd, kind))

static size_t default_stack_bytes(void) {
    enum { WITHOUT_LIMIT_BYTES = 2 << 20 };
    uint64_t limit = soft_limit(RLIMIT_STACK);
    return limit == RLIM_INFINITY ? WITHOUT_LIMIT_BYTES : limit;
}

// Returns the size.
static size_t note_stack(const pthread_attr_t *attributes) {
    size_t size_bytes = 0;
    void *given = NULL;
    size_t given_bytes = 0;
    size_t guard_bytes = 0;
    pthread_attr_getstacksize(attributes, &size_bytes);
    pthread_attr_getguardsize(attributes, &guard_bytes);
    pthread_attr_getstack(attributes, &given, &given_bytes);
    // glibc keeps the stack's top, which is null unless the program has supplied one.
    bool is_unguarded = guard_bytes == 0 || (uintptr_t)given + given_bytes != 0;
    if (is_unguarded)
        scan_facts.has_unguarded_stacks = true;
    size_t least = process.unguarded_stack_bytes;
    while (is_unguarded && (!least || size_bytes < least) &&
           !atomic_compare_exchange_weak(&process.unguarded_stack_bytes, &least, size_bytes)) {
    }
    return size_bytes;
}

EXPORT int pthread_create(pthread_t *restrict thread, const pthread_attr_t *restrict attributes,
                          void *(*work)(void *), void *restrict argument) {
    library_start();
    lifecycle_notice_fork();
    descriptors_note_threads(true);
    size_t stack_bytes = attributes ? note_stack(attributes) : 0;
    work = with_cpu_samples(work);
    int error = NEXT(pthread_create)(thread, attributes, work, argument);
    if (error == EAGAIN && give_way_for(attributes ? stack_bytes : default_stack_bytes()))
        error = NEXT(pthread_create)(thread, attributes, work, argument);
    return error;
}

EXPORT int dlclose(void *handle) {
    unseen_check_binding(handle); // a handle is the module's link_map
    attachment_begin_module_change();
    int result = NEXT(dlclose)(handle);
    attachment_end_module_change();
    return result;
}

#define EXIT_HOOK(name)                                                                            \
    EXPORT void name(int status) {                                                                 \
        library_start();                                                                           \
        lifecycle_exit(status, NULL);                                                              \
        NEXT(name)(status);                                                                        \
        __builtin_unreachable();                                                                   \
    }

EXIT_HOOK(_exit)
EXIT_HOOK(_Exit)

#define QUICK_EXIT_HOOK(hook, at, version)                                                         \
    EXPORT_VERSION(hook, quick_exit, at, version);                                                 \
    void hook(int status) {                                                                        \
        quick_exit_status = status;                                                                \
        NEXT_OF_VERSION(quick_exit, version)(status);                                              \
        __builtin_unreachable();                                                                   \
    }

#ifdef __x86_64__
QUICK_EXIT_HOOK(versioned_old_quick_exit, "@", "GLIBC_2.10")
#else
QUICK_EXIT_HOOK(versioned_old_quick_exit, "@", FIRST_GLIBC_VERSION)
#endif
QUICK_EXIT_HOOK(versioned_quick_exit, "@@", "GLIBC_2.24")

// Its parent leaves by a call inside the C library; our last chance is the fork handler.
EXPORT int daemon(int keep_directory, int keep_descriptors) {
    library_start();
    in_daemon = true;
    int result = NEXT(daemon)(keep_directory, keep_descriptors);
    in_daemon = false;
    return result;
}

// The parent's handlers run even when the fork has failed, and only errno tells.
static void before_fork(void) {
    lifecycle_before_fork();
    if (in_daemon) {
        errno_before_fork = errno;
        errno = 0;
    }
}

static void after_fork_in_parent(void) {
    lifecycle_after_fork_in_parent();
    if (in_daemon && errno == 0)
        lifecycle_exit(0, NULL);
}

static void after_fork_in_child(void) {
    if (in_daemon)
        errno = errno_before_fork;
    lifecycle_after_fork_in_child();
    attachment_after_fork();
}

static void at_exit(int status, void *exit_function) {
    unseen_check_binding(NULL);
    lifecycle_exit(status, exit_function);
}

static void at_quick_exit_last(void *unused) {
    (void)unused;
    at_exit(quick_exit_status, libc_symbol("quick_exit"));
}

// With no module named, the handlers stay registered after our own destructors have run.
extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                             void *module);
extern int __cxa_at_quick_exit(void (*handler)(void *), void *module);

void process_hooks_register_handlers(void) {
    __register_atfork(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
    // Registered before the program starts, so they run after every destructor and other handler.
    on_exit(at_exit, libc_symbol("exit"));
    __cxa_at_quick_exit(at_quick_exit_last, NULL);
}
