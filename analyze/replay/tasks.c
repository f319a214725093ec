// The calls for tasks: which thread is in which, and the spans that wait inside one.
#include "analyze/replay/loose_spans.h"

#include <string.h>

enum { STEPS_FOR_A_CALL = 256 };

typedef ARRAY(struct loose_span *) loose_list;

static struct task_table *tasks_for_call(struct thread_state *thread) {
    struct task_table *tasks = tasks_of(thread->process);
    tasks->spare_steps += STEPS_FOR_A_CALL;
    return tasks;
}

static struct replay_faults *faults_of(const struct thread_state *thread) {
    return &thread->process->result->faults;
}

// NULL if the task is unknown. It moves when a span is opened.
static struct lineage *find_task(const struct task_table *tasks, uint64_t task) {
    uint32_t id = tasks ? id_map_find(&tasks->by_task, task) : NO_ID;
    return id == NO_ID ? NULL : &tasks->lineages.items[id];
}

bool task_is_open(const struct process_state *process, uint64_t task) {
    const struct lineage *lineage = find_task(process->tasks, task);
    return lineage && lineage->open;
}

static uint32_t unknown_path(struct replay *replay, const struct thread_state *thread) {
    faults_of(thread)->unknown_tasks += thread->is_counted;
    return catalog_path(replay->catalog, ROOT_PATH, UNKNOWN_NAME);
}

// What waits with a span while no thread is in it.
static void move_pending(struct open_span *to, struct open_span *from) {
    to->dropped_begins += from->dropped_begins;
    to->dropped_enters += from->dropped_enters;
    to->is_inherited = from->is_inherited;
    from->dropped_begins = from->dropped_enters = 0;
}

static void begin_stretch(struct replay *replay, struct thread_state *thread,
                          struct loose_span *span) {
    const struct span_instance *whole = &span->sums.instance;
    choose_loose(replay, thread, span);
    struct open_span *stretch = push_entry(replay, thread, whole->kind, whole->path);
    stretch->loose = span;
    stretch->owner_serial = whole->serial;
    stretch->task = span->sums.task;
    stretch->instance.slot = whole->slot;
    move_pending(stretch, &span->sums);
    ARRAY_PUSH(&span->stretches, (struct stretch_place){thread, stretch->instance.depth});
    if (thread->is_counted)
        NOTIFY(thread->process, on_stretch_begin, &stretch->instance);
}

static void forget_place(struct loose_span *span, const struct thread_state *thread) {
    struct stretch_place *end = span->stretches.items + span->stretches.count--, *place = end - 1;
    while (place->thread != thread)
        place--;
    memmove(place, place + 1, (size_t)(end - place - 1) * sizeof *place);
}

// With `ends_span` the span is finished too, and the stretch shows what only its end tells.
static void end_stretch(struct replay *replay, struct thread_state *thread, bool ends_span) {
    stop_clock(replay, thread);
    struct open_span *stretch = thread->top;
    struct loose_span *span = stretch->loose;
    add_stretch(&span->sums, stretch);
    move_pending(&span->sums, stretch);
    forget_place(span, thread);
    if (ends_span)
        finish_loose(replay, span);

    const struct span_instance *whole = &span->sums.instance;
    struct span_instance *shown = &stretch->instance;
    conclude_span(replay, stretch);
    shown->label = whole->label;
    shown->is_suspended = !ends_span && !stretch->task;
    shown->is_unfinished = whole->is_unfinished;
    shown->self.span_count = whole->self.span_count;
    shown->self.persistent_bytes = whole->self.persistent_bytes;
    shown->total.persistent_bytes = whole->total.persistent_bytes;
    if (ends_span)
        shown->counters = whole->counters;
    if (thread->is_counted)
        NOTIFY(thread->process, on_stretch_end, shown);
    thread->top--;
    thread->spans.count--;
    if (is_in_task(thread->top) && thread->top->loose == span->parent)
        add_metrics(&thread->top->instance.total, &shown->total);
    resume_clock(replay, thread);
    if (ends_span)
        release_loose(replay, span);
}

void begin_in_task(struct replay *replay, struct thread_state *thread, enum span_kind kind,
                   uint32_t path) {
    struct loose_span *outer = thread->top->loose;
    begin_stretch(replay, thread,
                  open_loose(replay, thread, kind == SPAN_CARRIED ? NULL : outer, kind, path,
                             outer->sums.instance.depth + 1));
}

// Ends a span and those inside it, all suspended, innermost first. Returns their number.
static uint32_t abandon_suspended(struct replay *replay, struct loose_span *outermost) {
    loose_list spans = {0};
    for (struct loose_span *span = outermost; span; span = span->suspended)
        ARRAY_PUSH(&spans, span);
    for (size_t i = spans.count; i-- > 0;) {
        spans.items[i]->sums.instance.is_unfinished = true;
        finish_loose(replay, spans.items[i]);
        release_loose(replay, spans.items[i]);
    }
    free(spans.items);
    return (uint32_t)spans.count;
}

