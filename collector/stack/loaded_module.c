#include "collector/stack/loaded_module.h"

#include "collector/state/free_filter.h"
#include "collector/state/process_state.h"
#include "collector/system/aside.h"
#include "collector/system/kernel.h"
#include "collector/system/text.h"

#include <sys/auxv.h>

#define DELETED_SUFFIX " (deleted)"

enum { LOADER_FREE_RING = 512, MAX_MODULES = 1 << 16, SEARCH_TRIES = 8 };

static _Atomic uint64_t loader_free_count;
static struct {
    _Atomic uint64_t number_plus_one;
    _Atomic(const void *) block;
} loader_frees[LOADER_FREE_RING] LARGE;

// glibc 2.35's struct dl_find_object, and its function. Older headers have neither.
struct found_object {
    uint64_t flags;
    uintptr_t start;
    uintptr_t end;
    const struct link_map *link_map;
    const void *eh_frame_header;
    uint64_t reserved[7];
};

extern int find_object(uintptr_t address, struct found_object *found) __asm__("_dl_find_object")
    __attribute__((weak, visibility("default")));

static struct segments executable_segments(void) {
    return (struct segments){(const Elf64_Phdr *)getauxval(AT_PHDR), getauxval(AT_PHNUM)};
}

static struct segments segments_after(const Elf64_Ehdr *header, struct checked_pages *checked) {
    if (!host_is_readable(checked, header, sizeof *header) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return (struct segments){0};
    // Tools that edit binaries may move the table to where its offset is not its address.
    size_t table_end = header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr);
    return (struct segments){(const Elf64_Phdr *)((uintptr_t)header + header->e_phoff),
                             table_end <= getauxval(AT_PAGESZ) ? header->e_phnum : 0};
}

struct segments module_segments(const struct link_map *module) {
    struct checked_pages checked = {0};
    struct segments segments = executable_segments();
    if (module != _r_debug.r_map) {
        // Nearly every library is linked at address 0.
        struct found_object found = {.start = module->l_addr};
        if (find_object && find_object((uintptr_t)module->l_ld, &found) != 0)
            found.start = module->l_addr;
        segments = segments_after((const Elf64_Ehdr *)found.start, &checked);
    }
    if (!host_is_readable(&checked, segments.headers, segments.count * sizeof *segments.headers))
        segments.count = 0;
    return segments;
}

// The kernel maps the executable and the loader, and leaves holes between their segments, where
// other mappings come to lie. The loader fills the holes of a library.
static bool may_have_holes(const struct link_map *module) {
    return module == _r_debug.r_map || module->l_addr == _r_debug.r_ldbase;
}

static bool describe_if_it_holds(const struct link_map *link_map, uintptr_t address,
                                 struct loaded_module *module) {
    struct segments segments = module_segments(link_map);
    struct address_range *range = &module->range;
    *module = (struct loaded_module){.link_map = link_map};
    for (const Elf64_Phdr *segment = segments.headers; segments.count--; segment++) {
        uintptr_t place = link_map->l_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME)
            module->eh_frame_header = (const void *)place;
        if (segment->p_type != PT_LOAD)
            continue;
        bool follows_hole = may_have_holes(link_map) &&
                            page_start(place) >= range->start + range->size + SMALLEST_PAGE_BYTES;
        if (follows_hole && range_holds(range, address))
            continue;
        if (follows_hole || !range->size)
            range->start = page_start(place);
        range->size = place + segment->p_memsz - range->start;
    }
    return range_holds(range, address);
}

// Follows the loader's list without its lock. Another thread may free an entry meanwhile, so each
// is checked before it is read. The one that we are after cannot go: its code is on our stack.
static bool search_loaders_list(uintptr_t address, struct loaded_module *module) {
    struct checked_pages checked = {0};
    const struct link_map *nearest = _r_debug.r_map;
    if (!nearest || describe_if_it_holds(nearest, address, module))
        return nearest;
    uintptr_t nearest_start = 0;
    const struct link_map *entry = nearest->l_next;
    for (int i = 0; entry && i < MAX_MODULES && host_is_readable(&checked, entry, sizeof *entry);
         i++, entry = entry->l_next) {
        if (entry->l_addr <= address && entry->l_addr > nearest_start) {
            nearest = entry;
            nearest_start = entry->l_addr;
        }
    }
    return nearest_start && describe_if_it_holds(nearest, address, module);
}

struct search {
    uintptr_t address;
    struct loaded_module *module;
    bool is_found;
};

static void search_until_sure(void *context) {
    struct search *search = context;
    for (int i = 0; i < SEARCH_TRIES; i++) {
        uint64_t frees_before = loader_free_count;
        search->is_found = search_loaders_list(search->address, search->module);
        // A sampled process does not see all of the loader's frees.
        if (search->is_found ||
            (loader_free_count == frees_before && !process.settings.sample_interval_bytes))
            break;
    }
}

static bool ask_loader(uintptr_t address, struct loaded_module *module) {
    if (find_object) {
        struct found_object found = {0};
        bool is_found = find_object(address, &found) == 0;
        *module = (struct loaded_module){
            {found.start, found.end - found.start}, found.link_map, found.eh_frame_header};
        if (!is_found || !may_have_holes(found.link_map))
            return is_found;
        if (describe_if_it_holds(found.link_map, address, module))
            return true;
    }
    struct search search = {address, module, false};
    run_aside(search_until_sure, &search);
    return search.is_found;
}

