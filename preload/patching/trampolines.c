#include "preload/patching/trampolines.h"

#include "collector/patched_calls.h"
#include "collector/stack/loaded_module.h"
#include "collector/stack/return_thunks.h"
#include "collector/state/process_state.h"
#include "collector/system/host_memory.h"
#include "collector/system/kernel.h"
#include "collector/system/pages.h"
#include "preload/patching/entries.h"

#include <string.h>
#include <sys/mman.h>

#ifdef __x86_64__

#define CODE_IS_LOCKED "the system does not let its code be changed"

enum { JUMP_OPCODE = 0xe9, SEARCH_STEP_BYTES = 32 << 20, SEARCH_STEPS = 60 };

struct __attribute__((packed)) by_pointer {
    uint8_t opcode[2];
    int32_t distance;
};

struct __attribute__((aligned(64))) trampoline {
    struct by_pointer push, jump;
    uint8_t original[MAX_MOVED_BYTES];
    const struct patched_function *pushed;
    void (*entry)(void);
    struct patched_function function;
    uint8_t *code;
    uint8_t replaced[JUMP_BYTES];
};

// It has a page to itself, which stays writable. The trampolines follow, and then their names.
struct area {
    struct area *older;
    size_t size_bytes;
    const struct link_map *module;
    size_t count;
    uint64_t identity; // of what it was built from
};

static struct area *newest_area;
static uint32_t function_count;

static bool is_loaded(const struct link_map *module) {
    const struct link_map *other = _r_debug.r_map;
    while (other && other != module)
        other = other->l_next;
    return other;
}

// `fresh` has just been loaded, perhaps with the link_map of one that has gone.
static void drop_areas_of_unloaded(const struct link_map *fresh) {
    for (struct area **link = &newest_area, *area; (area = *link);) {
        if (area->module != fresh && is_loaded(area->module)) {
            link = &area->older;
            continue;
        }
        *link = area->older;
        range_list_remove(&trampoline_areas,
                          (struct address_range){(uintptr_t)area, area->size_bytes});
        KERNEL(munmap, area, area->size_bytes);
    }
}

static struct address_range extent_of(const struct link_map *module, struct segments segments) {
    struct address_range extent = {0};
    for (const Elf64_Phdr *segment = segments.headers; segments.count--; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (!extent.size)
            extent.start = page_start(module->l_addr + segment->p_vaddr);
        extent.size = module->l_addr + segment->p_vaddr + segment->p_memsz - extent.start;
    }
    return extent;
}

// Within the reach of 32-bit distances. Below the module first, since the heap grows above an
// executable.
static struct area *map_near(struct address_range module, size_t size_bytes) {
    uintptr_t end = module.start + module.size;
    for (uintptr_t i = 0; i < 2 * SEARCH_STEPS; i++) {
        uintptr_t below = size_bytes + i * SEARCH_STEP_BYTES;
        if (i < SEARCH_STEPS && below >= module.start)
            continue;
        uintptr_t wanted = i < SEARCH_STEPS ? module.start - below
                                            : end + (2 * SEARCH_STEPS - i) * SEARCH_STEP_BYTES;
        long result = KERNEL(mmap, page_start(wanted), size_bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1);
        if (kernel_failed(result))
            continue;
        uintptr_t start = (uintptr_t)result;
        if (start < module.start ? end - start <= INT32_MAX
                                 : start + size_bytes - module.start <= INT32_MAX)
            return (struct area *)start;
        KERNEL(munmap, start, size_bytes);
    }
    return NULL;
}

static void put_distance(void *place, const void *next, uintptr_t target) {
    int32_t distance = (int32_t)(target - (uintptr_t)next);
    memcpy(place, &distance, sizeof distance);
}

