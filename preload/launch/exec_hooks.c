// The calls that start another program. They let the trace say which programs ran without being
// traced, and why; and they lend our descriptors to one that could not open the trace itself.
#include "collector/file/pending_file.h"
#include "collector/file/restatement.h"
#include "collector/file/trace_path.h"
#include "collector/lifecycle.h"
#include "collector/system/aside.h"
#include "collector/system/descriptor_numbers.h"
#include "collector/system/host_memory.h"
#include "preload/launch/inheritance.h"
#include "preload/launch/outlook.h"
#include "preload/linking/library_start.h"
#include "preload/linking/next.h"

#include <limits.h>
#include <paths.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { UNKNOWN_PID = 0 };

struct launch {
    struct launched_program program;
    const char *shown_path; // if the program has none
    bool replaces_caller;
    bool has_begun;
    bool has_failed;
    pid_t pid;
    struct clock_pair before;
    enum exec_obstacle obstacle;
    bool is_counted; // in `lending_calls`
};

// Other threads' calls that still need the descriptors to be inherited.
static _Atomic uint32_t lending_calls;

static bool lend_files(bool lent) {
    descriptor_lend(pending_file_descriptor(), lent);
    return descriptor_lend(trace_file_descriptor(), lent);
}

static void note_launch(const struct launch *launch) {
    const char *path = launch->shown_path ? launch->shown_path : launch->program.path;
    long length = host_text_length(&(struct checked_pages){0}, path, PATH_MAX);
    restate_process();
    trace_file_append(&(struct entry){
        ENTRY_EXEC, .written = launch->before, ENTRY_NUMBERS((uint32_t)launch->pid),
        .texts = {{(void *)path, length < 0 ? 0 : (size_t)length}}, .text_count = 1,
        .later_numbers = {launch->obstacle, (uint32_t)KERNEL(getuid)}, .later_count = 2});
}

static void begin_aside(void *context) {
    struct launch *launch = context;
    launch->has_begun = true;
    launch->before = read_clock_pair(&process.clock);
    launch->obstacle = launch_obstacle(&launch->program);
    if (process.attachment && launch->obstacle == OBSTACLE_NO_PRELOAD)
        launch->obstacle = OBSTACLE_LIBRARY_UNREADABLE; // or it would have been added
    // Only a program that will be traced may get them: any other could pass them on to anyone.
    if (!trace_path_is_in_reach()) {
        launch->is_counted = !launch->obstacle && numbers_are_this_process();
        lending_calls += launch->is_counted;
        if (!lend_files(!launch->obstacle) && !launch->obstacle)
            launch->obstacle = OBSTACLE_TRACE_OUT_OF_REACH;
    }
    if (launch->replaces_caller) {
        launch->pid = (pid_t)kernel_pid(); // after vfork, not the traced process's
        note_launch(launch);
    }
}

static void end_aside(void *context) {
    const struct launch *launch = context;
    if (launch->is_counted && --lending_calls == 0)
        lend_files(false);
    if (launch->replaces_caller) // an exec that returns has failed
        trace_file_append(&(struct entry){ENTRY_EXEC_FAILED, ENTRY_NUMBERS((uint32_t)launch->pid)});
    else if (!launch->has_failed)
        note_launch(launch);
}

static void begin_launch(struct launch *launch) {
    library_start();
    lifecycle_notice_fork();
    if (process.recording)
        run_aside(begin_aside, launch);
}

static void end_launch(struct launch *launch) {
    if (launch->has_begun)
        run_aside(end_aside, launch);
}

#define TRACE_EXEC(call, ...)                                                                      \
    __extension__({                                                                                \
        struct launch launch_ = {__VA_ARGS__, .replaces_caller = true};                            \
        begin_launch(&launch_);                                                                    \
        int result_ = (call);                                                                      \
        end_launch(&launch_);                                                                      \
        result_;                                                                                   \
    })

EXPORT int execve(const char *path, char *const arguments[], char *const variables[]) {
    variables = WITH_INHERITANCE(variables);
    return TRACE_EXEC(NEXT(execve)(path, arguments, variables), {AT_FDCWD, path, false, variables});
}

EXPORT int execv(const char *path, char *const arguments[]) {
    char **variables = WITH_INHERITANCE(environ);
    return TRACE_EXEC(variables == environ ? NEXT(execv)(path, arguments)
                                           : NEXT(execve)(path, arguments, variables),
                      {AT_FDCWD, path, false, variables});
}

EXPORT int execvp(const char *file, char *const arguments[]) {
    char **variables = WITH_INHERITANCE(environ);
    return TRACE_EXEC(variables == environ ? NEXT(execvp)(file, arguments)
                                           : NEXT(execvpe)(file, arguments, variables),
                      {AT_FDCWD, file, true, variables});
}

EXPORT int execvpe(const char *file, char *const arguments[], char *const variables[]) {
    variables = WITH_INHERITANCE(variables);
    return TRACE_EXEC(NEXT(execvpe)(file, arguments, variables), {AT_FDCWD, file, true, variables});
}

static const char *first_argument(char *const *arguments) {
    return host_is_readable(&(struct checked_pages){0}, arguments, sizeof *arguments) ? *arguments
                                                                                      : NULL;
}

EXPORT int fexecve(int fd, char *const arguments[], char *const variables[]) {
    variables = WITH_INHERITANCE(variables);
    return TRACE_EXEC(NEXT(fexecve)(fd, arguments, variables), {fd, "", false, variables},
                      .shown_path = first_argument(arguments));
}

