#include "preload/allocators/inner.h"

#include "collector/lifecycle.h"
#include "preload/allocators/allocator.h"

#include <sys/mman.h>

struct address_range inner_allocator_code, patched_library_code;

// The outermost call's, while in_allocator is set.
static __thread const uintptr_t *outer_frame;

static bool names_an_allocator(const char *file, size_t file_bytes) {
    static const char *const marks[] = {"jemalloc_constructor", "mallocx", "mi_process_init",
                                        "tc_malloc"};
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)file;
    if (file_bytes < sizeof *header || header->e_shoff > file_bytes ||
        header->e_shnum > (file_bytes - header->e_shoff) / sizeof(Elf64_Shdr))
        return false;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(file + header->e_shoff);
    for (size_t i = 0; i < header->e_shnum; i++) {
        if (sections[i].sh_type != SHT_SYMTAB || sections[i].sh_link >= header->e_shnum)
            continue;
        const Elf64_Shdr *names = &sections[sections[i].sh_link];
        if (names->sh_offset > file_bytes || names->sh_size > file_bytes - names->sh_offset)
            continue;
        for (size_t j = 0; j < sizeof marks / sizeof *marks; j++)
            if (!program_calls(marks[j]) &&
                memmem(file + names->sh_offset, names->sh_size, marks[j], strlen(marks[j])))
                return true;
    }
    return false;
}

bool inner_allocator_may_exist(void) {
    // They all give memory back this way, and few other programs do.
    long file = program_calls("madvise")
                    ? KERNEL(openat, AT_FDCWD, "/proc/self/exe", O_RDONLY | O_CLOEXEC)
                    : -ENOENT;
    if (file < 0)
        return false;
    struct stat status = {0};
    KERNEL(fstat, file, &status);
    // No read can fault: a running executable cannot be truncated.
    long mapped = KERNEL(mmap, NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    kernel_close((int)file);
    if (kernel_failed(mapped))
        return false;
    bool may_exist = names_an_allocator((const char *)mapped, (size_t)status.st_size);
    KERNEL(munmap, mapped, status.st_size);
    return may_exist;
}

static uintptr_t call_original(const struct patched_function *function, const uintptr_t *all) {
    uintptr_t (*original)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t) =
        function->original;
    return original(all[0], all[1], all[2], all[3], all[4], all[5]);
}

static uintptr_t allocate(const struct patched_function *function, const uintptr_t *arguments,
                          size_t size, const uintptr_t *hook_frame) {
    bool is_into = function->use.role == ROLE_ALLOCATE_INTO;
    enum hook_duty duty = allocation_begin(size, hook_frame[1]);
    uintptr_t result = call_original(function, arguments);
    if (unlikely(is_into ? (int)result == ENOMEM : !result) && gives_way(duty, size))
        result = call_original(function, arguments);
    void *block = !is_into ? (void *)result : (int)result ? NULL : *(void **)arguments[0];
    allocation_end(duty, block, size, hook_frame);
    return result;
}

static uintptr_t copy_text(const struct patched_function *function, const uintptr_t *arguments,
                           const uintptr_t *hook_frame) {
    in_allocator = true;
    char *copy = (char *)call_original(function, arguments);
    in_allocator = false;
    size_t size = copy ? strlen(copy) + 1 : 0;
    if (copy)
        allocation_end(allocation_begin(size, hook_frame[1]), copy, size, hook_frame);
    return (uintptr_t)copy;
}

static uintptr_t reallocate(const struct patched_function *function, const uintptr_t *arguments,
                            void *block, size_t size, const uintptr_t *hook_frame) {
    enum patch_role role = function->use.role;
    struct reallocation reallocation;
    reallocation_begin(&reallocation, block, size, hook_frame[1], hook_frame);
    uintptr_t result = call_original(function, arguments);
    void *moved_to = role != ROLE_RESIZE ? (void *)result : result >= size ? block : NULL;
    bool freed = moved_to || role == ROLE_REALLOCATE_OR_FREE || (role == ROLE_REALLOCATE && !size);
    reallocation_end(&reallocation, block, freed, moved_to, size, hook_frame);
    return result;
}

static void free_block(const struct patched_function *function, const uintptr_t *arguments,
                       void *block, const uintptr_t *hook_frame) {
    if (range_holds(&process.loader_code, hook_frame[1]))
        modules_note_loader_free(block);
    free_begin(block, hook_frame[1], hook_frame);
    call_original(function, arguments);
    in_allocator = false;
}

static NOINLINE void note_unknown(const char *name) {
    static _Atomic uint64_t noted_in;
    if (atomic_exchange(&noted_in, process.key) != process.key)
        lifecycle_note(&(struct entry){ENTRY_NOTICE, ENTRY_NUMBERS(NOTICE_UNKNOWN_ENTRY_POINT, 1),
                                       .texts = {{(void *)name, strlen(name)}}, .text_count = 1});
}

void inner_allocator_call(const struct patched_function *function, const uintptr_t *arguments,
                          uintptr_t *result, const uintptr_t *hook_frame) {
    // An exception has left the outer call, and its own allocation was in the executable too.
    if (unlikely(in_allocator) && outer_frame && hook_frame >= outer_frame)
        in_allocator = false;
    struct patch_use use = function->use;
    if (is_nested_call(hook_frame[1]) || unlikely(!library_is_started) || is_dormant()) {
        uintptr_t returned = call_original(function, arguments);
        *result = use.role == ROLE_FREE ? *result : returned;
        return;
    }
    outer_frame = hook_frame;
    void *block = use.block_argument ? (void *)arguments[use.block_argument - 1] : NULL;
    size_t size = use.size_argument ? arguments[use.size_argument - 1] : 0;
    // The real call fails too, and leaves the block alone.
    if (use.count_argument &&
        __builtin_mul_overflow(size, arguments[use.count_argument - 1], &size))
        size = SIZE_MAX;
    switch (use.role) {
    case ROLE_ALLOCATE:
    case ROLE_ALLOCATE_INTO:
        *result = allocate(function, arguments, size, hook_frame);
        break;
    case ROLE_COPY_TEXT:
        *result = copy_text(function, arguments, hook_frame);
        break;
    case ROLE_FREE:
        free_block(function, arguments, block, hook_frame);
        break;
    case ROLE_ASK_SIZE:
        scan_facts.program_asks_sizes = true;
        *result = call_original(function, arguments);
        break;
    case ROLE_SET_UP:
        in_allocator = true;
        *result = call_original(function, arguments);
        in_allocator = false;
        break;
    case ROLE_UNKNOWN:
        note_unknown(function->name);
        *result = call_original(function, arguments);
        break;
    default:
        *result = reallocate(function, arguments, block, size, hook_frame);
    }
    outer_frame = NULL;
}