// For a task, or a remainder, that no thread is in. Returns how many spans still waited in it.
static uint64_t end_task(struct replay *replay, struct loose_span *task) {
    uint64_t abandoned = 0;
    for (struct loose_span *span = task->suspended, *next; span; span = next) {
        next = span->earlier_suspended;
        abandoned += abandon_suspended(replay, span);
    }
    finish_loose(replay, task);
    release_loose(replay, task);
    return abandoned;
}

// The spans that this thread left in the task, or else the latest that another did; or NULL.
static struct loose_span *take_suspended(struct loose_span *task,
                                         const struct thread_state *thread) {
    struct loose_span **link = &task->suspended;
    while (*link && (*link)->suspending_thread != thread->id)
        link = &(*link)->earlier_suspended;
    link = *link ? link : &task->suspended;
    struct loose_span *taken = *link;
    if (taken)
        *link = taken->earlier_suspended;
    return taken;
}

static void resume(struct replay *replay, struct thread_state *thread, struct loose_span *span) {
    if (span && !may_take_steps(thread->process)) {
        thread->top->dropped_begins += abandon_suspended(replay, span);
        return;
    }
    for (; span; span = span->suspended) {
        begin_stretch(replay, thread, span);
        thread->process->tasks->spare_steps--;
    }
}

struct visit {
    struct loose_span *task;
    bool had_spans;
};

// Takes the thread out of its innermost task. A remainder at the depth `left_for_good` ends.
static struct visit go_out(struct replay *replay, struct thread_state *thread,
                           size_t left_for_good) {
    struct loose_span *inner = NULL, *span = thread->top->loose;
    for (; !span->sums.task; inner = span, span = thread->top->loose) {
        end_stretch(replay, thread, false);
        span->suspended = inner;
    }
    if (span->sums.instance.kind == SPAN_REMAINDER &&
        thread->top->instance.depth == left_for_good) {
        faults_of(thread)->unfinished_spans +=
            abandon_suspended(replay, inner) * thread->is_counted;
        end_stretch(replay, thread, true);
        return (struct visit){0};
    }
    end_stretch(replay, thread, false);
    if (inner) {
        inner->earlier_suspended = span->suspended;
        inner->suspending_thread = thread->id;
        span->suspended = inner;
    }
    return (struct visit){span, inner != NULL};
}

// Enters `task`. If the visit had spans, they go on.
static void continue_in(struct replay *replay, struct thread_state *thread, struct loose_span *task,
                        struct visit visit) {
    begin_stretch(replay, thread, task);
    resume(replay, thread, visit.had_spans ? take_suspended(visit.task, thread) : NULL);
}

// Takes the thread out of the task at this depth, and puts `substitute`, if any, in its place. The
// thread stays in the tasks that it entered later.
static void go_out_at(struct replay *replay, struct stretch_place place,
                      struct loose_span *substitute) {
    struct thread_state *thread = place.thread;
    ARRAY(struct visit) later = {0};
    struct visit left = go_out(replay, thread, place.depth);
    for (; thread->spans.count > place.depth; left = go_out(replay, thread, place.depth))
        ARRAY_PUSH(&later, left);
    if (substitute)
        continue_in(replay, thread, substitute, left);
    bool goes_back = !later.count || may_take_steps(thread->process);
    thread->process->tasks->spare_steps -= (int64_t)later.count;
    for (size_t i = later.count; i-- > 0;) {
        struct loose_span *task = later.items[i].task;
        if (goes_back)
            continue_in(replay, thread, task, later.items[i]);
        else if (task->sums.instance.kind == SPAN_REMAINDER)
            end_task(replay, task);
    }
    free(later.items);
}

void end_in_task(struct replay *replay, struct thread_state *thread) {
    if (thread->top->task)
        go_out_at(replay, (struct stretch_place){thread, thread->spans.count - 1}, NULL);
    else
        end_stretch(replay, thread, true);
}

static struct loose_span *open_remainder(struct replay *replay, struct thread_state *thread,
                                         uint64_t task, struct loose_span *parent, uint32_t path) {
    struct loose_span *remainder = open_loose(replay, thread, parent, SPAN_REMAINDER, path,
                                              replay->catalog->paths.items[path].depth);
    remainder->sums.task = task;
    return remainder;
}

void enter_remainder(struct replay *replay, struct thread_state *thread, uint64_t task,
                     uint32_t path) {
    begin_stretch(replay, thread, open_remainder(replay, thread, task, NULL, path));
}

