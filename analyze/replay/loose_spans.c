// The tree of loose spans, and whose totals their work and their blocks are a part of. An instance
// gives its sums to its parent when it ends. One that ends before those below it has theirs
// gathered by a walk.
#include "analyze/replay/loose_spans.h"

enum { FIRST_SPARE_STEPS = 1 << 24 };

struct task_table *tasks_of(struct process_state *process) {
    if (!process->tasks) {
        process->tasks = xcalloc(1, sizeof *process->tasks);
        process->tasks->first_vacant = NO_ID;
        process->tasks->spare_steps = FIRST_SPARE_STEPS;
    }
    return process->tasks;
}

bool may_take_steps(struct process_state *process) {
    bool has_none = process->tasks->spare_steps <= 0;
    process->result->faults.tangled_tasks += has_none && process->result->is_chosen;
    return !has_none;
}

static uint32_t add_lineage(struct task_table *tasks, struct lineage lineage) {
    uint32_t id = tasks->first_vacant;
    if (id == NO_ID)
        id = (uint32_t)tasks->lineages.count;
    else
        tasks->first_vacant = tasks->lineages.items[id].heir;
    *ARRAY_AT(&tasks->lineages, id) = lineage;
    return id;
}

uint32_t hold_lineage(struct task_table *tasks, uint32_t id) {
    if (id != NO_ID)
        tasks->lineages.items[id].references++;
    return id;
}

void drop_lineage(struct task_table *tasks, uint32_t id) {
    while (id != NO_ID && --tasks->lineages.items[id].references == 0) {
        uint32_t heir = tasks->lineages.items[id].heir;
        tasks->lineages.items[id].heir = tasks->first_vacant;
        tasks->first_vacant = id;
        id = heir;
    }
}

// Each search halves the way for the next.
struct loose_span *nearest_open(struct task_table *tasks, uint32_t id) {
    struct lineage *all = tasks->lineages.items;
    for (; id != NO_ID && !all[id].open; id = all[id].heir) {
        uint32_t heir = all[id].heir;
        if (heir != NO_ID && !all[heir].open) {
            all[id].heir = hold_lineage(tasks, all[heir].heir);
            drop_lineage(tasks, heir);
        }
    }
    return id == NO_ID ? NULL : all[id].open;
}

static void hang_from(struct loose_span *span, struct loose_span *parent) {
    span->parent = parent;
    span->previous_sibling = NULL;
    span->next_sibling = parent ? parent->first_child : NULL;
    if (span->next_sibling)
        span->next_sibling->previous_sibling = span;
    if (parent)
        parent->first_child = span;
}

static void unhang(struct loose_span *span) {
    if (span->next_sibling)
        span->next_sibling->previous_sibling = span->previous_sibling;
    if (span->previous_sibling)
        span->previous_sibling->next_sibling = span->next_sibling;
    else if (span->parent)
        span->parent->first_child = span->next_sibling;
}

static struct loose_span *create_loose(struct process_state *process, uint32_t path,
                                       uint32_t depth) {
    struct loose_span *span = xreallocarray(NULL, 1, sizeof *span);
    *span = (struct loose_span){
        .sums.instance = {.path = path, .process = process->id, .depth = depth}};
    span->lineage =
        add_lineage(tasks_of(process), (struct lineage){span, 0, NO_ID, 1, path, depth, 0});
    return span;
}

static void place_anchor(struct open_span *entry, struct loose_span *anchor) {
    entry->loose = anchor;
    anchor->is_anchor = true;
    anchor->sums.instance.slot = entry->instance.slot;
    anchor->sums.instance.path = entry->instance.path;
    anchor->sums.instance.thread = entry->instance.thread;
}

struct loose_span *innermost_loose(struct thread_state *thread) {
    struct open_span *top = thread->top;
    if (!top->loose && top->instance.kind != SPAN_ROOT)
        place_anchor(top, create_loose(thread->process, ROOT_PATH, 0));
    return top->loose;
}

static bool is_heard_of(const struct replay *replay, const struct loose_span *span) {
    return span->is_anchor ? replay->threads.items[span->sums.instance.thread]->is_counted
                           : span->is_chosen && replay->is_past_from;
}

