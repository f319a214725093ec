// x86-64 instructions of a module's file, decoded by Capstone.
#ifndef ANALYZE_MODEL_PATCHING_DECODER_H
#define ANALYZE_MODEL_PATCHING_DECODER_H

#include "analyze/symbols/elf_file.h"

#include <capstone/capstone.h>

struct decoder {
    const struct elf_file *binary;
    csh handle;
    cs_insn *instruction;
};

struct decoder decoder_open(const struct elf_file *binary);
void decoder_close(struct decoder *decoder);
// NULL if it is not understood. The result holds until the next call.
const cs_insn *decode_at(struct decoder *decoder, uint64_t address);

#endif
