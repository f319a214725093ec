// libdw gives the bounds of a row of rules, not of a function, so this reads the linker's index:
//
//   .eh_frame_hdr   | version, 3 encodings | .eh_frame | count | (start, entry), sorted ... |
//   an entry        | length | parent | start | size | ...
//
// Every field is 4 bytes, in the encodings that linkers use; other encodings give no answer.
#include "analyze/symbols/function_start.h"

#include <dwarf.h>
#include <string.h>

enum { INDEX_HEADER_WORDS = 3, WORD_BYTES = 4 };

static bool find_segment(Elf *elf, uint32_t type, const uint64_t *holding, GElf_Phdr *segment) {
    for (int i = 0; gelf_getphdr(elf, i, segment); i++)
        if (segment->p_type == type &&
            (!holding || *holding - segment->p_vaddr < segment->p_filesz))
            return true;
    return false;
}

const uint8_t *bytes_at(Elf *elf, uint64_t address, uint64_t size) {
    size_t file_bytes = 0;
    const char *file = elf_rawfile(elf, &file_bytes);
    GElf_Phdr segment;
    if (!file || !find_segment(elf, PT_LOAD, &address, &segment))
        return NULL;
    uint64_t offset = segment.p_offset + (address - segment.p_vaddr);
    return offset <= file_bytes && size <= file_bytes - offset ? (const uint8_t *)file + offset
                                                               : NULL;
}

static uint64_t signed_word(const uint8_t *words, size_t index) {
    int32_t word;
    memcpy(&word, words + index * WORD_BYTES, sizeof word);
    return (uint64_t)(int64_t)word;
}

bool find_function_extent(const struct elf_file *binary, uint64_t address, uint64_t *start,
                          uint64_t *end) {
    GElf_Phdr index;
    if (!find_segment(binary->elf, PT_GNU_EH_FRAME, NULL, &index) ||
        index.p_filesz < INDEX_HEADER_WORDS * WORD_BYTES)
        return false;
    const uint8_t *header = bytes_at(binary->elf, index.p_vaddr, index.p_filesz);
    if (!header || header[0] != 1 || header[1] != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        header[2] != DW_EH_PE_udata4 || header[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    uint64_t count = signed_word(header, 2);
    if (count > (index.p_filesz / WORD_BYTES - INDEX_HEADER_WORDS) / 2)
        return false;

    const uint8_t *pairs = header + INDEX_HEADER_WORDS * WORD_BYTES;
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (index.p_vaddr + signed_word(pairs, 2 * middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return false;
    uint64_t candidate = index.p_vaddr + signed_word(pairs, 2 * low - 2);
    uint64_t entry_address = index.p_vaddr + signed_word(pairs, 2 * low - 1);
    const uint8_t *entry = bytes_at(binary->elf, entry_address, 4 * WORD_BYTES);
    if (!entry || entry_address + 2 * WORD_BYTES + signed_word(entry, 2) != candidate ||
        address - candidate >= (uint32_t)signed_word(entry, 3))
        return false;
    *start = candidate;
    *end = candidate + (uint32_t)signed_word(entry, 3);
    return true;
}

bool find_function_start(const struct elf_file *binary, uint64_t address, uint64_t *start) {
    uint64_t end = 0;
    return find_function_extent(binary, address, start, &end);
}