static void note_parent(const struct replay *replay, struct loose_span *span) {
    struct span_instance *instance = &span->sums.instance;
    const struct span_instance *parent =
        span->parent && is_heard_of(replay, span->parent) ? &span->parent->sums.instance : NULL;
    instance->parent_slot = parent ? parent->slot : NO_ID;
    instance->is_recursion = parent && parent->path == instance->path;
}

void notify_of_loose_begin(struct replay *replay, struct loose_span *span) {
    note_parent(replay, span);
    NOTIFY(&replay->processes[span->sums.instance.process], on_span_begin, &span->sums.instance);
}

// Those above it are chosen with it, and come first.
void choose_loose(struct replay *replay, const struct thread_state *thread,
                  struct loose_span *span) {
    if (span->is_chosen || !thread->is_chosen)
        return;
    ARRAY(struct loose_span *) above = {0};
    for (; span->parent && !span->parent->is_anchor && !span->parent->is_chosen;
         span = span->parent)
        ARRAY_PUSH(&above, span);
    for (; span; span = above.count ? above.items[--above.count] : NULL) {
        span->is_chosen = true;
        span->sums.instance.thread = thread->id;
        if (replay->is_past_from)
            notify_of_loose_begin(replay, span);
    }
    free(above.items);
}

struct loose_span *open_loose(struct replay *replay, struct thread_state *thread,
                              struct loose_span *parent, enum span_kind kind, uint32_t path,
                              uint32_t depth) {
    struct loose_span *span = create_loose(thread->process, path, depth);
    struct span_instance *instance = &span->sums.instance;
    instance->serial = ++replay->span_serial | SERIAL_IN_TASK;
    instance->start_ns = now_ns(replay);
    instance->slot = take_slot(replay);
    instance->name = replay->catalog->paths.items[path].name;
    instance->kind = kind;
    id_map_set(&thread->process->tasks->by_serial, instance->serial, span->lineage);
    hang_from(span, parent);
    choose_loose(replay, thread, span);
    return span;
}

// What an open span has done so far, without the open ones below it. Returns its live bytes.
static uint64_t add_so_far(struct replay *replay, struct open_span *sum,
                           const struct loose_span *span) {
    struct open_span so_far = span->sums;
    for (size_t i = 0; i < span->stretches.count; i++) {
        struct stretch_place place = span->stretches.items[i];
        const struct open_span *stretch = &place.thread->spans.items[place.depth];
        // The thread whose span is ending has stopped its clock, and is not in this one.
        if (stretch == place.thread->top) {
            stop_clock(replay, place.thread);
            resume_clock(replay, place.thread);
        }
        add_stretch(&so_far, stretch);
    }
    conclude_span(replay, &so_far);
    add_to_outer(sum, &so_far);
    sum->instance.total.persistent_bytes += so_far.instance.total.persistent_bytes;
    return so_far.instance.total.persistent_bytes;
}

// The next below `top`, parents first; or NULL.
static struct loose_span *next_below(const struct loose_span *top, const struct loose_span *span) {
    if (span->first_child)
        return span->first_child;
    for (; span != top; span = span->parent)
        if (span->next_sibling)
            return span->next_sibling;
    return NULL;
}

static void add_outliving(struct replay *replay, struct open_span *sum,
                          const struct loose_span *ending) {
    struct process_state *process = &replay->processes[sum->instance.process];
    bool is_in_recursion = false;
    for (struct loose_span *span = ending->first_child; span; span = next_below(ending, span)) {
        process->tasks->spare_steps -= 1 + (int64_t)span->stretches.count;
        if (span->parent == ending)
            is_in_recursion = span->sums.instance.path == sum->instance.path;
        if (!is_heard_of(replay, span))
            continue;
        uint64_t live_bytes = add_so_far(replay, sum, span);
        sum->instance.deferred_bytes += is_in_recursion ? live_bytes : 0;
        NOTIFY(process, on_outliving, span->sums.instance.slot);
    }
}

static void hand_children_to(struct task_table *tasks, struct loose_span *span,
                             struct loose_span *heir) {
    for (struct loose_span *child = span->first_child, *next; child; child = next) {
        next = child->next_sibling;
        hang_from(child, heir);
        tasks->spare_steps--;
    }
    span->first_child = NULL;
}

static void limit_walk(struct process_state *process, struct loose_span *span) {
    if (span->first_child && !may_take_steps(process))
        hand_children_to(process->tasks, span, NULL);
}

