#include "preload/patching/patching.h"

#include "collector/lifecycle.h"
#include "collector/patched_calls.h"
#include "collector/system/aside.h"
#include "collector/system/complain.h"
#include "collector/system/text.h"
#include "preload/allocators/allocator.h"
#include "preload/allocators/inner.h"
#include "preload/attaching/questions.h"
#include "preload/launch/environment.h"
#include "preload/linking/library_start.h"
#include "preload/linking/next.h"
#include "preload/linking/redirection.h"
#include "preload/patching/planner.h"
#include "preload/patching/trampolines.h"

#include <limits.h>

#ifdef __x86_64__

enum { ALLOCATOR_NAME_BYTES = 64, CAUSE_BYTES = 256 };

static bool wants_spans;
static struct plan first_plan;
static const struct link_map *allocator_library; // to be patched, or NULL

static void report_module(const struct link_map *module, struct failure failure) {
    char path[PATH_MAX];
    path[module_path(module, path, sizeof path - 1)] = '\0';
    report_patching(wants_spans ? REPORT_NOT_SEARCHED : REPORT_ALLOCATOR,
                    (uint64_t)failure.error_number, path, failure.cause);
}

// `writes` is as for patch_module.
static void carry_out(struct plan *plan, struct code_writes *writes) {
    if (plan->failure.cause && (wants_spans || !hook_is_in_effect("malloc")))
        report_module(plan->first_module, plan->failure);
    for (size_t i = 0; i < plan->report_count; i++) {
        const struct planned_report *report = &plan->reports[i];
        report_patching(report->kind, report->count, plan->texts + report->subject,
                        plan->texts + report->detail);
    }
    for (size_t first = 0, end = 0; first < plan->patch_count; first = end) {
        while (end < plan->patch_count && plan->patches[end].module == plan->patches[first].module)
            end++;
        const struct link_map *module = plan_module(plan, plan->patches[first].module);
        struct failure failure =
            patch_module(module, plan->patches + first, end - first, plan->texts, writes);
        if (failure.cause)
            report_module(module, failure);
    }
}

static const struct link_map *last_module(void) {
    const struct link_map *module = last_startup_module();
    while (has_been_invited() && module->l_next)
        module = module->l_next;
    return module;
}

static void prepare(void *unused) {
    (void)unused;
    wants_spans = environment_find("SPANTRACE_SPANS");
    if (!wants_spans && !environment_find("SPANTRACE_DEBUG_DIRS") && hook_is_in_effect("malloc") &&
        !inner_allocator_may_exist())
        return;
    struct loaded_module with_malloc = {0};
    if (process.was_loaded_late && module_locate((uintptr_t)first_symbol("malloc"), &with_malloc))
        allocator_library = with_malloc.link_map;
    if (!has_been_invited())
        planner_start();
    first_plan = plan_for(_r_debug.r_map, wants_spans ? last_module() : allocator_library ?: _r_debug.r_map, allocator_library);
    if (wants_spans && first_plan.failure.cause && !process.settings.session && !has_been_invited())
        complain("ignoring SPANTRACE_SPANS:", first_plan.failure.cause,
                 first_plan.failure.error_number);
}

// With an address of 0, any in the executable.
static const struct planned_patch *allocator_patch_at(uintptr_t address) {
    for (size_t i = 0; i < first_plan.patch_count; i++) {
        const struct planned_patch *patch = &first_plan.patches[i];
        if (patch->use.role >= ROLE_ALLOCATE &&
            (address ? plan_module(&first_plan, patch->module)->l_addr + patch->address == address
                     : !patch->module))
            return patch;
    }
    return NULL;
}

static bool will_see_malloc(void) {
    return hook_is_in_effect("malloc") || allocator_patch_at((uintptr_t)first_symbol("malloc"));
}

void patching_prepare(struct program *program) {
    static char name[ALLOCATOR_NAME_BYTES];
    run_aside(prepare, NULL);
    if (!will_see_malloc()) {
        program->flags |= PROCESS_OWN_MALLOC;
    } else if (allocator_patch_at(0)) {
        struct text copy = text_in(name, sizeof name);
        text_add(&copy, first_plan.allocator);
        program->allocator = name;
    }
}

