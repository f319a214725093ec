#include "preload/allocators/unseen.h"

#include "collector/lifecycle.h"
#include "collector/system/aside.h"
#include "preload/allocators/allocator.h"

#include <limits.h>

enum { REMEMBERED_CALLERS = 64, MAX_PLUG_INS = 1 << 16, MAX_SEARCHED_DATA_BYTES = 256 << 10 };

static bool sees_malloc; // if not, the trace says so already

static void note(enum process_notice notice, const char *text, size_t length) {
    lifecycle_note(&(struct entry){ENTRY_NOTICE, ENTRY_NUMBERS(notice, 1),
                                   .texts = {{(void *)text, length}}, .text_count = 1});
}

static void note_module(enum process_notice notice, const struct link_map *module) {
    char path[PATH_MAX];
    note(notice, path, module_path(module, path, sizeof path));
}

// A stripped module has no names, but it still has its allocator's messages.
static bool has_allocators_text(const void *start, size_t size_bytes) {
    static const char *const texts[] = {"<jemalloc>: Error in munmap",
                                        "mimalloc: warning: ", "TCMALLOC_SKIP_SBRK"};
    if (!host_is_readable(&(struct checked_pages){0}, start, size_bytes))
        return false;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (memmem(start, size_bytes, texts[i], strlen(texts[i])))
            return true;
    return false;
}

static bool contains_allocator(const struct link_map *module) {
    struct segments segments = module_segments(module);
    // Older linkers put texts in the segment of the code, and newer ones apart from it.
    Elf64_Word flags = module_literals(module).size ? PF_R : PF_R | PF_X;
    for (const Elf64_Phdr *segment = segments.headers; segments.count--; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags == flags &&
            has_allocators_text((const void *)(module->l_addr + segment->p_vaddr),
                                segment->p_filesz))
            return true;
    return false;
}

static void check_caller(void *caller) {
    struct loaded_module module;
    if (!is_allocators_request((uintptr_t)caller) && module_locate((uintptr_t)caller, &module) &&
        contains_allocator(module.link_map))
        note_module(NOTICE_INNER_ALLOCATOR, module.link_map);
}

void unseen_check_bulk_request(uintptr_t caller) {
    static _Atomic uintptr_t checked[REMEMBERED_CALLERS];
    if (!process.recording || is_nested_call(caller) || !sees_malloc ||
        range_holds(&inner_allocator_code, caller))
        return;
    if (atomic_exchange(&checked[hash_pair(caller, 0) % REMEMBERED_CALLERS], caller) != caller)
        run_aside(check_caller, (void *)caller);
}

static bool ends_with(const char *name, const char *ending) {
    size_t length = strlen(name);
    return length >= strlen(ending) && strcmp(name + length - strlen(ending), ending) == 0;
}

static bool may_allocate_or_free(const char *name) {
    return strncmp(name, "mi_", strlen("mi_")) == 0 && !ends_with(name, "size") &&
           (strstr(name, "alloc") || strstr(name, "_free_") || ends_with(name, "dup") ||
            ends_with(name, "_destroy"));
}

void unseen_start(bool malloc_is_hooked) {
    sees_malloc = malloc_is_hooked;
    if (!next_symbol("mi_malloc", NULL))
        return;
    struct dynamic_table own;
    dynamic_table_read(own_module(), &own);
    for (const struct link_map *module = last_startup_module(); module; module = module->l_prev) {
        struct dynamic_table table;
        dynamic_table_read(module, &table);
        for (size_t i = 1, count = dynamic_symbol_count(&table); i < count; i++) {
            const char *name = dynamic_name(&table, &table.symbols[i]);
            if (table.symbols[i].st_shndx == SHN_UNDEF && may_allocate_or_free(name) &&
                !dynamic_find(&own, name, dynamic_hash(name), NULL) &&
                is_allocator_code((uintptr_t)next_symbol(name, NULL)))
                note(NOTICE_UNKNOWN_ENTRY_POINT, name, strlen(name));
        }
    }
}

struct libc_calls {
    uintptr_t malloc, calloc, realloc;
};

// Linkers put the addresses that a module calls just after its dynamic section. Another thread may
// be unloading the module, so the kernel copies them.
static bool calls_libc_directly(const struct link_map *module, struct libc_calls libc) {
    uintptr_t words[SMALLEST_PAGE_BYTES / sizeof(uintptr_t)];
    uintptr_t place = (uintptr_t)module->l_ld;
    struct address_range range = module_range_of(module->l_ld);
    for (uintptr_t end = place + MAX_SEARCHED_DATA_BYTES;
         place < end && range_holds(&range, place);) {
        size_t size_bytes = page_start(place) + SMALLEST_PAGE_BYTES - place;
        if (!host_copy(words, place, size_bytes))
            break;
        for (size_t i = 0; i < size_bytes / sizeof *words; i++)
            if (words[i] == libc.malloc || words[i] == libc.calloc || words[i] == libc.realloc)
                return true;
        place += size_bytes;
    }
    return false;
}

static void check_bindings(void *only) {
    struct libc_calls libc = {(uintptr_t)libc_symbol("malloc"), (uintptr_t)libc_symbol("calloc"),
                              (uintptr_t)libc_symbol("realloc")};
    struct link_map copy = {.l_next = only ? only : last_startup_module()->l_next};
    for (int i = 0; i < (only ? 1 : MAX_PLUG_INS) && copy.l_next; i++) {
        char path[PATH_MAX] = "";
        if (!host_copy(&copy, (uintptr_t)copy.l_next, sizeof copy))
            break;
        if (!calls_libc_directly(&copy, libc))
            continue;
        long length = host_text_length(&(struct checked_pages){0}, copy.l_name, sizeof path);
        if (length >= 0 && host_copy(path, (uintptr_t)copy.l_name, (size_t)length))
            note(NOTICE_DEEP_BINDING, path, (size_t)length);
    }
}

void unseen_check_binding(const struct link_map *plug_in) {
    lifecycle_notice_fork();
    if (process.recording && !process.was_loaded_late && last_startup_module()->l_next &&
        !is_startup_module(plug_in))
        run_aside(check_bindings, (void *)plug_in);
}
