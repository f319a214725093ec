#include "collector/stack/modules.h"

#include "collector/system/kernel.h"
#include "collector/system/text.h"

#include <limits.h>
#include <link.h>
#include <sys/auxv.h>

#define DELETED_SUFFIX " (deleted)"

enum { LOADER_FREE_RING = 512, PATH_OFFSET_IN_RECORD = MAX_RECORD_BYTES - PATH_MAX };

static _Atomic uint64_t loader_free_count;
static struct {
    _Atomic uint64_t number_plus_one;
    _Atomic(const void *) block;
} loader_frees[LOADER_FREE_RING];

struct segments {
    const Elf64_Phdr *headers;
    size_t count;
};

static struct segments segments_of(const struct dl_find_object *module) {
    if (module->dlfo_link_map->l_name[0] == '\0')
        return (struct segments){(const Elf64_Phdr *)getauxval(AT_PHDR), getauxval(AT_PHNUM)};
    const Elf64_Ehdr *header = module->dlfo_map_start;
    if (!address_is_readable((uintptr_t)header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return (struct segments){0};
    // Tools that edit binaries may move the table to where its offset is not its address.
    uintptr_t start = (uintptr_t)header + header->e_phoff;
    size_t table_end = header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr);
    return (struct segments){(const Elf64_Phdr *)start,
                             table_end <= getauxval(AT_PAGESZ) ? header->e_phnum : 0};
}

static size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) & -unit;
}

static size_t find_build_id(const struct dl_find_object *module, const uint8_t **build_id) {
    struct segments segments = segments_of(module);
    for (size_t i = 0; i < segments.count; i++) {
        const Elf64_Phdr *segment = &segments.headers[i];
        if (segment->p_type != PT_NOTE)
            continue;
        const uint8_t *notes = (const uint8_t *)(module->dlfo_link_map->l_addr + segment->p_vaddr);
        size_t unit = segment->p_align == 8 ? 8 : 4;
        for (size_t offset = 0; offset + sizeof(Elf64_Nhdr) <= segment->p_memsz;) {
            const Elf64_Nhdr *note = (const Elf64_Nhdr *)(notes + offset);
            offset = round_up(offset + sizeof *note + note->n_namesz, unit);
            *build_id = notes + offset;
            offset = round_up(offset + note->n_descsz, unit);
            if (offset <= segment->p_memsz && note->n_type == NT_GNU_BUILD_ID &&
                note->n_namesz == sizeof "GNU" && memcmp(note + 1, "GNU", sizeof "GNU") == 0)
                return note->n_descsz <= MAX_BUILD_ID_BYTES ? note->n_descsz : 0;
        }
    }
    return 0;
}

struct address_range module_literals(const struct dl_find_object *module) {
    struct segments segments = segments_of(module);
    struct address_range literals = {0};
    for (const Elf64_Phdr *segment = segments.headers; segments.count--; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags == PF_R)
            literals = (struct address_range){module->dlfo_link_map->l_addr + segment->p_vaddr,
                                              segment->p_filesz};
    return literals;
}

// The kernel knows the path of a mapping, whatever the directory was when it was opened.
static long read_mapped_path(const struct dl_find_object *module, char *path, size_t capacity) {
    struct segments segments = segments_of(module);
    size_t page_bytes = getauxval(AT_PAGESZ);
    long length = -ENOENT;
    for (size_t i = 0; i < segments.count && length < 0; i++) {
        const Elf64_Phdr *segment = &segments.headers[i];
        if (segment->p_type != PT_LOAD)
            continue;
        uintptr_t start = module->dlfo_link_map->l_addr + segment->p_vaddr;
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

size_t module_path(const struct dl_find_object *module, char *path, size_t capacity) {
    int saved_errno = errno;
    const char *name = module->dlfo_link_map->l_name;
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

static void define_module(struct stream *stream, uint32_t id, const struct dl_find_object *module) {
    uint8_t *out = stream_record_start(stream);
    // Built in the record's own room: a thread's stack may have none to spare.
    char *path = (char *)out + PATH_OFFSET_IN_RECORD;
    size_t path_length = module_path(module, path, PATH_MAX - 1);
    path[path_length] = '\0';
    const uint8_t *build_id = out;
    size_t build_id_bytes = find_build_id(module, &build_id);
    struct stat status = {0};
    if (!build_id_bytes)
        KERNEL(newfstatat, AT_FDCWD, path, &status, 0);

    out = put_varint(put_varint(out, id), module->dlfo_link_map->l_addr);
    out = put_varint(out, (uint64_t)status.st_size);
    out = put_varint(out, (uint64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec);
    out = put_varint(put_text(out, build_id, build_id_bytes), path_length);
    memmove(out, path, path_length);
    stream_define(stream, RECORD_MODULE, out + path_length);
}

static uint32_t find_module(const struct module_table *table, const void *link_map) {
    const void *const *link_maps = table->link_maps.start;
    for (uint32_t i = 0; i < table->count; i++)
        if (link_maps[i] == link_map)
            return i + 1;
    return NO_MODULE;
}

uint32_t module_intern(struct module_table *table, struct stream *stream,
                       const struct dl_find_object *module) {
    uint32_t id = find_module(table, module->dlfo_link_map);
    if (id != NO_MODULE || !pages_reserve(&table->link_maps, (table->count + 1) * sizeof(void *)))
        return id;
    ((const void **)table->link_maps.start)[table->count++] = module->dlfo_link_map;
    define_module(stream, table->count, module);
    return table->count;
}

void modules_note_loader_free(const void *block) {
    uint64_t number = loader_free_count++;
    loader_frees[number % LOADER_FREE_RING].number_plus_one = 0;
    loader_frees[number % LOADER_FREE_RING].block = block;
    loader_frees[number % LOADER_FREE_RING].number_plus_one = number + 1;
    gate_announce_change();
}

bool module_table_is_stale(struct module_table *table) {
    uint64_t number = table->loader_frees_seen;
    table->loader_frees_seen = loader_free_count;
    for (; table->count && number < table->loader_frees_seen; number++) {
        size_t cell = number % LOADER_FREE_RING;
        // A cell that is overwritten, or not written yet, could have held any module.
        if (loader_frees[cell].number_plus_one != number + 1 ||
            find_module(table, loader_frees[cell].block) != NO_MODULE ||
            loader_frees[cell].number_plus_one != number + 1)
            return true;
    }
    return false;
}

struct address_range module_range_of(const void *address) {
    struct dl_find_object module;
    if (_dl_find_object((void *)address, &module) != 0)
        return (struct address_range){0};
    uintptr_t start = (uintptr_t)module.dlfo_map_start;
    return (struct address_range){start, (uintptr_t)module.dlfo_map_end - start};
}
