// Any bytes are refused as packed variables, or answer for the start of each of them.
#include "analyze/symbols/packed_symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct string_table strings = {0};
    struct packed_symbols packed;
    struct error error;
    struct symbolizer *symbolizer = symbolizer_create(NULL);
    bool is_sound = packed_variables_parse(&packed, data, size, &strings);
    if (symbolizer_add_packed_variables(symbolizer, data, size, &error) != is_sound)
        abort();
    for (size_t i = 0; is_sound && i < packed.variables.count; i++) {
        uint32_t module = symbolizer_add_module(symbolizer, &packed.module);
        if (!symbolizer_variable(symbolizer, module, packed.variables.items[i].variable.start).name)
            abort();
    }
    symbolizer_destroy(symbolizer);
    packed_symbols_release(&packed);
    string_table_release(&strings);
    return 0;
}