// In a process that starts late, an unknown task was opened before that. It is opened now.
static struct lineage *find_or_adopt(struct replay *replay, struct thread_state *thread,
                                     uint64_t task) {
    struct lineage *lineage = find_task(thread->process->tasks, task);
    if (lineage || task < FIRST_TASK || !thread->process->info->starts_late)
        return lineage;
    open_task(replay, thread, task, earlier_name(replay), TASK_ROOT);
    lineage = find_task(thread->process->tasks, task);
    lineage->open->sums.instance.began_unseen = lineage->open->is_adopted = true;
    return lineage;
}

void enter_task(struct replay *replay, struct thread_state *thread, uint64_t task) {
    tasks_for_call(thread);
    const struct lineage *lineage = find_or_adopt(replay, thread, task);
    if (task < FIRST_TASK || is_too_deep(replay, thread))
        return;
    if (lineage && lineage->open)
        return continue_in(replay, thread, lineage->open, (struct visit){lineage->open, true});
    faults_of(thread)->late_enters += lineage && thread->is_counted;
    enter_remainder(replay, thread, task, lineage ? lineage->path : unknown_path(replay, thread));
}

void leave_task(struct replay *replay, struct thread_state *thread, uint64_t task) {
    struct task_table *tasks = tasks_for_call(thread);
    const struct open_span *entry = thread->top;
    // The spans that the innermost task suspends were paid for as they began.
    for (bool is_innermost = true; is_in_task(entry) && entry->task != task; entry--) {
        is_innermost &= !entry->task;
        if (!is_innermost && !may_take_steps(thread->process))
            break;
        tasks->spare_steps--;
    }
    if (task >= FIRST_TASK && entry->task == task)
        go_out_at(replay, (struct stretch_place){thread, entry->instance.depth}, NULL);
    else if (!(thread->process->info->flags & PROCESS_ATTACHED))
        faults_of(thread)->unmatched_leaves += thread->is_counted;
}

// The ring has taken over the reference that the open task had.
static void remember_closed(struct task_table *tasks, struct closed_task closed) {
    if (tasks->closed.count < REMEMBERED_CLOSED_TASKS) {
        ARRAY_PUSH(&tasks->closed, closed);
        return;
    }
    struct closed_task *oldest;
    for (bool is_spared = true; is_spared;) {
        oldest = &tasks->closed.items[tasks->oldest_closed++ % REMEMBERED_CLOSED_TASKS];
        is_spared = tasks->lineages.items[oldest->lineage].was_parent;
        tasks->lineages.items[oldest->lineage].was_parent = false;
    }
    if (id_map_find(&tasks->by_task, oldest->task) == oldest->lineage) // or its key is in use again
        id_map_remove(&tasks->by_task, oldest->task);
    drop_lineage(tasks, oldest->lineage);
    *oldest = closed;
}

// The threads that are in it go on in its node. Returns how many spans still waited in it.
static uint64_t close_open_task(struct replay *replay, struct task_table *tasks,
                                struct loose_span *task) {
    while (task->stretches.count) {
        struct stretch_place place = task->stretches.items[task->stretches.count - 1];
        go_out_at(replay, place,
                  open_remainder(replay, place.thread, task->sums.task, task->parent,
                                 task->sums.instance.path));
    }
    struct closed_task closed = {task->sums.task, task->lineage};
    uint64_t abandoned = end_task(replay, task);
    remember_closed(tasks, closed);
    return abandoned;
}

void close_task(struct replay *replay, struct thread_state *thread, uint64_t task) {
    struct task_table *tasks = tasks_for_call(thread);
    const struct lineage *lineage = find_task(tasks, task);
    struct replay_faults *faults = faults_of(thread);
    if (lineage && lineage->open)
        faults->unfinished_spans +=
            close_open_task(replay, tasks, lineage->open) * thread->is_counted;
    else if (lineage || !thread->process->info->starts_late)
        *(lineage ? &faults->repeated_closes : &faults->unknown_tasks) += thread->is_counted;
}

struct origin {
    struct loose_span *parent;
    uint32_t path;
    uint32_t depth;
};

static struct origin origin_of(struct replay *replay, struct thread_state *thread,
                               uint64_t parent) {
    struct task_table *tasks = thread->process->tasks;
    struct lineage *known = parent < FIRST_TASK ? NULL : find_task(tasks, parent);
    if (known) {
        known->was_parent = !known->open;
        return (struct origin){nearest_open(tasks, (uint32_t)(known - tasks->lineages.items)),
                               known->path, known->depth};
    }
    if (parent == TASK_ROOT)
        return (struct origin){NULL, ROOT_PATH, 0};
    // A key may be that of something which is no task of ours, such as a nested one of ITT.
    if (parent == TASK_HERE || (parent & KEYED_TASK))
        return (struct origin){innermost_loose(thread), thread->top->instance.path,
                               innermost_instance(thread)->depth};
    if (thread->process->info->starts_late)
        return (struct origin){NULL, catalog_path(replay->catalog, ROOT_PATH, earlier_name(replay)),
                               1};
    return (struct origin){NULL, unknown_path(replay, thread), 1};
}

