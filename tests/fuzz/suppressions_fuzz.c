// Any bytes are refused with a message, or give lines none of which hides everything by accident.
#include "analyze/model/leaks/suppressions.h"
#include "analyze/support/pattern.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FILE *in = fmemopen((void *)data, size, "r");
    if (!in)
        return 0;
    struct suppressions suppressions = {0};
    struct error error = {""};
    if (!suppressions_read(&suppressions, in, "input", &error) && !error.message[0])
        abort();
    for (size_t i = 0; i < suppressions.lines.count; i++) {
        const char *pattern = suppressions.lines.items[i].pattern;
        bool hides_all = pattern_matches(pattern, "one(int)") && pattern_matches(pattern, "x.c");
        if (strpbrk(pattern, "\r\n") || (hides_all && !strchr(pattern, '*')))
            abort();
    }
    suppressions_release(&suppressions);
    fclose(in);
    return 0;
}