// NOLINTNEXTLINE(readability-redundant-declaration): older headers lack it
EXPORT int execveat(int directory, const char *path, char *const arguments[],
                    char *const variables[], int flags);

int execveat(int directory, const char *path, char *const arguments[], char *const variables[],
             int flags) {
    variables = WITH_INHERITANCE(variables);
    return TRACE_EXEC(NEXT(execveat)(directory, path, arguments, variables, flags),
                      {directory, path, false, variables});
}

enum listed_form { LISTED_PATH, LISTED_SEARCH, LISTED_WITH_VARIABLES };
// C cannot pass a list on, so a short one is spelled out. After its end the words are ignored.
enum { SPELLED_WORDS = 16 };

static int call_listed(enum listed_form form, __typeof__(execl) *next, const char *path,
                       char *const *words, size_t count) {
    if (count + 2 <= SPELLED_WORDS)
        return next(path, words[0], words[1], words[2], words[3], words[4], words[5], words[6],
                    words[7], words[8], words[9], words[10], words[11], words[12], words[13],
                    words[14], words[15], NULL);
    if (form == LISTED_WITH_VARIABLES)
        return NEXT(execve)(path, words, (char *const *)words[count + 1]);
    return form == LISTED_SEARCH ? NEXT(execvp)(path, words) : NEXT(execv)(path, words);
}

static int exec_listed(enum listed_form form, __typeof__(execl) *next, const char *path,
                       const char *first, va_list rest) {
    size_t count = 0;
    va_list counting;
    va_copy(counting, rest);
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);
    char *words[count + 2 > SPELLED_WORDS ? count + 2 : SPELLED_WORDS];
    memset(words, 0, sizeof words);
    words[0] = (char *)first;
    for (size_t i = 1; i <= count + (form == LISTED_WITH_VARIABLES); i++)
        words[i] = va_arg(rest, char *);
    char *const *variables =
        form == LISTED_WITH_VARIABLES ? (char *const *)words[count + 1] : environ;
    char **inherited = WITH_INHERITANCE(variables);
    if (inherited != variables)
        return TRACE_EXEC(
            (form == LISTED_SEARCH ? NEXT(execvpe) : NEXT(execve))(path, words, inherited),
            {AT_FDCWD, path, form == LISTED_SEARCH, inherited});
    return TRACE_EXEC(call_listed(form, next, path, words, count),
                      {AT_FDCWD, path, form == LISTED_SEARCH, variables});
}

#define LISTED_EXEC_HOOK(name, form)                                                               \
    EXPORT int name(const char *path, const char *first, ...) {                                    \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_listed(form, NEXT(name), path, first, rest);                             \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

LISTED_EXEC_HOOK(execl, LISTED_PATH)
LISTED_EXEC_HOOK(execlp, LISTED_SEARCH)
LISTED_EXEC_HOOK(execle, LISTED_WITH_VARIABLES)

#define SPAWN_HOOK(hook, name, searches, at, version)                                              \
    EXPORT_VERSION(hook, name, at, version);                                                       \
    int hook(pid_t *restrict pid, const char *restrict path,                                       \
             const posix_spawn_file_actions_t *restrict actions,                                   \
             const posix_spawnattr_t *restrict attributes, char *const arguments[restrict],        \
             char *const variables[restrict]) {                                                    \
        variables = WITH_INHERITANCE(variables);                                                   \
        struct launch launch = {.program = {AT_FDCWD, path, searches, variables}};                 \
        begin_launch(&launch);                                                                     \
        pid_t *child = pid ? pid : &launch.pid;                                                    \
        int error = NEXT_OF_VERSION(name, version)(child, path, actions, attributes, arguments,    \
                                                   variables);                                     \
        launch.has_failed = error;                                                                 \
        launch.pid = error ? UNKNOWN_PID : *child;                                                 \
        end_launch(&launch);                                                                       \
        return error;                                                                              \
    }

#ifdef __x86_64__
SPAWN_HOOK(versioned_old_spawn, posix_spawn, false, "@", FIRST_GLIBC_VERSION)
SPAWN_HOOK(versioned_old_spawnp, posix_spawnp, true, "@", FIRST_GLIBC_VERSION)
#define SPAWN_VERSION "GLIBC_2.15"
#else
#define SPAWN_VERSION FIRST_GLIBC_VERSION
#endif
SPAWN_HOOK(versioned_spawn, posix_spawn, false, "@@", SPAWN_VERSION)
SPAWN_HOOK(versioned_spawnp, posix_spawnp, true, "@@", SPAWN_VERSION)

// These two start a shell by calls inside the C library, and do not tell its pid.
EXPORT int system(const char *command) {
    inheritance_begin_shell();
    struct launch launch = {.program = {AT_FDCWD, _PATH_BSHELL, false, environ}};
    begin_launch(&launch);
    int status = NEXT(system)(command);
    launch.has_failed = status == -1;
    end_launch(&launch);
    inheritance_end_shell();
    return status;
}

EXPORT FILE *popen(const char *command, const char *mode) {
    inheritance_begin_shell();
    struct launch launch = {.program = {AT_FDCWD, _PATH_BSHELL, false, environ}};
    begin_launch(&launch);
    FILE *pipe = NEXT(popen)(command, mode);
    launch.has_failed = !pipe;
    end_launch(&launch);
    inheritance_end_shell();
    return pipe;
}
