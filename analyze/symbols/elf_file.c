#include "analyze/symbols/elf_file.h"

#include "analyze/support/memory.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct elf_file *elf_file_open_with_descriptor(const char *path) {
    // Merely opening a device can have effects, so look first.
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    errno = ENOEXEC;
    int descriptor = S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (descriptor < 0)
        return NULL;

    elf_version(EV_CURRENT);
    struct elf_file *file = xcalloc(1, sizeof *file);
    file->descriptor = descriptor;
    file->path = xstrdup(path);
    if (fstat(descriptor, &status) == 0 && status.st_size >= (off_t)sizeof(Elf32_Ehdr))
        file->elf = elf_begin(descriptor, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (elf_kind(file->elf) != ELF_K_ELF) {
        elf_file_close(file);
        errno = ENOEXEC;
        return NULL;
    }
    file->size_bytes = (uint64_t)status.st_size;
    file->mtime_ns = (uint64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
    const void *build_id = NULL;
    ssize_t build_id_bytes = dwelf_elf_gnu_build_id(file->elf, &build_id);
    file->build_id = build_id;
    file->build_id_bytes = build_id_bytes > 0 ? (size_t)build_id_bytes : 0;
    return file;
}

bool elf_file_close_descriptor(struct elf_file *file) {
    bool is_read = elf_cntl(file->elf, ELF_C_FDREAD) == 0;
    close(file->descriptor);
    file->descriptor = -1;
    return is_read;
}

struct elf_file *elf_file_open(const char *path) {
    struct elf_file *file = elf_file_open_with_descriptor(path);
    if (!file || elf_file_close_descriptor(file))
        return file;
    elf_file_close(file);
    errno = EIO;
    return NULL;
}

void elf_file_close(struct elf_file *file) {
    if (!file)
        return;
    elf_end(file->elf);
    if (file->descriptor >= 0)
        close(file->descriptor);
    free(file->path);
    free(file);
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header) {
    size_t names = 0;
    const char *name = elf_getshdrstrndx(file->elf, &names) == 0
                           ? elf_strptr(file->elf, names, header->sh_name)
                           : NULL;
    return name ? name : "";
}

static bool has_contents_named(const struct elf_file *file, const char *name) {
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
            strcmp(elf_file_section_name(file, &header), name) == 0)
            return true;
    return false;
}

bool elf_file_has_dwarf(const struct elf_file *file) {
    return has_contents_named(file, ".debug_info") || has_contents_named(file, ".zdebug_info");
}

bool elf_file_is_go(const struct elf_file *file) {
    return has_contents_named(file, ".go.buildinfo");
}

bool elf_file_has_code(const struct elf_file *file) {
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
            return header.sh_type != SHT_NOBITS;
    }
    return false;
}

Elf_Scn *elf_file_section(const struct elf_file *file, uint32_t type) {
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == type)
            return section;
    }
    return NULL;
}