static void build(struct trampoline *trampoline, const struct planned_patch *patch,
                  uintptr_t load_bias, const char *name) {
    struct patch_use use = patch->use;
    bool is_plain = use.role == ROLE_SPAN && !use.label_argument && !process.settings.metrics &&
                    process.clock.kind == TRACE_CLOCK_CYCLES;
    *trampoline = (struct trampoline){
        .push = {{0xff, 0x35}, 0},
        .jump = {{0xff, 0x25}, 0},
        .pushed = &trampoline->function,
        .entry = use.role < ROLE_BACKTRACE ? patched_call_entry : wrapped_call_entry,
        .function = {trampoline->original, name, function_count++, use, is_plain},
    };
    trampoline->code = (uint8_t *)(load_bias + patch->address);
    memcpy(trampoline->replaced, patch->replaced, JUMP_BYTES);
    put_distance((char *)&trampoline->jump - sizeof(int32_t), &trampoline->jump,
                 (uintptr_t)&trampoline->pushed);
    put_distance(trampoline->original - sizeof(int32_t), trampoline->original,
                 (uintptr_t)&trampoline->entry);
    memcpy(trampoline->original, patch->moved, sizeof patch->moved);
    for (const struct patch_fixup *fixup = patch->fixups;
         fixup < patch->fixups + patch->fixup_count; fixup++)
        put_distance(trampoline->original + fixup->place, trampoline->original + fixup->next,
                     load_bias + fixup->target);
}

static long protect_code(const struct link_map *module, struct segments segments, int added) {
    long result = 0;
    for (const Elf64_Phdr *segment = segments.headers; segments.count--; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        uintptr_t start = module->l_addr + segment->p_vaddr;
        int protection = PROT_READ | PROT_EXEC | (segment->p_flags & PF_W ? PROT_WRITE : added);
        long error = KERNEL_SURELY(mprotect, page_start(start),
                                   start + segment->p_memsz - page_start(start), protection);
        result = result ? result : error;
    }
    return result;
}

static struct code_write jump_to(const struct trampoline *trampoline) {
    struct code_write jump = {(uintptr_t)trampoline->code, {JUMP_OPCODE}};
    put_distance(jump.bytes + 1, trampoline->code + JUMP_BYTES, (uintptr_t)trampoline);
    return jump;
}

static void redirect(const struct trampoline *trampoline, const struct planned_patch *patch,
                     struct code_writes *writes) {
    struct code_write jump = jump_to(trampoline);
    if (memcmp(trampoline->code, jump.bytes, JUMP_BYTES) == 0)
        return; // from an earlier attachment
    if (memcmp(trampoline->code, patch->replaced, patch->replaced_bytes) != 0) {
        static const char cause[] = "its code differs from its file's, as under a breakpoint";
        report_patching(patch->use.role < ROLE_ALLOCATE ? REPORT_REFUSED : REPORT_ALLOCATOR, 0,
                        trampoline->function.name, cause);
    } else if (!writes) {
        memcpy(trampoline->code, jump.bytes, JUMP_BYTES);
    } else if (pages_reserve(&writes->room, (writes->count + 1) * sizeof jump)) {
        ((struct code_write *)writes->room.start)[writes->count++] = jump;
    } else {
        writes->failure = (struct failure){"its code cannot be patched", ENOMEM};
    }
}

static long start_thunks_for(const struct planned_patch *patches, size_t count) {
    static bool are_started;
    static long result;
    for (size_t i = 0; i < count && !are_started; i++) {
        are_started = patches[i].use.role == ROLE_SPAN;
        result = are_started ? return_thunks_start(patched_call_return) : 0;
    }
    return result;
}

static struct trampoline *trampolines_of(const struct area *area) {
    return (struct trampoline *)((char *)area + SMALLEST_PAGE_BYTES);
}

static uint64_t identity_of(const struct link_map *module, const struct planned_patch *patches,
                            size_t count) {
    uint64_t identity =
        hash_pair(module->l_addr, (uint64_t)process.settings.metrics << 1 | process.clock.kind);
    for (const struct planned_patch *patch = patches; patch < patches + count; patch++) {
        uint32_t check = check_more(CHECK_SEED, &patch->use, sizeof patch->use);
        identity = hash_pair(identity + patch->address,
                             check_more(check, patch->replaced, patch->replaced_bytes));
    }
    return identity;
}

