// Intel's ITT tasks as spans. A program's copy of the ITT client loads the library that
// INTEL_LIBITTNOTIFY64 names, and lets it fill in a table of function pointers.
#include "collector/span_events.h"
#include "collector/task_events.h"
#include "preload/foreign/registered_names.h"
#include "preload/linking/next.h"

#include <pthread.h>

// The client's structures, as far as we read them.
struct itt_function {
    const char *name;
    void **pointer;
    void *first_call;
    void *without_collector;
    int group;
};

struct itt_client {
    unsigned char magic[8];
    unsigned long version[3];
    long flags[3];
    pthread_mutex_t mutex;
    void *library;
    void *error_handler;
    const char **module_path;
    struct itt_function *functions;
};

struct itt_id {
    uint64_t words[3];
};

EXPORT void __itt_api_init(struct itt_client *client, int groups);

static const char *text_of(const struct itt_string *name) {
    return name ? name->text : "ITT task";
}

#define UNUSED __attribute__((unused))

static void task_begin(UNUSED void *domain, UNUSED struct itt_id task, UNUSED struct itt_id parent,
                       const struct itt_string *name) {
    record_span_begin(text_of(name));
}

static void task_begin_at(UNUSED void *domain, UNUSED void *clock, UNUSED uint64_t time,
                          UNUSED struct itt_id task, UNUSED struct itt_id parent,
                          const struct itt_string *name) {
    record_span_begin(text_of(name));
}

// Named by a function's address. It must open a span all the same, because its end will close one.
static void task_begin_unnamed(void) {
    record_span_begin(text_of(NULL));
}

static uint64_t task_of(struct itt_id id) {
    return hash_pair(hash_pair(id.words[0], id.words[1]), id.words[2]) | KEYED_TASK;
}

// No thread is inside an overlapped task, so it has a latency and no time.
static void overlapped_begin(UNUSED void *domain, struct itt_id task, struct itt_id parent,
                             const struct itt_string *name) {
    bool has_parent = parent.words[0] || parent.words[1] || parent.words[2];
    record_task_open_as(task_of(task), text_of(name), has_parent ? task_of(parent) : TASK_HERE);
}

static void overlapped_begin_at(void *domain, UNUSED void *clock, UNUSED uint64_t time,
                                struct itt_id task, struct itt_id parent,
                                const struct itt_string *name) {
    overlapped_begin(domain, task, parent, name);
}

static void overlapped_end(UNUSED void *domain, struct itt_id task) {
    record_task_close(task_of(task));
}

static void overlapped_end_at(void *domain, UNUSED void *clock, UNUSED uint64_t time,
                              struct itt_id task) {
    overlapped_end(domain, task);
}

static void marker(UNUSED void *domain, UNUSED struct itt_id id, const struct itt_string *name) {
    record_mark(text_of(name));
}

static void marker_at(UNUSED void *domain, UNUSED void *clock, UNUSED uint64_t time,
                      UNUSED struct itt_id id, const struct itt_string *name) {
    record_mark(text_of(name));
}

// Unlike ours, ITT's pauses do not nest.
static _Atomic bool is_paused;

static void pause_collection(void) {
    if (!atomic_exchange(&is_paused, true))
        record_pause();
}

static void resume_collection(void) {
    if (atomic_exchange(&is_paused, false))
        record_resume();
}

// The other scope is that of accelerators.
enum { SCOPE_HOST = 1 };

static void pause_scope(int scope) {
    if (scope & SCOPE_HOST)
        pause_collection();
}

static void resume_scope(int scope) {
    if (scope & SCOPE_HOST)
        resume_collection();
}

static struct itt_string *string_create(const char *text) {
    struct itt_domain *domain = register_name(text);
    return domain ? &domain->name : NULL;
}

void __itt_api_init(struct itt_client *client, UNUSED int groups) {
    static const struct {
        const char *name;
        void *function;
    } ours[] = {
        {"__itt_domain_create", register_name},
        {"__itt_string_handle_create", string_create},
        {"__itt_task_begin", task_begin},
        {"__itt_task_begin_ex", task_begin_at},
        {"__itt_task_begin_fn", task_begin_unnamed},
        {"__itt_task_begin_fn_ex", task_begin_unnamed},
        {"__itt_task_end", record_span_end},
        {"__itt_task_end_ex", record_span_end},
        {"__itt_task_begin_overlapped", overlapped_begin},
        {"__itt_task_begin_overlapped_ex", overlapped_begin_at},
        {"__itt_task_end_overlapped", overlapped_end},
        {"__itt_task_end_overlapped_ex", overlapped_end_at},
        {"__itt_marker", marker},
        {"__itt_marker_ex", marker_at},
        {"__itt_pause", pause_collection},
        {"__itt_resume", resume_collection},
        {"__itt_pause_scoped", pause_scope},
        {"__itt_resume_scoped", resume_scope},
        {"__itt_detach", record_pause},
    };
    for (struct itt_function *entry = client->functions; entry->name; entry++) {
        *entry->pointer = entry->without_collector;
        for (size_t i = 0; i < sizeof ours / sizeof *ours; i++)
            if (strcmp(entry->name, ours[i].name) == 0)
                *entry->pointer = ours[i].function;
    }
}
