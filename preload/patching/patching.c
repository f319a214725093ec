#include "preload/patching/patching.h"

#include "collector/lifecycle.h"
#include "collector/patched_calls.h"
#include "collector/system/aside.h"
#include "collector/system/complain.h"
#include "collector/system/text.h"
#include "preload/allocators/allocator.h"
#include "preload/allocators/inner.h"
#include "preload/launch/environment.h"
#include "preload/linking/library_start.h"
#include "preload/linking/next.h"
#include "preload/patching/planner.h"
#include "preload/patching/trampolines.h"

#include <limits.h>

#ifdef __x86_64__

enum { ALLOCATOR_NAME_BYTES = 64 };

static bool wants_spans;
static struct plan first_plan;

static void report_module(const struct link_map *module, struct failure failure) {
    char path[PATH_MAX];
    path[module_path(module, path, sizeof path - 1)] = '\0';
    report_patching(wants_spans ? REPORT_NOT_SEARCHED : REPORT_ALLOCATOR,
                    (uint64_t)failure.error_number, path, failure.cause);
}

static void carry_out(struct plan *plan) {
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
            patch_module(module, plan->patches + first, end - first, plan->texts);
        if (failure.cause)
            report_module(module, failure);
    }
}

static void prepare(void *malloc_is_hooked) {
    wants_spans = environment_find("SPANTRACE_SPANS");
    if (!wants_spans && !environment_find("SPANTRACE_DEBUG_DIRS") && *(bool *)malloc_is_hooked &&
        !inner_allocator_may_exist())
        return;
    planner_start();
    first_plan = plan_for(_r_debug.r_map, wants_spans ? last_startup_module() : _r_debug.r_map);
    if (wants_spans && first_plan.failure.cause && !process.settings.session)
        complain("ignoring SPANTRACE_SPANS:", first_plan.failure.cause,
                 first_plan.failure.error_number);
}

static const struct planned_patch *allocator_patch_at(uintptr_t address) {
    for (size_t i = 0; i < first_plan.patch_count; i++) {
        const struct planned_patch *patch = &first_plan.patches[i];
        if (patch->use.role >= ROLE_ALLOCATE &&
            (!address || _r_debug.r_map->l_addr + patch->address == address))
            return patch;
    }
    return NULL;
}

const char *patching_prepare(bool malloc_is_hooked) {
    run_aside(prepare, &malloc_is_hooked);
    if (!allocator_patch_at(malloc_is_hooked ? 0 : (uintptr_t)first_symbol("malloc")))
        return NULL;
    static char name[ALLOCATOR_NAME_BYTES];
    struct text copy = text_in(name, sizeof name);
    text_add(&copy, first_plan.allocator);
    return name;
}

static void start(void *unused) {
    (void)unused;
    const struct planned_patch *patch = allocator_patch_at(0);
    if (process.recording && patch)
        inner_allocator_code =
            module_range_of((const void *)(_r_debug.r_map->l_addr + patch->address));
    if (process.recording)
        carry_out(&first_plan);
    plan_release(&first_plan);
}

void patching_start(void) {
    if (first_plan.first_module)
        run_aside(start, NULL);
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
    record_edge(RECORD_FLUSH_BEGIN);
    struct plan plan = plan_for(module.link_map, module.link_map);
    carry_out(&plan);
    plan_release(&plan);
    record_edge(RECORD_FLUSH_END);
}

// Every module's _init calls this, if it exists, before its constructors. That shows each dlopen
// without a wrapper, and starts us before any library has used the program's own malloc.
EXPORT void __gmon_start__(void);
void __gmon_start__(void) {
    if (!library_start() || !wants_spans)
        return;
    lifecycle_notice_fork();
    if (process.recording)
        run_aside(patch_new_module, __builtin_return_address(0));
}

#else

const char *patching_prepare(bool malloc_is_hooked) {
    (void)malloc_is_hooked;
    if (environment_find("SPANTRACE_SPANS") && !process.settings.session)
        complain("ignoring SPANTRACE_SPANS: functions can be patched only on x86-64", NULL, 0);
    return NULL;
}

void patching_start(void) {}

#endif
