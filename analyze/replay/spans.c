// Each thread's stack of open spans, and the time that goes to them.
#include "analyze/replay/loose_spans.h"

static void advance_clock(struct corrected_clock *clock, uint64_t time_ns) {
    uint64_t elapsed_ns = time_ns - clock->until_ns;
    clock->until_ns = time_ns;
    if (clock->threads_in_spans == 1) {
        clock->time_ns += elapsed_ns;
    } else if (clock->threads_in_spans > 1) {
        elapsed_ns += clock->remainder_ns;
        clock->time_ns += elapsed_ns / clock->threads_in_spans;
        clock->remainder_ns = elapsed_ns % clock->threads_in_spans;
    }
}

void stop_clock(struct replay *replay, struct thread_state *thread) {
    struct corrected_clock *own_clock = &thread->process->own_clock;
    advance_clock(&replay->clock, now_ns(replay));
    if (thread->process->is_named_by_listener)
        advance_clock(own_clock, now_ns(replay));
    if (!thread->is_in_span)
        return;
    struct span_metrics *self = &thread->top->instance.self;
    self->time_ns += now_ns(replay) - thread->since_ns;
    self->corrected_time_ns += replay->clock.time_ns - thread->since_corrected_ns;
    thread->top->own_self_corrected_ns += own_clock->time_ns - thread->since_own_corrected_ns;
    replay->clock.threads_in_spans--;
    own_clock->threads_in_spans--;
}

void resume_clock(struct replay *replay, struct thread_state *thread) {
    thread->is_in_span =
        thread->is_counted && !thread->is_flushing && thread->top->instance.path != ROOT_PATH;
    replay->clock.threads_in_spans += thread->is_in_span;
    thread->process->own_clock.threads_in_spans += thread->is_in_span;
    thread->since_ns = now_ns(replay);
    thread->since_corrected_ns = replay->clock.time_ns;
    thread->since_own_corrected_ns = thread->process->own_clock.time_ns;
}

struct open_span *push_entry(struct replay *replay, struct thread_state *thread,
                             enum span_kind kind, uint32_t path) {
    stop_clock(replay, thread);
    size_t depth = thread->spans.count++;
    if (depth >= thread->spans.capacity) {
        thread->spans.capacity = depth + depth / 2 + 1; // most threads need their root alone
        thread->spans.items =
            xreallocarray(thread->spans.items, thread->spans.capacity, sizeof *thread->top);
    }
    static const struct open_span blank;
    struct open_span *span = thread->top = &thread->spans.items[depth];
    const struct open_span *parent = depth ? span - 1 : &blank;
    clear_large(span, sizeof *span);
    bool is_task = kind == SPAN_TASK || kind == SPAN_REMAINDER;
    span->carried_depth = parent->carried_depth + (kind == SPAN_CARRIED || is_task);
    span->can_exit = kind == SPAN_CARRIED || (parent->can_exit && !is_task);
    struct span_instance *instance = &span->instance;
    instance->serial = span->owner_serial = ++replay->span_serial;
    instance->parent_slot = depth ? parent->instance.slot : NO_ID;
    instance->start_ns = now_ns(replay);
    instance->path = path;
    instance->name = replay->catalog->paths.items[path].name;
    instance->thread = thread->id;
    instance->process = thread->process->id;
    instance->depth = (uint32_t)depth;
    instance->kind = kind;
    instance->is_recursion = depth && kind != SPAN_CARRIED && path == parent->instance.path;
    resume_clock(replay, thread);
    return span;
}

static void notify_of_begin(const struct process_state *process, const struct open_span *span) {
    NOTIFY(process, on_span_begin, &span->instance);
    NOTIFY(process, on_stretch_begin, &span->instance);
}

static void push_span(struct replay *replay, struct thread_state *thread, enum span_kind kind,
                      uint32_t path) {
    if (kind != SPAN_ROOT && is_in_task(thread->top))
        return begin_in_task(replay, thread, kind, path);
    struct open_span *span = push_entry(replay, thread, kind, path);
    span->instance.slot = take_slot(replay);
    if (thread->is_counted)
        notify_of_begin(thread->process, span);
}

void add_metrics(struct span_metrics *sum, const struct span_metrics *more) {
    sum->time_ns += more->time_ns;
    sum->corrected_time_ns += more->corrected_time_ns;
    sum->span_count += more->span_count;
    add_saturating(&sum->sampled_cpu_ns, more->sampled_cpu_ns);
    sum->allocations += more->allocations;
    add_saturating(&sum->allocated_bytes, more->allocated_bytes);
    sum->deallocations += more->deallocations;
    add_saturating(&sum->freed_bytes, more->freed_bytes);
    add_saturating(&sum->net_bytes, more->net_bytes);
}

