// Built with -mgeneral-regs-only. The quick paths call nothing that is not inline; the others run
// through run_keeping_vectors.
#include "collector/patched_calls.h"

#include "collector/file/restatement.h"
#include "collector/span_events.h"
#include "collector/stack/return_thunks.h"
#include "collector/system/aside.h"
#include "collector/system/vector_registers.h"

struct range_list trampoline_areas LARGE;

void report_patching(enum patch_report kind, uint64_t count, const char *subject,
                     const char *detail) {
    state_fact(&(struct entry){ENTRY_PATCHING, ENTRY_NUMBERS(kind, count),
                               .texts = {{(void *)subject, strnlen(subject, MAX_NAME_BYTES)},
                                         {(void *)detail, strnlen(detail, MAX_NAME_BYTES)}},
                               .text_count = 2});
}

#ifdef __x86_64__

// An interpreter may go from one tail call to the next for ever. Past this, they are not nested.
enum { MAX_TAIL_CALLS = 64, REMEMBERED_REPORTS = 1024 };

struct beginning {
    struct patched_call *call;
    uintptr_t thunk;
};

// As recorder_take, but NULL wherever that would be slow.
ALWAYS_INLINE struct recorder *take_quickly(void) {
    uint64_t epoch = this_thread.epoch;
    this_thread.epoch = EPOCH_IN_HOOK;
    signal_fence();
    if (likely(epoch == atomic_load_explicit(&gate.epoch, memory_order_relaxed)) ||
        is_current_in_ring(epoch))
        return this_thread.recorder;
    this_thread.epoch = epoch;
    return NULL;
}

static void give_back_aside(void *recorder) {
    recorder_give_back_slowly(recorder);
}

static NOINLINE uintptr_t give_back_slowly(struct recorder *recorder, uintptr_t result) {
    run_keeping_vectors(give_back_aside, recorder);
    return result;
}

// Passes `result` through, so that it can be a tail call.
ALWAYS_INLINE uintptr_t give_back(struct recorder *recorder, uintptr_t result) {
    if (unlikely(recorder_is_at_checkpoint(recorder)))
        return give_back_slowly(recorder, result);
    this_thread.epoch = recorder->epoch;
    return result;
}

static void report_missed(const struct patched_function *function, const char *reason) {
    static _Atomic uint64_t reported[REMEMBERED_REPORTS];
    uint64_t key = hash_pair(function->number, (uintptr_t)reason);
    if (atomic_exchange(&reported[key % REMEMBERED_REPORTS], key) != key)
        report_patching(REPORT_CALLS_MISSED, 0, function->name, reason);
}

// A runtime that generates code, or brings some without unwind data, finds its own frames by their
// return addresses.
static bool may_replace(const struct patched_function *function, uintptr_t return_address) {
    struct loaded_module module;
    struct cfi_row row;
    return module_locate(return_address - 1, &module) &&
           (!function->use.has_unwind_data ||
            cfi_find_row(module.eh_frame_header, return_address - 1, &row));
}

// The call site's thunk, or 0.
static uintptr_t claim_thunk(const struct patched_function *function, uintptr_t return_address) {
    for (_Atomic uintptr_t *entry; (entry = thunk_entry(return_address));) {
        uintptr_t known = *entry;
        if (known == return_address)
            return thunk_of(entry);
        if (known == (return_address | THUNK_REFUSED)) {
            report_missed(function, "their caller is generated code, or has no unwind data");
            return 0;
        }
        if (!known)
            atomic_compare_exchange_strong(
                entry, &known,
                return_address | (may_replace(function, return_address) ? 0 : THUNK_REFUSED));
    }
    report_missed(function, "there were more call sites than the recorder has room for");
    return 0;
}

static void write_label_from(struct recorder *recorder, uintptr_t text) {
    char label[MAX_NAME_BYTES + 2] = "";
    for (size_t done = 0; done <= MAX_NAME_BYTES && strlen(label) == done;) {
        size_t size_bytes = page_start(text + done) + SMALLEST_PAGE_BYTES - (text + done);
        size_bytes = size_bytes < sizeof label - 1 - done ? size_bytes : sizeof label - 1 - done;
        if (!host_copy(label + done, text + done, size_bytes))
            return;
        done += size_bytes;
    }
    write_text(recorder, RECORD_LABEL, label);
}

