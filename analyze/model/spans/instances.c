#include "analyze/model/spans/instances.h"

#include "analyze/model/costs/focus.h"
#include "analyze/model/spans/task_live_bytes.h"
#include "analyze/support/pattern.h"

#include <string.h>

struct open_instance {
    uint32_t owner; // the chosen instance whose totals it is part of, or NO_ID
    uint32_t outer; // the nearest chosen instance, itself included, or NO_ID
    uint32_t level; // of the instances inside it
    bool is_chosen;
    bool is_found; // it, or one around it, matches the search
};

// From this serial on, the thread's instances outside tasks have this owner. With these, a block
// that is never freed finds the chosen instance that it counts for, though its own was not kept.
struct ownership {
    uint64_t serial;
    uint32_t owner;
};

struct thread_state {
    ARRAY(struct ownership) ownerships;
};

struct collector {
    struct instances *instances;
    const struct instance_choice *choice;
    const struct catalog *catalog;
    ARRAY(struct thread_state) threads;
    ARRAY(struct open_instance) open; // by slot
    struct task_live_bytes of_tasks;
    ARRAY(uint64_t) live_in_tasks; // by chosen instance: that part of its total
    // What only an instance's end tells is learnt in a first replay.
    struct id_map open_at_from, found; // sets of serials
    bool *is_in_focus;                 // by path; NULL for all
};

static void survey_span(void *context, const struct span_instance *span) {
    struct collector *collector = context;
    const struct instance_choice *choice = collector->choice;
    if (span->kind == SPAN_ROOT || span->end_ns < choice->from_ns || span->start_ns > choice->to_ns)
        return;
    if (span->start_ns < choice->from_ns)
        id_map_set(&collector->open_at_from, span->serial, 0);
    if (choice->search && (pattern_matches_as(MATCH_AS_SEARCH, choice->search,
                                              catalog_name(collector->catalog, span->name)) ||
                           pattern_matches_as(MATCH_AS_SEARCH, choice->search, span->label)))
        id_map_set(&collector->found, span->serial, 0);
}

static void survey_block(void *context, const struct block *block, const struct block_end *end) {
    if (end->fate == BLOCK_LIVE && block->instance & SERIAL_IN_TASK)
        task_live_bytes_note(&((struct collector *)context)->of_tasks, block);
}

static void finish_survey(void *context) {
    task_live_bytes_sort(&((struct collector *)context)->of_tasks);
}

static bool survey(struct collector *collector, struct analysis *analysis, struct error *error) {
    const struct instance_choice *choice = collector->choice;
    if (!choice->focus && !choice->search && !choice->from_ns && !analysis->trace->has_tasks)
        return true;
    struct model spans = {
        {.context = collector, .on_span_end = survey_span, .on_block_end = survey_block},
        .finish = finish_survey};
    if (!choice->focus)
        return BUILD_MODELS(analysis, error, spans);
    return (collector->is_in_focus = focus_span_paths(analysis, spans, choice->focus, error));
}

static bool is_wanted(const struct collector *collector, const struct span_instance *span) {
    const struct instance_choice *choice = collector->choice;
    return span->kind != SPAN_ROOT && span->kind != SPAN_REMAINDER &&
           span->start_ns <= choice->to_ns &&
           (!collector->is_in_focus || collector->is_in_focus[span->path]) &&
           (span->start_ns >= choice->from_ns ||
            id_map_find(&collector->open_at_from, span->serial) != NO_ID);
}

static void on_span_begin(void *context, const struct span_instance *span) {
    struct collector *collector = context;
    struct instances *instances = collector->instances;
    struct open_instance open = {NO_ID, NO_ID, 0, false, !collector->choice->search};
    if (span->parent_slot != NO_ID)
        open = collector->open.items[span->parent_slot];
    open.is_found |= id_map_find(&collector->found, span->serial) != NO_ID;
    open.is_chosen = false;
    if (span->kind == SPAN_CARRIED)
        open.owner = NO_ID;
    if (open.is_found && open.level < collector->choice->depth && is_wanted(collector, span)) {
        open.is_chosen = instances->chosen.count < collector->choice->limit;
        instances->past_limit += !open.is_chosen;
        if (open.is_chosen) {
            ARRAY_PUSH(&instances->chosen,
                       (struct instance){{.serial = span->serial}, open.outer, open.level});
            open.owner = open.outer = instances->chosen.count - 1;
        }
        open.level++;
    }
    *ARRAY_AT(&collector->open, span->slot) = open;
    if (span->serial & SERIAL_IN_TASK)
        return;
    struct thread_state *thread = ARRAY_AT(&collector->threads, span->thread);
    size_t known = thread->ownerships.count;
    if (open.owner != (known ? thread->ownerships.items[known - 1].owner : NO_ID))
        ARRAY_PUSH(&thread->ownerships, (struct ownership){span->serial, open.owner});
}

