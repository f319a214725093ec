#include "preload/patching/planner.h"

#include "collector/format/container.h"
#include "collector/scans.h"
#include "collector/stack/loaded_module.h"
#include "collector/system/kernel.h"
#include "collector/system/pages.h"
#include "collector/system/text.h"
#include "preload/attaching/questions.h"
#include "preload/launch/environment.h"
#include "preload/linking/next.h"

#include <limits.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_STACK_BYTES = 8 << 10, MODULE_TEXT_BYTES = PATH_MAX + 2 * MAX_BUILD_ID_BYTES + 2 };

// For debuginfod, and for an analyzer whose libraries are in an unusual place.
static const char *const passed_variables[] = {"LD_LIBRARY_PATH", "HOME", "XDG_CACHE_HOME",
                                               "DEBUGINFOD_CACHE_PATH", "DEBUGINFOD_URLS"};
enum { PASSED_COUNT = sizeof passed_variables / sizeof *passed_variables };

static struct {
    const char *analyzer; // NULL if none was found
    const char *recorder, *patterns, *debug_dirs;
    const char *variables[PASSED_COUNT + 1];
} settings;

static const char *end_text(struct text *room, size_t start) {
    text_add_bytes(room, "", 1);
    return room->bytes + start;
}

static const char *keep(struct text *room, const char *text) {
    size_t start = room->length;
    text_add(room, text ? text : "");
    return end_text(room, start);
}

static const char *keep_path(struct text *room, const struct link_map *module) {
    size_t start = room->length;
    room->length += module_path(module, room->bytes + start, PATH_MAX - 1);
    return end_text(room, start);
}

static bool try_analyzer(struct text *room, const char *folder, size_t length, const char *rest) {
    char path[PATH_MAX];
    struct text text = text_in(path, sizeof path);
    text_add_bytes(&text, folder, length);
    text_add(&text, rest);
    if (!text.overflowed && path[0] == '/' && KERNEL(faccessat, AT_FDCWD, path, X_OK) == 0)
        settings.analyzer = keep(room, path);
    return settings.analyzer;
}

static void find_analyzer(struct text *room) {
    static const char *const places[] = {"/spananalyze", "/../bin/spananalyze",
                                         "/../../bin/spananalyze"};
    const char *named = environment_find("SPANTRACE_ANALYZER");
    if (named && try_analyzer(room, named, strlen(named), ""))
        return;
    const char *name = strrchr(settings.recorder, '/');
    for (size_t i = 0; name && i < sizeof places / sizeof *places; i++)
        if (try_analyzer(room, settings.recorder, (size_t)(name - settings.recorder), places[i]))
            return;
    for (const char *folder = environment_find("PATH"); folder && *folder;) {
        size_t length = strcspn(folder, ":");
        if (try_analyzer(room, folder, length, places[0]))
            return;
        folder += length + (folder[length] == ':');
    }
}

static size_t variable_bytes(const char *name) {
    const char *value = environment_find(name);
    return strlen(name) + (value ? strlen(value) : 0) + 2;
}

void planner_start(void) {
    size_t size_bytes =
        2 * PATH_MAX + variable_bytes("SPANTRACE_SPANS") + variable_bytes("SPANTRACE_DEBUG_DIRS");
    for (size_t i = 0; i < PASSED_COUNT; i++)
        size_bytes += variable_bytes(passed_variables[i]);
    char *bytes = pages_map(size_bytes);
    if (!bytes)
        return;
    struct text room = text_in(bytes, size_bytes);
    settings.recorder = keep_path(&room, own_module());
    settings.patterns = keep(&room, environment_find("SPANTRACE_SPANS"));
    settings.debug_dirs = keep(&room, environment_find("SPANTRACE_DEBUG_DIRS"));
    // Only a user who has asked for spans is made to wait for a server.
    for (size_t i = 0, count = 0; i < PASSED_COUNT - !*settings.patterns; i++) {
        const char *value = environment_find(passed_variables[i]);
        if (!value)
            continue;
        size_t start = room.length;
        text_add(&room, passed_variables[i]);
        text_add(&room, "=");
        text_add(&room, value);
        settings.variables[count++] = end_text(&room, start);
    }
    find_analyzer(&room);
}

struct run {
    const char **arguments;
    struct plan *plan;
    long error;
};

static int become_analyzer(void *context) {
    struct run *run = context;
    run->error = KERNEL(execve, settings.analyzer, run->arguments, settings.variables);
    return 1;
}

// A process that has called exec signals its parent as it ends, so this one stands between. It
// shares our memory, and the plan that it maps stays with us.
static int wait_for_analyzer(void *context) {
    struct run *run = context;
    _Alignas(16) char stack[CHILD_STACK_BYTES];
    KERNEL(close, STDERR_FILENO);
    KERNEL(close, STDOUT_FILENO);
    long file = KERNEL(memfd_create, "plan", 0);
    if (file >= 0 && file != STDOUT_FILENO)
        file = KERNEL(dup3, file, STDOUT_FILENO, 0);
    if (file < 0) {
        run->error = file;
        return 1;
    }
    int child = clone(become_analyzer, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, run);
    if (child < 0)
        run->error = -errno;
    else
        KERNEL_SURELY(wait4, child, NULL, 0);
    struct stat status = {0};
    KERNEL(fstat, file, &status);
    run->plan->mapping_bytes = (size_t)status.st_size;
    run->plan->mapping =
        status.st_size ? pages_map_file((int)file, 0, (size_t)status.st_size) : NULL;
    return 0;
}

