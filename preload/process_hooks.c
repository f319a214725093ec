// The calls that start, replace, reap and end processes. They let the trace say how each process
// ended, and which programs ran without being traced.
#include "collector/lifecycle.h"
#include "preload/allocator.h"
#include "preload/start.h"

#include <pthread.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    __typeof__(execve) *execve;
    __typeof__(execv) *execv;
    __typeof__(execvp) *execvp;
    __typeof__(execvpe) *execvpe;
    __typeof__(fexecve) *fexecve;
    __typeof__(execveat) *execveat;
    __typeof__(posix_spawn) *posix_spawn;
    __typeof__(posix_spawnp) *posix_spawnp;
    __typeof__(wait4) *wait4;
    __typeof__(waitid) *waitid;
    __typeof__(daemon) *daemon;
    void (*exit_at_once)(int status);
} next;

static __thread bool in_daemon;

static struct clock_pair now(void) {
    library_start();
    return read_clock_pair(process.clock);
}

// An exec that returns has failed.
#define TRACE_EXEC(path, call)                                                                     \
    __extension__({                                                                                \
        lifecycle_note_exec(0, path, now());                                                       \
        int result_ = (call);                                                                      \
        lifecycle_note_exec_failed();                                                              \
        result_;                                                                                   \
    })

EXPORT int execve(const char *path, char *const arguments[], char *const variables[]) {
    return TRACE_EXEC(path, next.execve(path, arguments, variables));
}

EXPORT int execv(const char *path, char *const arguments[]) {
    return TRACE_EXEC(path, next.execv(path, arguments));
}

EXPORT int execvp(const char *file, char *const arguments[]) {
    return TRACE_EXEC(file, next.execvp(file, arguments));
}

EXPORT int execvpe(const char *file, char *const arguments[], char *const variables[]) {
    return TRACE_EXEC(file, next.execvpe(file, arguments, variables));
}

EXPORT int fexecve(int fd, char *const arguments[], char *const variables[]) {
    return TRACE_EXEC(arguments[0], next.fexecve(fd, arguments, variables));
}

EXPORT int execveat(int directory, const char *path, char *const arguments[],
                    char *const variables[], int flags) {
    return TRACE_EXEC(path, next.execveat(directory, path, arguments, variables, flags));
}

enum listed_form { LISTED_PATH, LISTED_SEARCH, LISTED_WITH_VARIABLES };

static int exec_listed(enum listed_form form, const char *path, const char *first, va_list rest) {
    size_t count = 0;
    va_list counting;
    va_copy(counting, rest);
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);
    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    if (form == LISTED_WITH_VARIABLES)
        return execve(path, arguments, va_arg(rest, char *const *));
    return form == LISTED_SEARCH ? execvp(path, arguments) : execv(path, arguments);
}

#define DEFINE_LISTED_EXEC(name, form)                                                             \
    EXPORT int name(const char *path, const char *first, ...) {                                    \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_listed(form, path, first, rest);                                         \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

DEFINE_LISTED_EXEC(execl, LISTED_PATH)
DEFINE_LISTED_EXEC(execlp, LISTED_SEARCH)
DEFINE_LISTED_EXEC(execle, LISTED_WITH_VARIABLES)

#define DEFINE_SPAWN(name)                                                                         \
    EXPORT int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,       \
                    const posix_spawnattr_t *attributes, char *const arguments[],                  \
                    char *const variables[]) {                                                     \
        struct clock_pair before = now();                                                          \
        pid_t unwanted = 0;                                                                        \
        pid = pid ? pid : &unwanted;                                                               \
        int error = next.name(pid, path, actions, attributes, arguments, variables);               \
        if (!error)                                                                                \
            lifecycle_note_exec((uint32_t)*pid, path, before);                                     \
        return error;                                                                              \
    }

DEFINE_SPAWN(posix_spawn)
DEFINE_SPAWN(posix_spawnp)

EXPORT pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage) {
    library_start();
    int unwanted = 0;
    status = status ? status : &unwanted;
    pid_t child = next.wait4(pid, status, options, usage);
    if (child > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status)))
        lifecycle_note_child_end((uint32_t)child, *status);
    return child;
}

// The C library defines these three by its wait4 too, but not through the hook.
static __typeof__(wait4) own_wait4 __attribute__((alias("wait4"), nothrow));

EXPORT pid_t wait3(int *status, int options, struct rusage *usage) {
    return own_wait4(-1, status, options, usage);
}

EXPORT pid_t waitpid(pid_t pid, int *status, int options) {
    return own_wait4(pid, status, options, NULL);
}

EXPORT pid_t wait(int *status) {
    return own_wait4(-1, status, 0, NULL);
}

EXPORT int waitid(idtype_t kind, id_t id, siginfo_t *info, int options) {
    library_start();
    int result = next.waitid(kind, id, info, options);
    if (result || !info || !info->si_pid || options & WNOWAIT)
        return result;
    if (info->si_code == CLD_EXITED)
        lifecycle_note_child_end((uint32_t)info->si_pid, W_EXITCODE(info->si_status, 0));
    else if (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED)
        lifecycle_note_child_end((uint32_t)info->si_pid, W_EXITCODE(0, info->si_status));
    return result;
}

EXPORT void _exit(int status) {
    library_start();
    lifecycle_exit(status);
    next.exit_at_once(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status) {
    _exit(status);
}

// Its parent leaves by a call inside the C library; our last chance is the fork handler.
EXPORT int daemon(int keep_directory, int keep_descriptors) {
    library_start();
    in_daemon = true;
    int result = next.daemon(keep_directory, keep_descriptors);
    in_daemon = false;
    return result;
}

static void after_fork_in_parent(void) {
    lifecycle_after_fork_in_parent();
    if (in_daemon)
        lifecycle_exit(0);
}

static void at_exit(int status, void *unused) {
    (void)unused;
    lifecycle_exit(status);
}

void process_hooks_start(void) {
    next.execve = next_symbol("execve");
    next.execv = next_symbol("execv");
    next.execvp = next_symbol("execvp");
    next.execvpe = next_symbol("execvpe");
    next.fexecve = next_symbol("fexecve");
    next.execveat = next_symbol("execveat");
    next.posix_spawn = next_symbol("posix_spawn");
    next.posix_spawnp = next_symbol("posix_spawnp");
    next.wait4 = next_symbol("wait4");
    next.waitid = next_symbol("waitid");
    next.daemon = next_symbol("daemon");
    next.exit_at_once = next_symbol("_exit");
}

// With no module named, the handlers stay registered after our own destructors have run.
extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                             void *module);

void process_hooks_register_handlers(void) {
    __register_atfork(lifecycle_before_fork, after_fork_in_parent, lifecycle_after_fork_in_child,
                      NULL);
    // Registered before the program starts, so it runs after every destructor.
    on_exit(at_exit, NULL);
}