bool module_locate(uintptr_t address, struct loaded_module *module) {
    bool is_found = ask_loader(address, module);
    if (is_found && process.settings.sample_interval_bytes)
        free_filter_pin(module->link_map);
    return is_found;
}

struct address_range module_range_of(const void *address) {
    struct loaded_module module;
    return module_locate((uintptr_t)address, &module) ? module.range : (struct address_range){0};
}

static size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) & -unit;
}

size_t module_note(const struct link_map *module, const char *owner, uint32_t type,
                   const uint8_t **contents) {
    size_t owner_bytes = strlen(owner) + 1;
    struct segments segments = module_segments(module);
    for (size_t i = 0; i < segments.count; i++) {
        const Elf64_Phdr *segment = &segments.headers[i];
        if (segment->p_type != PT_NOTE)
            continue;
        const uint8_t *notes = (const uint8_t *)(module->l_addr + segment->p_vaddr);
        if (!host_is_readable(&(struct checked_pages){0}, notes, segment->p_memsz))
            continue;
        size_t unit = segment->p_align == 8 ? 8 : 4;
        for (size_t offset = 0; offset + sizeof(Elf64_Nhdr) <= segment->p_memsz;) {
            const Elf64_Nhdr *note = (const Elf64_Nhdr *)(notes + offset);
            offset = round_up(offset + sizeof *note + note->n_namesz, unit);
            *contents = notes + offset;
            offset = round_up(offset + note->n_descsz, unit);
            if (offset <= segment->p_memsz && note->n_type == type &&
                note->n_namesz >= owner_bytes && memcmp(note + 1, owner, owner_bytes) == 0)
                return note->n_descsz;
        }
    }
    return 0;
}

size_t module_build_id(const struct link_map *module, const uint8_t **build_id) {
    size_t size_bytes = module_note(module, "GNU", NT_GNU_BUILD_ID, build_id);
    return size_bytes <= MAX_BUILD_ID_BYTES ? size_bytes : 0;
}

struct address_range module_literals(const struct link_map *module) {
    struct segments segments = module_segments(module);
    struct address_range literals = {0};
    for (const Elf64_Phdr *segment = segments.headers; segments.count--; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags == PF_R)
            literals = (struct address_range){module->l_addr + segment->p_vaddr, segment->p_filesz};
    return literals;
}

// The kernel knows the path of a mapping, whatever the directory was when it was opened.
static long read_mapped_path(const struct link_map *module, char *path, size_t capacity) {
    struct segments segments = module_segments(module);
    size_t page_bytes = getauxval(AT_PAGESZ);
    long length = -ENOENT;
    for (size_t i = 0; i < segments.count && length < 0; i++) {
        const Elf64_Phdr *segment = &segments.headers[i];
        if (segment->p_type != PT_LOAD)
            continue;
        uintptr_t start = module->l_addr + segment->p_vaddr;
        char bytes[64];
        struct text link = text_in(bytes, sizeof bytes);
        text_add(&link, "/proc/self/map_files/");
        text_add_number(&link, start & -page_bytes, 16);
        text_add(&link, "-");
        text_add_number(&link, round_up(start + segment->p_filesz, page_bytes), 16);
        length = KERNEL(readlinkat, AT_FDCWD, bytes, path, capacity);
    }
    return length;
}

size_t module_path(const struct link_map *module, char *path, size_t capacity) {
    int saved_errno = errno;
    const char *name = module->l_name;
    bool is_executable = name[0] == '\0';
    long length = -ENOENT;
    // Without AT_BASE the loader was the command, and /proc/self/exe names it, not the program.
    if (is_executable && getauxval(AT_BASE))
        length = KERNEL(readlinkat, AT_FDCWD, "/proc/self/exe", path, capacity);
    if (length < 0 && name[0] != '/')
        length = read_mapped_path(module, path, capacity);
    if (length < 0) {
        name = is_executable ? (const char *)getauxval(AT_EXECFN) : name;
        length = (long)strnlen(name, capacity);
        memcpy(path, name, (size_t)length);
    }
    errno = saved_errno;
    long kept = length - (long)strlen(DELETED_SUFFIX);
    bool deleted = kept > 0 && memcmp(path + kept, DELETED_SUFFIX, strlen(DELETED_SUFFIX)) == 0;
    return (size_t)(deleted ? kept : length);
}

void modules_note_loader_free(const void *block) {
    module_parts_forget_all();
    uint64_t number = loader_free_count++;
    loader_frees[number % LOADER_FREE_RING].number_plus_one = 0;
    loader_frees[number % LOADER_FREE_RING].block = block;
    loader_frees[number % LOADER_FREE_RING].number_plus_one = number + 1;
    gate_announce_change();
}

uint64_t modules_loader_free_count(void) {
    return loader_free_count;
}

const void *modules_loader_freed(uint64_t number) {
    size_t cell = number % LOADER_FREE_RING;
    if (loader_frees[cell].number_plus_one != number + 1)
        return NULL;
    const void *block = loader_frees[cell].block;
    return loader_frees[cell].number_plus_one == number + 1 ? block : NULL;
}