static long run_analyzer(const char **arguments, struct plan *plan) {
    _Alignas(16) char stack[2 * CHILD_STACK_BYTES];
    struct run run = {arguments, plan, 0};
    int saved_errno = errno;
    int child = clone(wait_for_analyzer, stack + sizeof stack, CLONE_VM | CLONE_VFORK, &run);
    if (child < 0)
        run.error = -errno;
    else
        KERNEL_SURELY(wait4, child, NULL, __WCLONE);
    errno = saved_errno;
    return run.error;
}

static bool read_plan(struct plan *plan) {
    const struct plan_header *header = plan->mapping;
    if (!header || plan->mapping_bytes < sizeof *header || header->magic != PLAN_MAGIC)
        return false;
    plan->patches = (const struct planned_patch *)(header + 1);
    plan->reports = (const struct planned_report *)(plan->patches + header->patch_count);
    plan->texts = (const char *)(plan->reports + header->report_count);
    if (plan->texts + header->text_bytes != (const char *)header + plan->mapping_bytes)
        return false;
    plan->allocator = plan->texts + header->allocator;
    plan->patch_count = header->patch_count;
    plan->report_count = header->report_count;
    return true;
}

static const char *keep_build_id(struct text *room, const struct link_map *module) {
    size_t start = room->length;
    const uint8_t *id = NULL;
    for (size_t i = 0, size_bytes = module_build_id(module, &id); i < size_bytes; i++) {
        text_add_number(room, id[i] >> 4, 16);
        text_add_number(room, id[i] & 0xf, 16);
    }
    return end_text(room, start);
}

// `words` are the arguments from PLAN_HAS_PROGRAM on, each ended by NUL.
static long run_own_analyzer(struct plan *plan, struct iovec words, size_t module_count) {
    size_t list_bytes = (PLAN_MODULES + 2 * module_count + 1) * sizeof(char *);
    const char **arguments = pages_map(list_bytes);
    if (!arguments)
        return -ENOMEM;
    const char *first_ones[PLAN_HAS_PROGRAM] = {"spananalyze",     PLAN_OPTION,
                                                SPANTRACE_VERSION, settings.recorder,
                                                settings.patterns, settings.debug_dirs};
    memcpy(arguments, first_ones, sizeof first_ones);
    const char *word = words.iov_base;
    for (size_t i = PLAN_HAS_PROGRAM; i < PLAN_MODULES + 2 * module_count; word += strlen(word) + 1)
        arguments[i++] = word;
    long error = run_analyzer(arguments, plan);
    pages_unmap(arguments, list_bytes);
    return error;
}

static long ask_attach_for_plan(struct plan *plan, struct iovec words) {
    struct answer answer = ask_attach(ASK_PLAN, words);
    plan->mapping = answer.payload;
    plan->mapping_bytes = answer.payload_bytes;
    plan->spare_bytes = 1;
    return answer.payload ? 0 : -EIO;
}

static struct failure ask_analyzer(struct plan *plan, size_t module_count,
                                   size_t allocator_number) {
    size_t text_bytes = (module_count + 1) * MODULE_TEXT_BYTES;
    char *bytes = pages_map(text_bytes);
    if (!bytes)
        return (struct failure){"spananalyze could not be run", ENOMEM};
    struct text room = text_in(bytes, text_bytes);
    keep(&room, plan->first_module == _r_debug.r_map ? "1" : "0");
    text_add_number(&room, allocator_number, 10);
    end_text(&room, 0);
    const struct link_map *module = plan->first_module;
    for (size_t i = 0; i < module_count; i++, module = module->l_next) {
        if (module == own_module() && process.was_loaded_late)
            keep(&room, "libspantrace.so"); // which the planner leaves alone
        else
            keep_path(&room, module);
        keep_build_id(&room, module);
    }
    struct iovec words = {bytes, room.length};
    long error = has_been_invited() ? ask_attach_for_plan(plan, words)
                                    : run_own_analyzer(plan, words, module_count);
    pages_unmap(bytes, text_bytes);
    if (error)
        return (struct failure){"spananalyze could not be run", (int)-error};
    return (struct failure){
        read_plan(plan) ? NULL : "spananalyze failed, or is not of the library's release", 0};
}

static const char *find_obstacle(void) {
    if (has_been_invited())
        return NULL;
    if (!settings.analyzer)
        return "spananalyze is not beside libspantrace.so, or on the PATH";
    if (program_has_own_filter())
        return "the program's seccomp filter may forbid running spananalyze";
    return child_would_share_namespace()
               ? NULL
               : "spananalyze cannot be run between unshare and the first fork";
}

struct plan plan_for(const struct link_map *first, const struct link_map *last,
                     const struct link_map *allocator) {
    struct plan plan = {.first_module = first, .failure.cause = find_obstacle()};
    size_t module_count = 1, allocator_number = 0;
    for (const struct link_map *module = first; module != last; module_count++) {
        module = module->l_next;
        allocator_number = module == allocator ? module_count : allocator_number;
    }
    if (!plan.failure.cause)
        plan.failure = ask_analyzer(&plan, module_count, allocator_number);
    return plan;
}

const struct link_map *plan_module(const struct plan *plan, uint32_t number) {
    const struct link_map *module = plan->first_module;
    while (number--)
        module = module->l_next;
    return module;
}

void plan_release(struct plan *plan) {
    pages_unmap(plan->mapping, plan->mapping_bytes + plan->spare_bytes);
    *plan = (struct plan){0};
}
