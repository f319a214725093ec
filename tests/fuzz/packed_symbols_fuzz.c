// Any bytes are refused as packed symbols, or answer for each of their addresses.
#include "analyze/symbols/packed_symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ask_about_each_address(struct symbolizer *symbolizer,
                                   const struct packed_symbols *packed) {
    uint32_t module = symbolizer_add_module(symbolizer, &packed->module);
    for (size_t i = 0; i < packed->addresses.count; i++) {
        uint64_t address = packed->addresses.items[i].address;
        struct source_frames frames = symbolizer_frames(symbolizer, module, address);
        if (frames.count == 0 || frames.items[frames.count - 1].function !=
                                     symbolizer_function(symbolizer, module, address))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct string_table strings = {0};
    struct packed_symbols packed;
    struct error error;
    struct symbolizer *symbolizer = symbolizer_create(NULL);
    bool is_sound = packed_symbols_parse(&packed, data, size, &strings);
    if (symbolizer_add_packed(symbolizer, data, size, &error) != is_sound)
        abort();
    if (is_sound)
        ask_about_each_address(symbolizer, &packed);
    symbolizer_destroy(symbolizer);
    packed_symbols_release(&packed);
    string_table_release(&strings);
    return 0;
}