// To a listener that names a pid, only the threads of that process share the time.
static void show_corrected_time(struct open_span *span, const struct listener *listener,
                                uint64_t self_ns, uint64_t total_ns) {
    span->instance.self.corrected_time_ns = listener->pid ? span->own_self_corrected_ns : self_ns;
    span->instance.total.corrected_time_ns =
        listener->pid ? span->own_total_corrected_ns : total_ns;
}

void notify_of_end(const struct process_state *process, struct open_span *span, bool is_stretch) {
    struct span_instance *instance = &span->instance;
    uint64_t self_ns = instance->self.corrected_time_ns,
             total_ns = instance->total.corrected_time_ns;
    FOR_AUDIENCE(process, on_stretch_end) {
        show_corrected_time(span, listener, self_ns, total_ns);
        if (is_stretch)
            listener->on_stretch_end(listener->context, instance);
    }
    FOR_AUDIENCE(process, on_span_end) {
        show_corrected_time(span, listener, self_ns, total_ns);
        listener->on_span_end(listener->context, instance);
    }
    instance->total.corrected_time_ns = total_ns;
}

void conclude_span(const struct replay *replay, struct open_span *span) {
    struct span_instance *instance = &span->instance;
    struct span_metrics *self = &instance->self;
    instance->end_ns = now_ns(replay);
    self->span_count = adds_to_count(instance->kind);
    self->latency_ns = self->span_count ? instance->end_ns - instance->start_ns : 0;
    self->persistent_bytes = span->self_live_bytes;
    if (self->allocated_bytes > self->freed_bytes)
        self->net_bytes = self->allocated_bytes - self->freed_bytes;
    add_metrics(&instance->total, self);
    instance->total.latency_ns = self->latency_ns;
    instance->total.persistent_bytes = span->self_live_bytes + span->below_live_bytes;
    span->own_total_corrected_ns += span->own_self_corrected_ns;
}

void add_to_outer(struct open_span *outer, const struct open_span *inner) {
    add_metrics(&outer->instance.total, &inner->instance.total);
    outer->own_total_corrected_ns += inner->own_total_corrected_ns;
    outer->below_live_bytes += inner->instance.total.persistent_bytes;
}

void release_instance(struct replay *replay, struct span_instance *instance) {
    ARRAY_PUSH(&replay->vacant_slots, instance->slot);
    if (instance->label)
        free(instance->label);
    if (instance->counters.items)
        free(instance->counters.items);
}

static void finish_instance(struct replay *replay, struct thread_state *thread) {
    struct open_span *span = thread->top;
    if (thread->is_counted) {
        conclude_span(replay, span);
        thread->process->result->span_count += span->instance.self.span_count;
        if (span->loose)
            notify_of_anchored_end(replay, thread);
        else
            notify_of_end(thread->process, span, true);
    }
    release_instance(replay, &span->instance);
}

static void pop_span(struct replay *replay, struct thread_state *thread) {
    if (is_in_task(thread->top))
        return end_in_task(replay, thread);
    stop_clock(replay, thread);
    finish_instance(replay, thread);
    if (thread->top->loose)
        move_anchor_out(thread);
    const struct open_span *ended = thread->top--;
    thread->spans.count--;
    if (ended->instance.kind != SPAN_CARRIED)
        add_to_outer(thread->top, ended);
    resume_clock(replay, thread);
}

struct span_instance *innermost_instance(const struct thread_state *thread) {
    return is_in_task(thread->top) ? &thread->top->loose->sums.instance : &thread->top->instance;
}

void open_root_span(struct replay *replay, struct thread_state *thread) {
    push_span(replay, thread, SPAN_ROOT, ROOT_PATH);
}

void close_root_span(struct replay *replay, struct thread_state *thread) {
    finish_instance(replay, thread);
}

bool is_too_deep(struct replay *replay, const struct thread_state *thread) {
    const struct span_instance *top = &thread->top->instance;
    bool is_past_limit = top->depth >= MAX_SPAN_DEPTH ||
                         replay->catalog->paths.items[top->path].depth >= MAX_SPAN_DEPTH;
    thread->process->result->faults.too_deep_spans += is_past_limit && thread->is_counted;
    return is_past_limit;
}

void begin_span(struct replay *replay, struct thread_state *thread, enum span_kind kind,
                uint32_t name) {
    if ((name & ID_IS_DROPPED) || is_too_deep(replay, thread))
        thread->top->dropped_begins++;
    else
        push_span(replay, thread, kind,
                  catalog_path(replay->catalog, thread->top->instance.path, name));
}

// A keyframe states a thread's own spans, but not those that wait in a task, nor any from before an
// attach.
static bool may_have_unseen_spans(const struct thread_state *thread) {
    return thread->process->info->flags & PROCESS_ATTACHED ||
           (thread->top->task && innermost_instance(thread)->began_unseen);
}

void end_span(struct replay *replay, struct thread_state *thread) {
    enum span_kind kind = thread->top->instance.kind;
    if (thread->top->dropped_begins)
        thread->top->dropped_begins--;
    else if (kind == SPAN_BEGUN || kind == SPAN_INHERITED)
        pop_span(replay, thread);
    else if (!may_have_unseen_spans(thread))
        thread->process->result->faults.unmatched_ends += thread->is_counted;
}