static void keep_span(struct span_instance *kept, const struct span_instance *span) {
    uint64_t self_live = kept->self.live_bytes, total_live = kept->total.live_bytes;
    *kept = *span;
    kept->self.live_bytes = self_live;
    kept->total.live_bytes = total_live;
    kept->label = span->label ? xstrdup(span->label) : NULL;
    memset(&kept->counters, 0, sizeof kept->counters);
    for (size_t i = 0; i < span->counters.count; i++)
        ARRAY_PUSH(&kept->counters, span->counters.items[i]);
}

static void on_span_end(void *context, const struct span_instance *span) {
    struct collector *collector = context;
    struct open_instance open = collector->open.items[span->slot];
    struct live_share share = task_live_bytes_on_span_end(&collector->of_tasks, span);
    collector->instances->time_ns += span->self.time_ns;
    if (!open.is_chosen)
        return;
    struct span_instance *kept = &collector->instances->chosen.items[open.owner].span;
    keep_span(kept, span);
    kept->self.live_bytes += share.self_bytes;
    if (share.total_bytes)
        *ARRAY_AT(&collector->live_in_tasks, open.owner) = share.total_bytes;
}

static void on_outliving(void *collector, uint32_t slot) {
    task_live_bytes_on_outliving(&((struct collector *)collector)->of_tasks, slot);
}

static void on_alloc(void *collector, const struct block *block, bool is_realloc) {
    (void)is_realloc;
    task_live_bytes_on_alloc(&((struct collector *)collector)->of_tasks, block);
}

static void on_block_end(void *context, const struct block *block, const struct block_end *end) {
    struct collector *collector = context;
    if (end->fate != BLOCK_LIVE || block->instance & SERIAL_IN_TASK)
        return;
    const struct thread_state *thread = ARRAY_AT(&collector->threads, block->thread);
    size_t after = 0; // the ownerships before it begin at or before the block's instance
    for (size_t end_index = thread->ownerships.count; after < end_index;) {
        size_t middle = after + (end_index - after) / 2;
        if (thread->ownerships.items[middle].serial <= block->instance)
            after = middle + 1;
        else
            end_index = middle;
    }
    uint32_t owner = after ? thread->ownerships.items[after - 1].owner : NO_ID;
    if (owner == NO_ID)
        return;
    struct span_instance *span = &collector->instances->chosen.items[owner].span;
    span->total.live_bytes += block->bytes;
    if (span->serial == block->instance)
        span->self.live_bytes += block->bytes;
}

static void sum_live_bytes(void *context) {
    const struct collector *collector = context;
    struct instances *instances = collector->instances;
    struct instance *chosen = instances->chosen.items;
    for (size_t i = instances->chosen.count; i-- > 0;)
        if (chosen[i].parent != NO_ID && chosen[i].span.kind != SPAN_CARRIED)
            chosen[chosen[i].parent].span.total.live_bytes += chosen[i].span.total.live_bytes;
    for (size_t i = 0; i < collector->live_in_tasks.count; i++)
        chosen[i].span.total.live_bytes += collector->live_in_tasks.items[i];
}

bool instances_collect(struct instances *instances, struct analysis *analysis,
                       const struct instance_choice *choice, struct error *error) {
    *instances = (struct instances){0};
    struct collector collector = {instances, choice, analysis->catalog, .is_in_focus = NULL};
    struct model model = {{.context = &collector,
                           .on_span_begin = on_span_begin,
                           .on_span_end = on_span_end,
                           .on_outliving = on_outliving,
                           .on_alloc = analysis->trace->has_tasks ? on_alloc : NULL,
                           .on_block_end = on_block_end},
                          .finish = sum_live_bytes};
    bool done = survey(&collector, analysis, error) && BUILD_MODELS(analysis, error, model);
    analysis_limit_warnings(analysis, true, false);
    for (size_t i = 0; i < collector.threads.count; i++)
        free(collector.threads.items[i].ownerships.items);
    free(collector.open.items);
    free(collector.live_in_tasks.items);
    task_live_bytes_release(&collector.of_tasks);
    free(collector.threads.items);
    free(collector.is_in_focus);
    id_map_release(&collector.open_at_from);
    id_map_release(&collector.found);
    return done;
}

void instances_release(struct instances *instances) {
    for (size_t i = 0; i < instances->chosen.count; i++) {
        free(instances->chosen.items[i].span.label);
        free(instances->chosen.items[i].span.counters.items);
    }
    free(instances->chosen.items);
}