static void write_begin(struct recorder *recorder, const struct patched_call *call) {
    const struct patched_function *function = call->function;
    write_span_begin(recorder, name_of_patched(&recorder->names, &recorder->stream,
                                               function->number, function->name));
    if (function->use.label_argument)
        write_label_from(recorder, call->arguments[function->use.label_argument - 1]);
}

static void begin_slowly(void *context) {
    struct beginning *beginning = context;
    const struct patched_call *call = beginning->call;
    const uintptr_t *slot = &call->return_address;
    bool is_tail_call = is_in_thunk(*slot);
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    if (!is_tail_call)
        beginning->thunk = claim_thunk(call->function, *slot);
    if (recorder->borrowed) {
        // It knows no open function, so each return ends one span.
        if (is_tail_call)
            write_span_end(recorder);
        if (is_tail_call || beginning->thunk)
            write_begin(recorder, call);
    } else if (is_tail_call || beginning->thunk) {
        struct open_functions *open = &recorder->functions;
        end_left_functions(recorder, slot - is_tail_call);
        if (open->count >= MAX_TAIL_CALLS &&
            open_function_at(open, open->count - MAX_TAIL_CALLS)->return_slot == slot)
            end_functions_down_to(recorder, open->count - 1);
        if (reserve_open_function(open)) {
            open_patched_function(open, slot,
                                  is_tail_call ? *slot : beginning->thunk + THUNK_RETURN_OFFSET,
                                  window_at(&recorder->capture.own_stack, slot).is_own_stack);
            write_begin(recorder, call);
        }
    }
    recorder_give_back(recorder);
}

// False if it has done nothing.
ALWAYS_INLINE bool begin_quickly(struct recorder *recorder, const struct patched_function *function,
                                 const uintptr_t *slot, uintptr_t *thunk) {
    struct open_functions *open = &recorder->functions;
    const struct own_stack *own = &recorder->capture.own_stack;
    uintptr_t place = (uintptr_t)slot;
    bool is_on_own_stack = place < own->top && place >= own->floor;
    const struct patched_name *name = known_patched_name(&recorder->names, function->number);
    if (unlikely(!name || (is_on_own_stack && place < own->checked_from) ||
                 (open->count + 1) * sizeof(struct open_function) > open->entries.size_bytes))
        return false;
    bool is_tail_call = is_in_thunk(*slot);
    if (open->count) {
        const struct open_function *top = open_function_at(open, open->count - 1);
        if (unlikely(!top->is_patched || has_left(top, slot - is_tail_call, is_on_own_stack)) ||
            (is_tail_call && open->count >= MAX_TAIL_CALLS &&
             top[1 - MAX_TAIL_CALLS].return_slot == slot))
            return false;
    }
    if (!is_tail_call) {
        const _Atomic uintptr_t *entry = thunk_entry(*slot);
        if (unlikely(!entry || atomic_load_explicit(entry, memory_order_relaxed) != *slot))
            return false;
        *thunk = thunk_of(entry);
    }
    open_patched_function(open, slot, is_tail_call ? *slot : *thunk + THUNK_RETURN_OFFSET,
                          is_on_own_stack);
    put_span_begin(recorder, name->id, name->hash, __builtin_ia32_rdtsc());
    return true;
}

// glibc keeps the stack pointer in a jmp_buf's seventh word, turned and mixed with a secret.
static const uintptr_t *long_jump_target(uintptr_t buffer) {
    enum { STACK_POINTER_WORD = 6, TURN_BITS = 17 };
    uintptr_t word = 0;
    if (!host_copy(&word, buffer + STACK_POINTER_WORD * sizeof word, sizeof word))
        return NULL;
    word = word >> TURN_BITS | word << (64 - TURN_BITS);
    __asm__("xor %%fs:0x30, %0" : "+r"(word));
    return (const uintptr_t *)word;
}

// libunwind resumes a frame by overwriting its return address where it found it, which must not be
// in the thunks' table. So from its throw to the catch, the stack has the true addresses.
static void set_thunks(const struct open_functions *open, bool are_in_place) {
    for (size_t i = open->count; i-- > 0;) {
        const struct open_function *entry = open_function_at(open, i);
        if (!entry->is_patched || (i && entry[-1].return_slot == entry->return_slot))
            continue;
        uintptr_t caller = behind_thunk(entry->call_site), found = 0;
        if (!host_copy(&found, (uintptr_t)entry->return_slot, sizeof found) ||
            found != (are_in_place ? caller : entry->call_site))
            return;
        *(uintptr_t *)entry->return_slot = are_in_place ? entry->call_site : caller;
    }
}

