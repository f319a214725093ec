#include "analyze/model/patching/decoder.h"

#include "analyze/support/memory.h"
#include "analyze/symbols/function_start.h"

enum { MAX_INSTRUCTION_BYTES = 15 };

struct decoder decoder_open(const struct elf_file *binary) {
    struct decoder decoder = {.binary = binary};
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder.handle) != CS_ERR_OK)
        exit_out_of_memory();
    cs_option(decoder.handle, CS_OPT_DETAIL, CS_OPT_ON);
    decoder.instruction = cs_malloc(decoder.handle);
    if (!decoder.instruction)
        exit_out_of_memory();
    return decoder;
}

void decoder_close(struct decoder *decoder) {
    cs_free(decoder->instruction, 1);
    cs_close(&decoder->handle);
}

const cs_insn *decode_at(struct decoder *decoder, uint64_t address) {
    size_t size_bytes = MAX_INSTRUCTION_BYTES;
    const uint8_t *code = bytes_at(decoder->binary->elf, address, size_bytes);
    return code && cs_disasm_iter(decoder->handle, &code, &size_bytes, &address,
                                  decoder->instruction)
               ? decoder->instruction
               : NULL;
}
