// An ELF file, mapped for reading. Paths come from traces, so only regular files are opened.
#ifndef ANALYZE_SYMBOLS_ELF_FILE_H
#define ANALYZE_SYMBOLS_ELF_FILE_H

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

struct elf_file {
    Elf *elf;
    char *path;
    int descriptor; // -1 unless it was asked for: a trace can have more modules than we descriptors
    uint64_t size_bytes;
    uint64_t mtime_ns;
    const uint8_t *build_id;
    size_t build_id_bytes;
};

// NULL with errno set on failure: ENOEXEC for anything that is not a regular ELF file.
struct elf_file *elf_file_open(const char *path);
// The same, but its descriptor stays open until elf_file_close_descriptor() or elf_file_close().
struct elf_file *elf_file_open_with_descriptor(const char *path);
// False if the file was not mapped, and could not be read either.
bool elf_file_close_descriptor(struct elf_file *file);
// `file` may be NULL.
void elf_file_close(struct elf_file *file);

bool elf_file_has_dwarf(const struct elf_file *file);
bool elf_file_is_go(const struct elf_file *file);
// False for a separate debug file, whose code sections are empty.
bool elf_file_has_code(const struct elf_file *file);
// The first section of a type such as SHT_SYMTAB, or NULL.
Elf_Scn *elf_file_section(const struct elf_file *file, uint32_t type);
// "" when the section has no name.
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);

#endif