static struct failure ask_for_writes(struct code_writes *writes) {
    static char cause[CAUSE_BYTES];
    struct answer answer = ask_attach(
        ASK_WRITES, (struct iovec){writes->room.start, writes->count * sizeof(struct code_write)});
    struct text text = text_in(cause, sizeof cause);
    text_add(&text, answer.payload ? answer.payload : "attach does not answer");
    answer_release(&answer);
    return (struct failure){text.length ? cause : NULL, 0};
}

static struct failure explain_unseen_malloc(void) {
    static char cause[CAUSE_BYTES];
    struct text text = text_in(cause, sizeof cause);
    text_add(&text, "its malloc cannot be patched");
    for (size_t i = 0; i < first_plan.report_count; i++) {
        const struct planned_report *report = &first_plan.reports[i];
        if (report->kind != REPORT_ALLOCATOR)
            continue;
        text_add(&text, ": ");
        text_add(&text, first_plan.texts + report->subject);
        text_add(&text, ": ");
        text_add(&text, first_plan.texts + report->detail);
    }
    return first_plan.failure.cause ? first_plan.failure : (struct failure){cause, 0};
}

static void start(void *result) {
    struct failure *failure = result;
    if (process.recording && allocator_patch_at(0))
        inner_allocator_code = module_range_of(_r_debug.r_map->l_ld);
    if (allocator_library)
        patched_library_code = module_range_of(allocator_library->l_ld);
    struct code_writes writes = {0};
    if (process.recording)
        carry_out(&first_plan, has_been_invited() ? &writes : NULL);
    *failure = writes.failure;
    if (writes.count && !(process.was_loaded_late && failure->cause))
        *failure = ask_for_writes(&writes);
    if (failure->cause && !process.was_loaded_late) { // the hooks still see the rest
        report_module(_r_debug.r_map, *failure);
        *failure = (struct failure){0};
    }
    if (process.was_loaded_late && !will_see_malloc())
        *failure = explain_unseen_malloc();
    pages_release(&writes.room);
    plan_release(&first_plan);
}

struct failure patching_start(void) {
    struct failure failure = {0};
    if (first_plan.first_module)
        run_aside(start, &failure);
    return failure;
}

void patching_undo(void) {
    wants_spans = false;
    unpatch_all();
}

// Planning takes milliseconds, which are the tracer's and not those of the span that is open.
static void record_edge(enum record_kind kind) {
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    stream_record_numbers(&recorder->stream, kind, NULL, 0);
    recorder_give_back(recorder);
}

static void patch_new_module(void *caller) {
    struct loaded_module module;
    if (!module_locate((uintptr_t)caller, &module) || is_startup_module(module.link_map))
        return;
    if (process.was_loaded_late)
        redirect_imports(module.link_map);
    if (!wants_spans || !process.recording)
        return;
    record_edge(RECORD_FLUSH_BEGIN);
    struct plan plan = plan_for(module.link_map, module.link_map, NULL);
    carry_out(&plan, NULL);
    plan_release(&plan);
    record_edge(RECORD_FLUSH_END);
}

// Every module's _init calls this, if it exists, before its constructors. That shows each dlopen
// without a wrapper, and starts us before any library has used the program's own malloc.
EXPORT void __gmon_start__(void);
void __gmon_start__(void) {
    if (!library_start() || !(wants_spans || process.was_loaded_late))
        return;
    lifecycle_notice_fork();
    attachment_begin_module_change();
    run_aside(patch_new_module, __builtin_return_address(0));
    attachment_end_module_change();
}

#else

void patching_prepare(struct program *program) {
    if (environment_find("SPANTRACE_SPANS") && !process.settings.session)
        complain("ignoring SPANTRACE_SPANS: functions can be patched only on x86-64", NULL, 0);
    if (!hook_is_in_effect("malloc"))
        program->flags |= PROCESS_OWN_MALLOC;
}

struct failure patching_start(void) {
    return (struct failure){0};
}

void patching_undo(void) {}

#endif
