// Decoding all of a module would take too long. So every byte that could begin a jump is taken for
// one, and only if it leads into a patch is its function decoded, to see whether it is.
#include "analyze/model/patching/jumps.h"

#include "analyze/symbols/function_start.h"
#include "collector/format/patching.h"

struct search {
    const struct patchable_module *module;
    struct decoder *decoder;
    struct patch_site *sites;
    size_t count;
    uint64_t decoded_from, decoded_to; // the last function, and how far its instructions are known
};

static struct patch_site *site_holding(const struct search *search, uint64_t address) {
    size_t low = 0;
    for (size_t high = search->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (search->sites[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address - search->sites[low - 1].start < JUMP_BYTES ? &search->sites[low - 1]
                                                                      : NULL;
}

// The start of the function that holds the address, or else of the nearest one before it.
static bool find_start(const struct patchable_module *module, uint64_t address, uint64_t *start) {
    if (find_function_start(module->binary, address, start))
        return true;
    const struct candidate *next = candidate_from(module, address + 1);
    if (next == module->candidates.items)
        return false;
    *start = next[-1].address;
    return true;
}

// When in doubt, it is. Calls come in order of address.
static bool is_jump(struct search *search, uint64_t opcode_address, uint64_t target) {
    enum { LONGEST_DECODED_BYTES = 1 << 20 };
    uint64_t address = 0;
    if (!find_start(search->module, opcode_address, &address) ||
        opcode_address - address > LONGEST_DECODED_BYTES)
        return true;
    if (address != search->decoded_from)
        search->decoded_from = search->decoded_to = address;
    for (;;) {
        const cs_insn *instruction = decode_at(search->decoder, search->decoded_to);
        if (!instruction)
            return true;
        const cs_x86 *x86 = &instruction->detail->x86;
        if (search->decoded_to + instruction->size > opcode_address)
            return x86->op_count == 1 && x86->operands[0].type == X86_OP_IMM &&
                   (uint64_t)x86->operands[0].imm == target;
        search->decoded_to += instruction->size;
    }
}

static void check(struct search *search, uint64_t address, uint64_t target, bool is_call) {
    struct patch_site *site = site_holding(search, target);
    if (!site || site->refusal)
        return;
    bool is_loop = !is_call && address >= site->start && address < site->end;
    if ((target != site->start || is_loop) && is_jump(search, address, target))
        site->refusal = target == site->start ? "it loops back to its first instruction"
                                              : "a jump lands in its first five bytes";
}

static void search_code(struct search *search, const uint8_t *code, uint64_t start, size_t size) {
    uint64_t lowest = search->sites[0].start;
    uint64_t reach = search->sites[search->count - 1].start + JUMP_BYTES - lowest;
    for (size_t i = 0; i + JUMP_BYTES <= size; i++) {
        uint8_t byte = code[i];
        uint64_t target = 0;
        if (byte == 0xe8 || byte == 0xe9 || (byte >> 4 == 0x8 && i && code[i - 1] == 0x0f)) {
            int32_t distance = 0;
            memcpy(&distance, code + i + 1, sizeof distance);
            target = start + i + JUMP_BYTES + (uint64_t)(int64_t)distance;
        } else if (byte >> 4 == 0x7 || byte == 0xeb || (byte >= 0xe0 && byte <= 0xe3)) {
            target = start + i + 2 + (uint64_t)(int64_t)(int8_t)code[i + 1];
        } else {
            continue;
        }
        if (target - lowest < reach)
            check(search, start + i, target, byte == 0xe8);
    }
}

void check_jumps(const struct patchable_module *module, struct decoder *decoder,
                 struct patch_site *sites, size_t count) {
    struct search search = {module, decoder, sites, count, UINT64_MAX, 0};
    Elf *elf = module->binary->elf;
    // A segment of code may hold constants too, so sections are better.
    for (Elf_Scn *section = NULL; count && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const uint8_t *code = gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR
                                  ? bytes_at(elf, header.sh_addr, header.sh_size)
                                  : NULL;
        if (code)
            search_code(&search, code, header.sh_addr, header.sh_size);
    }
}
