// Describes a loaded ELF file, so that a root can be given its variable's name.
#include "scanner/state.h"

#include <elf.h>
#include <sys/stat.h>

#define DELETED_SUFFIX " (deleted)"

enum { HEAD_BYTES = 4096, MODULE_NUMBERS = 9 };

struct module {
    struct extent data;
    uint64_t load_bias;
    uint64_t thread_data_bytes, thread_data_alignment;
    const uint8_t *build_id;
    size_t build_id_bytes;
};

static uint64_t round_up(uint64_t size, uint64_t unit) {
    return (size + unit - 1) & -unit;
}

// Linkers put the notes just after the headers.
static void find_build_id(const uint8_t *head, const Elf64_Phdr *segment, struct module *module) {
    uint64_t unit = segment->p_align == 8 ? 8 : 4, end = segment->p_offset + segment->p_filesz;
    if (segment->p_offset > HEAD_BYTES || segment->p_filesz > HEAD_BYTES - segment->p_offset)
        return;
    for (uint64_t at = segment->p_offset; at + sizeof(Elf64_Nhdr) <= end;) {
        Elf64_Nhdr note;
        memcpy(&note, head + at, sizeof note);
        const uint8_t *name = head + at + sizeof note;
        uint64_t value = round_up(at + sizeof note + note.n_namesz, unit);
        at = round_up(value + note.n_descsz, unit);
        if (at <= end && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" &&
            memcmp(name, "GNU", sizeof "GNU") == 0 && note.n_descsz <= MAX_BUILD_ID_BYTES) {
            module->build_id = head + value;
            module->build_id_bytes = note.n_descsz;
        }
    }
}

static struct module read_segments(const uint8_t *head, uint64_t address, uint64_t page_bytes) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)head;
    struct module module = {.build_id = head};
    bool has_bias = false;
    struct extent sealed = {0};
    for (uint64_t i = 0, at = header->e_phoff;
         i < header->e_phnum && at <= HEAD_BYTES - sizeof(Elf64_Phdr);
         i++, at += sizeof(Elf64_Phdr)) {
        Elf64_Phdr segment;
        memcpy(&segment, head + at, sizeof segment);
        if (segment.p_type == PT_LOAD && !has_bias)
            module.load_bias = address - (segment.p_vaddr & -page_bytes);
        has_bias |= segment.p_type == PT_LOAD;
        uint64_t start = module.load_bias + segment.p_vaddr;
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_W)
            module.data = (struct extent){module.data.end ? module.data.start : start,
                                          start + segment.p_memsz};
        if (segment.p_type == PT_GNU_RELRO)
            sealed = (struct extent){start, (start + segment.p_memsz) & -page_bytes};
        if (segment.p_type == PT_TLS) {
            module.thread_data_bytes = segment.p_memsz;
            module.thread_data_alignment = segment.p_align;
        }
        if (segment.p_type == PT_NOTE)
            find_build_id(head, &segment, &module);
    }
    // What the loader has protected can be megabytes, and was filled in before the program ran.
    if (sealed.start <= module.data.start && sealed.end > module.data.start &&
        sealed.end < module.data.end)
        module.data.start = sealed.end;
    return module;
}

// The program may have mapped the file only to read it.
static bool is_loaded(struct scan *scan, uint64_t address, const struct module *module) {
    uint8_t last = 0;
    return module->data.start > address && module->data.end > module->data.start &&
           read_whole(scan, &last, module->data.end - 1, 1);
}

struct extent describe_module(struct scan *scan, uint64_t address, const char *path) {
    uint8_t *head = (uint8_t *)scan->copy;
    if (!read_whole(scan, head, address, HEAD_BYTES) || memcmp(head, ELFMAG, SELFMAG) != 0 ||
        head[EI_CLASS] != ELFCLASS64)
        return (struct extent){0};
    struct module module = read_segments(head, address, scan->page_bytes);
    size_t length = strlen(path), suffix_length = strlen(DELETED_SUFFIX);
    if (length > suffix_length && strcmp(path + length - suffix_length, DELETED_SUFFIX) == 0)
        length -= suffix_length;
    uint8_t *out =
        layout_room(scan, MODULE_NUMBERS * MAX_VARINT_BYTES + MAX_BUILD_ID_BYTES + length);
    if (!out || !is_loaded(scan, address, &module))
        return (struct extent){0};
    struct stat status = {0};
    if (!module.build_id_bytes)
        KERNEL(newfstatat, AT_FDCWD, path, &status, 0);
    out = put_varint(put_varint(out, module.data.end - module.data.start), module.data.start);
    out = put_varint(put_varint(out, module.thread_data_bytes), module.thread_data_alignment);
    out = put_varint(put_varint(out, module.load_bias), (uint64_t)status.st_size);
    out = put_varint(out, (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND +
                              (uint64_t)status.st_mtim.tv_nsec);
    scan->layout_end =
        put_text(put_text(out, module.build_id, module.build_id_bytes), path, length);
    return module.data;
}
