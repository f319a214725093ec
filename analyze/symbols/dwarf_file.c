#include "analyze/symbols/dwarf_file.h"

#include "analyze/support/text.h"

#include <errno.h>
#include <string.h>

#define ZSTD_STATIC_LINKING_ONLY // for ZSTD_decompressBound
#include <zstd.h>

// ELFCOMPRESS_ZSTD, which <elf.h> has from glibc 2.37.
enum { COMPRESSED_WITH_ZSTD = 2 };

static bool is_zstd(Elf_Scn *section, GElf_Chdr *compression) {
    return gelf_getchdr(section, compression) && compression->ch_type == COMPRESSED_WITH_ZSTD;
}

bool has_zstd_sections(const struct elf_file *file) {
    GElf_Chdr compression;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (is_zstd(section, &compression))
            return true;
    return false;
}

// libelf knows zstd only from 0.189, and only if it was built with it.
static bool decompress_zstd(struct dwarf_file *opened, Elf_Scn *section, GElf_Shdr *header,
                            size_t plain_bytes) {
    Elf_Data *data = elf_getdata(section, NULL), *raw_data = elf_rawdata(section, NULL);
    size_t header_bytes = gelf_fsize(opened->file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    const char *packed = (const char *)data->d_buf + header_bytes;
    size_t packed_bytes = data->d_size - header_bytes;
    unsigned long long bound = ZSTD_decompressBound(packed, packed_bytes);
    if (bound == ZSTD_CONTENTSIZE_ERROR || plain_bytes > bound)
        return false;
    void *plain = xreallocarray(NULL, plain_bytes, 1);
    ARRAY_PUSH(&opened->sections, plain);
    if (ZSTD_decompress(plain, plain_bytes, packed, packed_bytes) != plain_bytes)
        return false;
    data->d_buf = plain;
    data->d_size = header->sh_size = plain_bytes;
    data->d_type = ELF_T_BYTE;
    if (raw_data) // which is what newer releases of libdw read
        *raw_data = *data;
    header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    return gelf_update_shdr(section, header);
}

// Those about variables are among the largest.
static bool is_unused(const char *name) {
    static const char *const unused[] = {
        ".debug_loc",          ".debug_loclists",    ".debug_macro",    ".debug_macinfo",
        ".debug_frame",        ".debug_pubnames",    ".debug_pubtypes", ".debug_names",
        ".debug_gnu_pubnames", ".debug_gnu_pubtypes"};
    for (size_t i = 0; i < COUNT_OF(unused); i++)
        if (strcmp(name, unused[i]) == 0)
            return true;
    return !starts_with(name, ".debug_");
}

// libdw would decompress every section that it knows, and pass in silence over one that it cannot.
static bool decompress_sections(struct dwarf_file *opened, struct error *error) {
    for (Elf_Scn *section = NULL; (section = elf_nextscn(opened->file->elf, section));) {
        GElf_Shdr header;
        GElf_Chdr compression;
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
            continue;
        const char *name = elf_file_section_name(opened->file, &header);
        if (is_unused(name)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        } else if (!is_zstd(section, &compression)) {
            if (elf_compress(section, 0, 0) < 0)
                return FAIL(error, "%s: %s", name, elf_errmsg(-1));
        } else if (!decompress_zstd(opened, section, &header, compression.ch_size)) {
            return FAIL(error, "%s: its zstd data is damaged", name);
        }
    }
    return true;
}

bool dwarf_file_open(struct dwarf_file *opened, const struct elf_file *found, struct error *error) {
    struct elf_file *file = opened->file = elf_file_open_with_descriptor(found->path);
    if (!file)
        return FAIL(error, "%s", strerror(errno));
    if (file->size_bytes != found->size_bytes || file->mtime_ns != found->mtime_ns)
        return FAIL(error, "it changed while it was being read");
    if (!decompress_sections(opened, error))
        return false;
    opened->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (!opened->dwarf)
        return FAIL(error, "%s", dwarf_errmsg(-1));
    return elf_file_close_descriptor(file) || FAIL(error, "%s", elf_errmsg(-1));
}

void dwarf_file_close(struct dwarf_file *opened) {
    dwarf_end(opened->dwarf);
    elf_file_close(opened->file);
    for (size_t i = 0; i < opened->sections.count; i++)
        free(opened->sections.items[i]);
    free(opened->sections.items);
    *opened = (struct dwarf_file){0};
}