void open_task(struct replay *replay, struct thread_state *thread, uint64_t task, uint32_t name,
               uint64_t parent) {
    struct task_table *tasks = tasks_for_call(thread);
    if (task < FIRST_TASK)
        return;
    if (task_is_open(thread->process, task)) {
        faults_of(thread)->repeated_opens += thread->is_counted;
        close_task(replay, thread, task);
    }
    struct origin origin = origin_of(replay, thread, parent);
    bool is_past_limit = replay->catalog->paths.items[origin.path].depth >= MAX_SPAN_DEPTH;
    faults_of(thread)->too_deep_spans += is_past_limit && thread->is_counted;
    uint32_t path = is_past_limit ? origin.path : catalog_path(replay->catalog, origin.path, name);
    struct loose_span *span =
        open_loose(replay, thread, origin.parent, SPAN_TASK, path, origin.depth + 1);
    span->sums.task = task;
    id_map_set(&tasks->by_task, task, hold_lineage(tasks, span->lineage));
}

void label_task(struct thread_state *thread, uint64_t task, struct byte_range text) {
    const struct lineage *lineage = find_task(thread->process->tasks, task);
    faults_of(thread)->unknown_tasks +=
        !lineage && thread->is_counted && !thread->process->info->starts_late;
    if (!lineage || !lineage->open)
        return;
    char **label = &lineage->open->sums.instance.label;
    size_t length = *label ? strlen(*label) + 1 : 0;
    if (length + text.size > MAX_NAME_BYTES) {
        faults_of(thread)->cut_names += thread->is_counted;
        return;
    }
    *label = xreallocarray(*label, length + text.size + 1, 1);
    if (length)
        (*label)[length - 1] = ' ';
    *(char *)mempcpy(*label + length, text.bytes, text.size) = '\0';
}

static int compare_starts(const void *left, const void *right) {
    const struct loose_span *const *a = left, *const *b = right;
    return compare_numbers((*a)->sums.instance.serial, (*b)->sums.instance.serial);
}

// In order of start, so a parent comes before its children.
static loose_list list_open(const struct task_table *tasks) {
    loose_list spans = {0};
    for (size_t i = 0; tasks && i < tasks->lineages.count; i++)
        if (tasks->lineages.items[i].open && !tasks->lineages.items[i].open->is_anchor)
            ARRAY_PUSH(&spans, tasks->lineages.items[i].open);
    if (spans.count)
        qsort(spans.items, spans.count, sizeof(struct loose_span *), compare_starts);
    return spans;
}

void start_counting_tasks(struct replay *replay, struct process_state *process) {
    loose_list spans = list_open(process->tasks);
    for (size_t i = 0; i < spans.count; i++) {
        spans.items[i]->sums.instance.start_ns = now_ns(replay);
        spans.items[i]->sums.instance.began_unseen |= process->info->starts_late;
        if (spans.items[i]->is_chosen)
            notify_of_loose_begin(replay, spans.items[i]);
    }
    for (size_t i = 0; spans.count && i < process->threads.count; i++) {
        const struct thread_state *thread = process->threads.items[i];
        for (const struct open_span *entry = thread->spans.items; entry <= thread->top; entry++)
            if (is_in_task(entry) && thread->is_counted)
                NOTIFY(process, on_stretch_begin, &entry->instance);
    }
    free(spans.items);
}

void close_all_tasks(struct replay *replay, struct process_state *process, bool is_stop) {
    struct replay_faults *faults = &process->result->faults;
    for (size_t i = 0; process->tasks && i < process->threads.count; i++) {
        struct thread_state *thread = process->threads.items[i];
        set_flushing(replay, thread, false);
        while (is_in_task(thread->top))
            faults->unfinished_spans += abandon_span(replay, thread) && !is_stop;
    }
    loose_list spans = list_open(process->tasks);
    for (size_t i = spans.count; i-- > 0;) {
        struct loose_span *span = spans.items[i];
        bool is_fault = span->is_chosen && replay->is_past_from && !is_stop && !span->is_adopted;
        *(span->sums.task ? &faults->unclosed_tasks : &faults->unfinished_spans) += is_fault;
        span->sums.instance.is_unfinished = true;
        finish_loose(replay, span);
        release_loose(replay, span);
    }
    free(spans.items);
}