// Spans end when the functions are left, and not with the thread's next event.
static void watch(void *context) {
    struct patched_call *call = context;
    const uintptr_t *place = &call->return_address;
    enum patch_role role = call->function->use.role;
    if (role == ROLE_LONG_JUMP) {
        place = long_jump_target(call->arguments[0]);
        place -= place != NULL; // the slot of the calls that its frame makes
    }
    struct recorder *recorder = place ? recorder_take() : NULL;
    if (!recorder)
        return;
    static __thread bool has_removed_thunks;
    bool is_throw = role == ROLE_LIBUNWIND_THROW;
    if (!recorder->borrowed)
        end_left_functions(recorder, place - (is_throw && is_in_thunk(call->return_address)));
    if (!recorder->borrowed && (is_throw || (role == ROLE_CATCH && has_removed_thunks))) {
        has_removed_thunks = is_throw;
        set_thunks(&recorder->functions, !is_throw);
    }
    recorder_give_back(recorder);
}

static void end_attachment(void *unused) {
    (void)unused;
    if (this_thread.epoch != EPOCH_IN_HOOK)
        process.end_attachment();
}

// The paths that are not quick stand apart, so that the quick ones need no frame.
static NOINLINE uintptr_t begin_unusually(struct patched_call *call) {
    const struct patched_function *function = call->function;
    struct beginning beginning = {call, 0};
    if (process.end_attachment && !process.recording && !is_aside)
        run_keeping_vectors(end_attachment, NULL);
    if (process.recording && !is_aside && !this_thread.in_tracer) {
        if (function->use.role == ROLE_SPAN)
            run_keeping_vectors(begin_slowly, &beginning);
        else if (this_thread.recorder && this_thread.recorder->functions.count &&
                 (function->use.role != ROLE_READS_CALLER || is_in_thunk(call->return_address)))
            run_keeping_vectors(watch, call);
    }
    if (function->use.role == ROLE_READS_CALLER)
        call->return_address = behind_thunk(call->return_address);
    call->original = function->original;
    return beginning.thunk;
}

uintptr_t patched_call_begin(struct patched_call *call) {
    const struct patched_function *function = call->function;
    struct recorder *recorder = likely(function->is_plain && !is_aside) ? take_quickly() : NULL;
    uintptr_t thunk = 0;
    if (unlikely(!recorder))
        return begin_unusually(call);
    if (unlikely(!begin_quickly(recorder, function, &call->return_address, &thunk))) {
        this_thread.epoch = recorder->epoch;
        return begin_unusually(call);
    }
    call->original = function->original;
    return give_back(recorder, thunk);
}

static void end_slowly(void *return_slot) {
    static _Atomic uint64_t reported_in;
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    const struct open_functions *open = &recorder->functions;
    size_t count = open->count;
    while (count && open_function_at(open, count - 1)->return_slot != return_slot)
        count--;
    bool is_open = count;
    while (count && open_function_at(open, count - 1)->return_slot == return_slot)
        count--;
    if (recorder->borrowed)
        write_span_end(recorder);
    else if (is_open)
        end_functions_down_to(recorder, count);
    else if (!process.attachment && atomic_exchange(&reported_in, process.key) != process.key)
        report_patching(REPORT_CUT_SHORT, 0, "", "");
    recorder_give_back(recorder);
}

ALWAYS_INLINE bool is_innermost(const struct open_functions *open, size_t count,
                                const uintptr_t *return_slot) {
    return count && open_function_at(open, count - 1)->return_slot == return_slot;
}

// A chain of tail calls returns at once, one span for each round.
void patched_call_end(const uintptr_t *return_slot) {
    bool is_plain = process.clock.kind == TRACE_CLOCK_CYCLES && !process.settings.metrics;
    for (struct recorder *recorder; likely(is_plain && (recorder = take_quickly()));) {
        struct open_functions *open = &recorder->functions;
        if (unlikely(!is_innermost(open, open->count, return_slot))) {
            this_thread.epoch = recorder->epoch;
            break;
        }
        bool is_last = !is_innermost(open, --open->count, return_slot);
        put_span_end(recorder, __builtin_ia32_rdtsc());
        if (likely(is_last))
            return (void)give_back(recorder, 0);
        give_back(recorder, 0);
    }
    if (process.recording)
        run_keeping_vectors(end_slowly, (void *)return_slot);
}

#endif