static struct failure build_area(const struct link_map *module, struct segments segments,
                                 const struct planned_patch *patches, size_t count,
                                 const char *texts, struct area **built) {
    size_t size_bytes = SMALLEST_PAGE_BYTES + count * sizeof(struct trampoline);
    for (size_t i = 0; i < count; i++)
        size_bytes += strlen(texts + patches[i].name) + 1;
    struct area *area = map_near(extent_of(module, segments), size_bytes);
    if (!area)
        return (struct failure){"there is no free memory near it", 0};
    *area = (struct area){newest_area, size_bytes, module, 0, 0};
    newest_area = area;
    range_list_add(&trampoline_areas, (struct address_range){(uintptr_t)area, size_bytes});
    pages_note_touched(size_bytes);
    struct trampoline *trampolines = trampolines_of(area);
    char *name = (char *)(trampolines + count);
    for (size_t i = 0; i < count; i++) {
        size_t name_bytes = strlen(texts + patches[i].name) + 1;
        build(&trampolines[i], &patches[i], module->l_addr,
              memcpy(name, texts + patches[i].name, name_bytes));
        name += name_bytes;
    }
    long error = start_thunks_for(patches, count);
    if (!error)
        error =
            KERNEL(mprotect, trampolines, size_bytes - SMALLEST_PAGE_BYTES, PROT_READ | PROT_EXEC);
    if (error)
        return (struct failure){CODE_IS_LOCKED, (int)-error};
    area->count = count;
    area->identity = identity_of(module, patches, count);
    *built = area;
    return (struct failure){0};
}

static struct failure patch_with(const struct area *area, struct segments segments,
                                 const struct planned_patch *patches, struct code_writes *writes) {
    long error = writes ? 0 : protect_code(area->module, segments, PROT_WRITE);
    for (size_t i = 0; i < area->count && !error; i++)
        redirect(&trampolines_of(area)[i], &patches[i], writes);
    if (!writes)
        protect_code(area->module, segments, 0);
    return (struct failure){error ? CODE_IS_LOCKED : NULL, (int)-error};
}

struct failure patch_module(const struct link_map *module, const struct planned_patch *patches,
                            size_t count, const char *texts, struct code_writes *writes) {
    drop_areas_of_unloaded(writes ? NULL : module);
    uint64_t identity = identity_of(module, patches, count);
    struct area *area = newest_area;
    while (area && (area->module != module || area->identity != identity))
        area = area->older;
    struct failure failure = {0};
    struct segments segments = module_segments(module);
    if (!segments.count)
        failure.cause = "its program headers cannot be read";
    else if (!area)
        failure = build_area(module, segments, patches, count, texts, &area);
    if (area && !failure.cause)
        failure = patch_with(area, segments, patches, writes);
    if (writes && failure.cause)
        writes->failure = failure;
    return failure;
}

// One store, within the 16 bytes that a core fetches at once: it sees the jump or the old code. A
// jump that lies across two such lines stays, and its calls pass through.
static void take_back(const struct trampoline *trampoline) {
    enum { LINE_BYTES = 16 };
    size_t offset = (uintptr_t)trampoline->code % LINE_BYTES;
    size_t lead = offset > sizeof(uint64_t) ? offset - sizeof(uint64_t) : 0;
    uint64_t word = 0;
    if (offset + JUMP_BYTES > LINE_BYTES ||
        !host_is_readable(&(struct checked_pages){0}, trampoline->code, JUMP_BYTES) ||
        memcmp(trampoline->code, jump_to(trampoline).bytes, JUMP_BYTES) != 0)
        return;
    memcpy(&word, trampoline->code - lead, sizeof word);
    memcpy((char *)&word + lead, trampoline->replaced, JUMP_BYTES);
    __asm__ volatile("xchg %0, (%1)" : "+r"(word) : "r"(trampoline->code - lead) : "memory");
}

void unpatch_all(void) {
    for (const struct area *area = newest_area; area; area = area->older) {
        struct segments segments =
            is_loaded(area->module) ? module_segments(area->module) : (struct segments){0};
        if (segments.count && protect_code(area->module, segments, PROT_WRITE) == 0)
            for (size_t i = 0; i < area->count; i++)
                take_back(&trampolines_of(area)[i]);
        protect_code(area->module, segments, 0);
    }
}

#endif
