// Any text is a list of span patterns or is refused, and any code is moved within bounds or is
// refused.
#include "analyze/model/patching/prologue.h"
#include "analyze/model/patching/span_pattern.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { CODE_BYTES = 64 };

// The first line has the patterns, and the rest is a symbol.
static void try_patterns(char *text) {
    char *symbol = text;
    strsep(&symbol, "\n");
    span_patterns patterns = {0};
    struct error error = {""};
    if (!span_patterns_parse(&patterns, text, &error) && !error.message[0])
        abort();
    for (size_t i = 0; symbol && i < patterns.count; i++) {
        char *name = span_pattern_match(&patterns.items[i], symbol);
        if (!name)
            span_pattern_compare(&patterns.items[i], symbol);
        free(name);
    }
    span_patterns_release(&patterns);
}

static void try_code(const uint8_t *code, size_t size) {
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
        uint8_t code[CODE_BYTES];
    } image = {
        .header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_phoff = sizeof image.header,
                   .e_phnum = 1},
        .segment = {PT_LOAD, .p_filesz = sizeof image},
    };
    memcpy(image.code, code, size < CODE_BYTES ? size : CODE_BYTES);
    elf_version(EV_CURRENT);
    struct elf_file file = {.elf = elf_memory((char *)&image, sizeof image)};
    struct decoder decoder = decoder_open(&file);
    struct planned_patch patch = {.address = sizeof image - CODE_BYTES};
    if (!move_prologue(&decoder, &patch, sizeof image, sizeof image)) {
        if (!patch.replaced_bytes || memcmp(patch.replaced, image.code, patch.replaced_bytes) != 0)
            abort();
        for (size_t i = 0; i < patch.fixup_count; i++)
            if (patch.fixups[i].place + sizeof(int32_t) > patch.fixups[i].next ||
                patch.fixups[i].next > sizeof patch.moved)
                abort();
    }
    decoder_close(&decoder);
    elf_end(file.elf);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = xasprintf("%.*s", (int)size, (const char *)data);
    try_patterns(text);
    free(text);
    try_code(data, size);
    return 0;
}
