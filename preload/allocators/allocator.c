#include "preload/allocators/allocator.h"

#include <errno.h>

enum { BOOTSTRAP_ALIGNMENT = 16 };

__thread bool in_allocator;
_Alignas(BOOTSTRAP_ALIGNMENT) char bootstrap_memory[BOOTSTRAP_BYTES] LARGE;

static size_t bootstrap_used_bytes; // only the starting thread gets here
static struct allocator found;

// The modules that supply these are allocators, or wrappers of one.
static const char *const allocator_marks[] = {
    "malloc", "calloc",  "realloc",    "free",    "posix_memalign", "aligned_alloc", "memalign",
    "valloc", "pvalloc", "free_sized", "mallocx", "mi_malloc",      "tc_malloc"};
static struct address_range allocator_modules[sizeof allocator_marks / sizeof *allocator_marks];
static size_t allocator_module_count;

static void *bootstrap_allocate(size_t size) {
    if (size > BOOTSTRAP_BYTES - bootstrap_used_bytes - BOOTSTRAP_ALIGNMENT ||
        bootstrap_used_bytes > BOOTSTRAP_BYTES - 2 * BOOTSTRAP_ALIGNMENT)
        return NULL;
    void *block = bootstrap_memory + bootstrap_used_bytes;
    bootstrap_used_bytes += (size + BOOTSTRAP_ALIGNMENT) & -BOOTSTRAP_ALIGNMENT;
    free_filter_pin(block);
    return block;
}

// The old size is not kept. Copying too much is harmless: those bytes are not the caller's to read.
void bootstrap_copy(void *to, const void *block, size_t size) {
    size_t available = (size_t)(bootstrap_memory + BOOTSTRAP_BYTES - (const char *)block);
    memmove(to, block, size < available ? size : available);
}

static void *first_malloc(size_t size) {
    return library_start() ? real.malloc(size) : bootstrap_allocate(size);
}

static void *first_calloc(size_t count, size_t size) {
    size_t total = 0;
    if (library_start())
        return real.calloc(count, size);
    return __builtin_mul_overflow(count, size, &total) ? NULL : bootstrap_allocate(total);
}

static void *first_realloc(void *block, size_t size) {
    if (library_start())
        return real.realloc(block, size);
    return block ? NULL : bootstrap_allocate(size);
}

static void first_free(void *block) {
    if (library_start())
        real.free(block);
}

// Nothing that the start calls asks for aligned memory.
static int first_posix_memalign(void **block, size_t alignment, size_t size) {
    return library_start() ? real.posix_memalign(block, alignment, size) : ENOMEM;
}

static void *first_aligned_alloc(size_t alignment, size_t size) {
    return library_start() ? real.aligned_alloc(alignment, size) : NULL;
}

static void *first_memalign(size_t alignment, size_t size) {
    return library_start() ? real.memalign(alignment, size) : NULL;
}

static void *first_valloc(size_t size) {
    return library_start() ? real.valloc(size) : NULL;
}

static void *first_pvalloc(size_t size) {
    return library_start() ? real.pvalloc(size) : NULL;
}

struct allocator real = {
    first_malloc,        first_calloc,   first_realloc, first_free,    first_posix_memalign,
    first_aligned_alloc, first_memalign, first_valloc,  first_pvalloc, first_malloc,
    first_realloc,       first_free,     false,
};

bool is_allocator_code(uintptr_t address) {
    for (size_t i = 0; i < allocator_module_count; i++)
        if (range_holds(&allocator_modules[i], address))
            return true;
    return false;
}

bool is_allocators_request(uintptr_t caller) {
    if (is_nested_call(caller))
        return true;
    // An allocator's own library also maps memory between calls, as when it starts.
    struct loaded_module module;
    if ((library_is_started && !is_allocator_code(caller)) || !module_locate(caller, &module))
        return false;
    const char *name = strrchr(module.link_map->l_name, '/');
    bool has_mark = false;
    for (size_t i = 0; i < sizeof allocator_marks / sizeof *allocator_marks && !has_mark; i++)
        has_mark = range_holds(&module.range, (uintptr_t)next_symbol(allocator_marks[i], NULL));
    return has_mark && name && strstr(name, "malloc");
}

// An allocator may build malloc on another of its functions, whose hook must not record it again.
static void *guarded_malloc(size_t size) {
    bool was_in_allocator = in_allocator;
    in_allocator = true;
    void *block = real.malloc(size);
    in_allocator = was_in_allocator;
    return block;
}

static void *guarded_realloc(void *block, size_t size) {
    bool was_in_allocator = in_allocator;
    in_allocator = true;
    block = real.realloc(block, size);
    in_allocator = was_in_allocator;
    return block;
}

static void guarded_free(void *block) {
    bool was_in_allocator = in_allocator;
    in_allocator = true;
    real.free(block);
    in_allocator = was_in_allocator;
}