static void give_to_heir(struct task_table *tasks, struct loose_span *span,
                         struct loose_span *heir) {
    if (heir)
        add_to_outer(&heir->sums, &span->sums);
    else
        tasks->rootless_bytes += span->sums.instance.total.persistent_bytes;
    struct lineage *lineage = &tasks->lineages.items[span->lineage];
    lineage->open = NULL;
    lineage->heir = hold_lineage(tasks, heir ? heir->lineage : NO_ID);
}

void finish_loose(struct replay *replay, struct loose_span *span) {
    struct process_state *process = &replay->processes[span->sums.instance.process];
    bool is_heard = is_heard_of(replay, span);
    if (is_heard)
        conclude_span(replay, &span->sums);
    give_to_heir(process->tasks, span, span->parent);
    limit_walk(process, span);
    if (!is_heard)
        return;
    add_outliving(replay, &span->sums, span);
    note_parent(replay, span);
    process->result->span_count += span->sums.instance.self.span_count;
    notify_of_end(process, &span->sums, false);
}

void release_loose(struct replay *replay, struct loose_span *span) {
    struct task_table *tasks = replay->processes[span->sums.instance.process].tasks;
    unhang(span);
    hand_children_to(tasks, span, span->parent);
    // A block whose serial is unknown has no open instance above it.
    if (span->parent && span->sums.self_live_bytes) {
        tasks->lineages.items[span->lineage].live_bytes = span->sums.self_live_bytes;
    } else {
        id_map_remove(&tasks->by_serial, span->sums.instance.serial);
        drop_lineage(tasks, span->lineage);
    }
    release_instance(replay, &span->sums.instance);
    free(span->stretches.items);
    free(span);
}

// The entry itself keeps what its thread did, since the anchor takes the rest outwards.
void notify_of_anchored_end(struct replay *replay, struct thread_state *thread) {
    struct open_span whole = *thread->top;
    struct loose_span *anchor = whole.loose;
    anchor->sums.instance.total.persistent_bytes = anchor->sums.below_live_bytes;
    add_to_outer(&whole, &anchor->sums);
    whole.instance.total.persistent_bytes += anchor->sums.below_live_bytes;
    limit_walk(thread->process, anchor);
    add_outliving(replay, &whole, anchor);
    notify_of_end(thread->process, &whole, true);
}

void move_anchor_out(struct thread_state *thread) {
    struct task_table *tasks = thread->process->tasks;
    struct loose_span *anchor = thread->top->loose;
    struct open_span *outer = thread->top - 1;
    bool has_outer =
        thread->top->instance.kind != SPAN_CARRIED && outer->instance.kind != SPAN_ROOT;
    if (has_outer && !outer->loose)
        return place_anchor(outer, anchor);
    limit_walk(thread->process, anchor);
    anchor->sums.instance.total.persistent_bytes = anchor->sums.below_live_bytes;
    give_to_heir(tasks, anchor, has_outer ? outer->loose : NULL);
    hand_children_to(tasks, anchor, has_outer ? outer->loose : NULL);
    drop_lineage(tasks, anchor->lineage);
    free(anchor);
}

bool depart_from_task(struct process_state *process, uint64_t serial, uint64_t bytes) {
    struct task_table *tasks = process->tasks;
    uint32_t id = id_map_find(&tasks->by_serial, serial);
    if (id == NO_ID) {
        tasks->rootless_bytes -= bytes;
        return true;
    }
    struct lineage *own = &tasks->lineages.items[id];
    if (own->open) {
        // It may wrap around until the stretch that allocated the block is added.
        own->open->sums.self_live_bytes -= bytes;
        return false;
    }
    struct loose_span *above = nearest_open(tasks, id);
    *(above ? &above->sums.below_live_bytes : &tasks->rootless_bytes) -= bytes;
    own->live_bytes -= bytes;
    if (!own->live_bytes) {
        id_map_remove(&tasks->by_serial, serial);
        drop_lineage(tasks, id);
    }
    return true;
}

uint64_t release_tasks(struct process_state *process) {
    struct task_table *tasks = process->tasks;
    if (!tasks)
        return 0;
    uint64_t rootless_bytes = tasks->rootless_bytes;
    id_map_release(&tasks->by_serial);
    id_map_release(&tasks->by_task);
    free(tasks->lineages.items);
    free(tasks->closed.items);
    free(tasks);
    process->tasks = NULL;
    return rootless_bytes;
}
