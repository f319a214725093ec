#include "preload/allocator.h"

#include "preload/start.h"

#include <gnu/libc-version.h>
#include <link.h>

enum { BOOTSTRAP_ALIGNMENT = 16 };

struct address_range allocator_code;
__thread bool in_allocator;
_Alignas(BOOTSTRAP_ALIGNMENT) char bootstrap_memory[BOOTSTRAP_BYTES];

static size_t bootstrap_used_bytes; // only the starting thread gets here
static struct allocator found;

static void *bootstrap_allocate(size_t size) {
    if (size > BOOTSTRAP_BYTES - bootstrap_used_bytes - BOOTSTRAP_ALIGNMENT ||
        bootstrap_used_bytes > BOOTSTRAP_BYTES - 2 * BOOTSTRAP_ALIGNMENT)
        return NULL;
    void *block = bootstrap_memory + bootstrap_used_bytes;
    bootstrap_used_bytes += (size + BOOTSTRAP_ALIGNMENT) & -BOOTSTRAP_ALIGNMENT;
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
    first_aligned_alloc, first_memalign, first_valloc,  first_pvalloc,
};

void *next_symbol(const char *name) {
    return dlsym(RTLD_NEXT, name);
}

bool hook_is_in_effect(const char *name) {
    void *first = dlsym(RTLD_DEFAULT, name);
    if (range_holds(&process.own_code, (uintptr_t)first))
        return true;
    // An executable that takes the function's address has a stub for it, but no definition.
    Dl_info info;
    const Elf64_Sym *symbol = NULL;
    return !dladdr1(first, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
           symbol->st_shndx == SHN_UNDEF;
}

const char *allocator_find(void) {
    found = (struct allocator){
        next_symbol("malloc"),   next_symbol("calloc"),         next_symbol("realloc"),
        next_symbol("free"),     next_symbol("posix_memalign"), next_symbol("aligned_alloc"),
        next_symbol("memalign"), next_symbol("valloc"),         next_symbol("pvalloc"),
    };
    struct address_range code = module_range_of(found.malloc);
    if (!range_holds(&code, (uintptr_t)gnu_get_libc_version()))
        allocator_code = code;
    struct dl_find_object module;
    return _dl_find_object(found.malloc, &module) == 0 ? module.dlfo_link_map->l_name : "";
}

void allocator_publish(void) {
    real = found;
}

NOINLINE void *traced_malloc(size_t size, uintptr_t caller) {
    enum hook_duty duty = allocation_begin_unskipped(size, caller);
    return allocation_end(duty, real.malloc(size), size, HOOK_FRAME);
}

NOINLINE void traced_free(void *block, uintptr_t caller) {
    if (unlikely(is_bootstrap_block(block)))
        return;
    if (unlikely(range_holds(&process.loader_code, caller)))
        modules_note_loader_free(block);
    TRACE_FREE(block, caller, real.free(block));
}

struct reallocation reallocation_begin(const void *block, size_t size, uintptr_t caller,
                                       const uintptr_t *hook_frame) {
    struct reallocation reallocation = {.duty = DUTY_NESTED};
    if (is_nested_call(caller))
        return reallocation;
    reallocation.old_is_known = !sampler_is_on() || sampler_forget(block);
    reallocation.duty = allocation_begin(size, caller);
    if (reallocation.old_is_known || reallocation.duty == DUTY_RECORD)
        reallocation.release = release_begin(caller, hook_frame);
    return reallocation;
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