const char *allocator_find(void) {
    for (size_t i = 0; i < sizeof allocator_marks / sizeof *allocator_marks; i++) {
        void *mark = next_symbol(allocator_marks[i], NULL);
        if (mark && !is_in_libc(mark) && !is_allocator_code((uintptr_t)mark))
            allocator_modules[allocator_module_count++] = module_range_of(mark);
    }
#define FIND(name) .name = next_symbol(#name, NULL)
    found = (struct allocator){
        FIND(malloc),        FIND(calloc),   FIND(realloc), FIND(free),    FIND(posix_memalign),
        FIND(aligned_alloc), FIND(memalign), FIND(valloc),  FIND(pvalloc),
    };
    found.guarded_malloc = is_in_libc(found.malloc) ? found.malloc : guarded_malloc;
    found.guarded_realloc = is_in_libc(found.realloc) ? found.realloc : guarded_realloc;
    found.guarded_free = is_in_libc(found.free) ? found.free : guarded_free;
    struct loaded_module module;
    return module_locate((uintptr_t)found.malloc, &module) ? module.link_map->l_name : "";
}

void allocator_publish(void) {
    found.records_every_block = !sampler_is_on();
    if (sampler_is_on())
        free_filter_pin(NULL); // its free is no event, so it must not end a temporary block
    real = found;
}

static NOINLINE void *unusual_malloc(size_t size, uintptr_t caller) {
    enum hook_duty duty = allocation_begin(size, caller);
    void *block = real.malloc(size);
    if (unlikely(!block) && gives_way(duty, size))
        block = real.malloc(size);
    return allocation_end(duty, block, size, HOOK_FRAME);
}

NOINLINE void *traced_malloc(size_t size, uintptr_t caller) {
    if (is_unusual_call())
        return unusual_malloc(size, caller);
    return TRACE_USUAL_ALLOCATION(size, real.malloc(size));
}

static NOINLINE void unusual_free(void *block, uintptr_t caller) {
    if (is_bootstrap_block(block))
        return;
    if (range_holds(&process.loader_code, caller))
        modules_note_loader_free(block);
    TRACE_FREE(block, caller, real.free(block));
}

static NOINLINE void free_at_checkpoint(void *block, struct recorder *recorder) {
    recorder_give_back_slowly(recorder);
    real.guarded_free(block);
}

// Every call here is the last thing that it does, so it needs no frame.
NOINLINE void traced_free(void *block, uintptr_t caller) {
    if (!block)
        return;
    if (is_unusual_call() ||
        unlikely(is_bootstrap_block(block) || range_holds(&process.loader_code, caller)))
        return unusual_free(block, caller);
    struct recorder *recorder = write_free_quickly(block, caller);
    if (unlikely(!recorder))
        return unusual_free(block, caller);
    if (unlikely(recorder_is_at_checkpoint(recorder)))
        return free_at_checkpoint(block, recorder);
    this_thread.epoch = recorder->epoch;
    real.guarded_free(block);
}

NOINLINE void *malloc_in_other_mode(size_t size, uintptr_t caller) {
    enum hook_mode mode = hook_mode();
    if (likely(mode == HOOKS_DORMANT) || (mode != HOOKS_SAMPLE && attachment_answer(!in_allocator)))
        return real.malloc(size);
    return traced_malloc(size, caller);
}

NOINLINE void free_in_other_mode(void *block, uintptr_t caller) {
    if (!is_dormant())
        traced_free(block, caller);
    else if (!is_bootstrap_block(block))
        real.free(block);
}

void reallocation_begin(struct reallocation *reallocation, const void *block, size_t size,
                        uintptr_t caller, const uintptr_t *hook_frame) {
    reallocation->duty = DUTY_NESTED;
    reallocation->release.recorder = NULL;
    if (is_nested_call(caller) || is_dormant())
        return;
    reallocation->old_is_known = block && (!sampler_is_on() || sampler_forget(block));
    reallocation->duty = allocation_begin(size, caller);
    if (reallocation->old_is_known || reallocation->duty == DUTY_RECORD)
        release_begin(&reallocation->release, caller, hook_frame);
}

void reallocation_end(const struct reallocation *reallocation, const void *block, bool freed,
                      const void *moved_to, size_t size, const uintptr_t *hook_frame) {
    if (reallocation->duty == DUTY_NESTED)
        return;
    in_allocator = false;
    if (reallocation->duty != DUTY_RECORD)
        moved_to = NULL;
    if (sampler_is_on() && moved_to)
        sampler_remember(moved_to);
    if (sampler_is_on() && reallocation->old_is_known && !freed)
        sampler_remember(block);
    if (reallocation->release.recorder)
        release_end_realloc(&reallocation->release,
                            freed && reallocation->old_is_known ? block : NULL, moved_to, size,
                            hook_frame);
}
