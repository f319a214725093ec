#include "collector/function_spans.h"

#include "collector/file/trace_file.h"
#include "collector/span_events.h"

static struct open_function *entries_of(const struct recorder *recorder) {
    return recorder->functions.entries.start;
}

static bool is_within_depth(size_t index) {
    return !process.settings.function_depth || index < process.settings.function_depth;
}

void end_functions_down_to(struct recorder *recorder, size_t count) {
    while (recorder->functions.count > count) {
        size_t index = --recorder->functions.count;
        if (!entries_of(recorder)[index].is_patched && !is_within_depth(index))
            continue;
        // A hook's usual reserve does not cover a long jump.
        if (writer_room(&recorder->stream.writer) == 0)
            stream_flush(&recorder->stream);
        if (!recorder->stream.is_stuck)
            write_span_end(recorder);
    }
}

static bool has_vanished(struct recorder *recorder, const struct open_function *entry,
                         const uintptr_t *hook_frame, bool may_be_tail_call) {
    if (entry->is_patched)
        return has_left(entry, hook_frame,
                        window_at(&recorder->capture.own_stack, hook_frame).is_own_stack);
    if (!entry->return_slot)
        return entry->hook_frame < hook_frame && !may_be_tail_call;
    struct return_slot slot =
        capture_return_slot(&recorder->capture, &recorder->stream, hook_frame, entry->return_slot);
    return slot.place && (slot.place != entry->return_slot || slot.address != entry->call_site);
}

static void end_vanished(struct recorder *recorder, const uintptr_t *hook_frame,
                         bool may_be_tail_call) {
    size_t count = recorder->functions.count;
    while (count &&
           has_vanished(recorder, &entries_of(recorder)[count - 1], hook_frame, may_be_tail_call))
        count--;
    end_functions_down_to(recorder, count);
}

void end_vanished_functions(struct recorder *recorder, const uintptr_t *hook_frame) {
    end_vanished(recorder, hook_frame, false);
}

void end_left_functions(struct recorder *recorder, const uintptr_t *place) {
    bool is_on_own_stack = window_at(&recorder->capture.own_stack, place).is_own_stack;
    size_t count = recorder->functions.count;
    while (count && entries_of(recorder)[count - 1].is_patched &&
           has_left(&entries_of(recorder)[count - 1], place, is_on_own_stack))
        count--;
    end_functions_down_to(recorder, count);
}

void end_patched_functions(struct recorder *recorder) {
    size_t count = recorder->functions.count;
    while (count && entries_of(recorder)[count - 1].is_patched)
        count--;
    end_functions_down_to(recorder, count);
}

bool reserve_open_function(struct open_functions *open) {
    if (pages_reserve(&open->entries, (open->count + 1) * sizeof(struct open_function)))
        return true;
    trace_file_stop(LOSS_OUT_OF_MEMORY, 0);
    return false;
}

// A call that was jumped out of and is now made again looks as if it had never left.
static void end_earlier_call(struct recorder *recorder, const struct open_function *entered) {
    const struct open_function *entries = entries_of(recorder);
    for (size_t i = recorder->functions.count;
         i-- > 0 && !entries[i].is_patched && entries[i].hook_frame == entered->hook_frame;)
        if (entries[i].enter_site == entered->enter_site)
            end_functions_down_to(recorder, i);
}

static void enter(struct recorder *recorder, uintptr_t function, uintptr_t call_site,
                  const uintptr_t *hook_frame) {
    struct stream *stream = &recorder->stream;
    struct return_slot slot =
        capture_return_slot(&recorder->capture, stream, hook_frame, hook_frame + 2);
    struct open_function entered = {slot.address == call_site ? slot.place : NULL, call_site,
                                    .function = function, .enter_site = hook_frame[1],
                                    .hook_frame = hook_frame};
    end_vanished(recorder, hook_frame, false);
    end_earlier_call(recorder, &entered);
    size_t index = recorder->functions.count;
    if (!reserve_open_function(&recorder->functions))
        return;
    entries_of(recorder)[recorder->functions.count++] = entered;
    if (!is_within_depth(index))
        return;
    uint32_t frame = frame_find(&recorder->capture.frames, stream, function)->id;
    write_span_begin(recorder, name_of_function(&recorder->names, stream, function, frame));
}

// A borrowed recorder does not know which functions the thread is in.
void record_function_enter(uintptr_t function, uintptr_t call_site, const uintptr_t *hook_frame) {
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    if (!recorder->borrowed)
        enter(recorder, function, call_site, hook_frame);
    recorder_give_back(recorder);
}

void record_function_exit(uintptr_t function, const uintptr_t *hook_frame) {
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    end_vanished(recorder, hook_frame, true);
    size_t count = recorder->functions.count;
    while (count && (entries_of(recorder)[count - 1].is_patched ||
                     entries_of(recorder)[count - 1].function != function))
        count--;
    if (count)
        end_functions_down_to(recorder, count - 1);
    recorder_give_back(recorder);
}