void enter_span(struct replay *replay, struct thread_state *thread, uint32_t path) {
    if (is_too_deep(replay, thread))
        thread->top->dropped_enters++;
    else
        push_span(replay, thread, SPAN_CARRIED, path);
}

bool abandon_span(struct replay *replay, struct thread_state *thread) {
    bool was_own = !thread->top->is_inherited && !thread->top->task;
    if (!thread->top->task)
        innermost_instance(thread)->is_unfinished = true;
    pop_span(replay, thread);
    return was_own && thread->is_counted;
}

void exit_span(struct replay *replay, struct thread_state *thread) {
    if (thread->top->dropped_enters) {
        thread->top->dropped_enters--;
    } else if (!thread->top->can_exit) {
        thread->process->result->faults.unmatched_exits +=
            thread->is_counted && !may_have_unseen_spans(thread);
    } else {
        while (thread->top->instance.kind != SPAN_CARRIED)
            thread->process->result->faults.unfinished_spans += abandon_span(replay, thread);
        pop_span(replay, thread);
    }
}

void inherit_span(struct replay *replay, struct thread_state *thread,
                  const struct open_span *span) {
    enum span_kind kind = span->instance.kind;
    if (span->task)
        enter_remainder(replay, thread, span->task, span->instance.path);
    else if (kind != SPAN_ROOT)
        push_span(replay, thread, kind == SPAN_CARRIED ? kind : SPAN_INHERITED,
                  span->instance.path);
    thread->top->is_inherited = true;
    thread->top->instance.stands_for_outer = span->instance.stands_for_outer;
    thread->top->dropped_begins = span->dropped_begins;
    thread->top->dropped_enters = span->dropped_enters;
}

uint64_t abandon_spans(struct replay *replay, struct thread_state *thread) {
    set_flushing(replay, thread, false);
    uint64_t own_count = 0;
    while (thread->spans.count > 1)
        own_count += abandon_span(replay, thread);
    thread->spans.capacity = 1;
    thread->top = thread->spans.items = xreallocarray(thread->spans.items, 1, sizeof *thread->top);
    thread->top->dropped_begins = thread->top->dropped_enters = 0;
    return own_count;
}

void start_counting(struct replay *replay, struct thread_state *thread) {
    stop_clock(replay, thread);
    thread->is_counted = true;
    thread->flush_start_ns = now_ns(replay);
    resume_clock(replay, thread);
    thread->process->result->thread_count++;
    for (struct open_span *span = thread->spans.items; span <= thread->top; span++) {
        span->instance.start_ns = now_ns(replay);
        span->instance.began_unseen |= thread->process->info->starts_late;
        if (!is_in_task(span))
            notify_of_begin(thread->process, span);
    }
}

void set_flushing(struct replay *replay, struct thread_state *thread, bool is_flushing) {
    if (is_flushing == thread->is_flushing)
        return;
    stop_clock(replay, thread);
    thread->is_flushing = is_flushing;
    resume_clock(replay, thread);
    if (is_flushing) {
        thread->flush_start_ns = now_ns(replay);
    } else if (thread->is_counted) {
        uint64_t flush_ns = now_ns(replay) - thread->flush_start_ns;
        thread->process->result->tracer_ns += flush_ns;
        replay->result.longest_flush_ns = later_of(replay->result.longest_flush_ns, flush_ns);
        NOTIFY(thread->process, on_flush, thread->id, thread->flush_start_ns, now_ns(replay));
    }
}

// An instance nearly always has a few counters. For one with many, `counter_indexes` remembers
// where each is, by the instance's slot; an entry that an earlier instance in that slot left behind
// leads to another name, or past the end.
static size_t find_counter(struct replay *replay, const struct span_instance *span, uint32_t name) {
    enum { SEARCHED_COUNTERS = 16 };
    size_t count = span->counters.count;
    for (size_t i = 0; i < count && i < SEARCHED_COUNTERS; i++)
        if (span->counters.items[i].name == name)
            return i;
    if (count < SEARCHED_COUNTERS)
        return count;
    uint32_t index = id_map_find(&replay->counter_indexes, id_pair(span->slot, name));
    if (index < count && span->counters.items[index].name == name)
        return index;
    id_map_set(&replay->counter_indexes, id_pair(span->slot, name), (uint32_t)count);
    return count;
}

void add_to_counter(struct replay *replay, struct thread_state *thread, uint32_t name,
                    int64_t delta) {
    if (!thread->is_counted)
        return;
    struct span_instance *span = innermost_instance(thread);
    size_t index = find_counter(replay, span, name);
    struct span_counter *counter = ARRAY_AT(&span->counters, index);
    counter->name = name;
    counter->value = (int64_t)((uint64_t)counter->value + (uint64_t)delta);
}
