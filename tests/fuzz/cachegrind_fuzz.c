// Any text is refused with a message, or gives functions whose counts add up to the totals.
#include "analyze/commands/cachegrind/profile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FILE *in = fmemopen((void *)data, size, "r");
    if (!in)
        return 0;
    struct cache_profile profile = {0};
    struct error error = {""};
    if (cache_profile_read(&profile, in, "input", &error)) {
        cache_profile_sort(&profile, 0);
        for (size_t event = 0; event < profile.event_count; event++) {
            uint64_t sum = 0;
            for (size_t i = 0; i < profile.functions.count; i++)
                sum += profile.functions.items[i].counts[event];
            if (sum != profile.totals[event])
                abort();
        }
    } else if (!error.message[0]) {
        abort();
    }
    cache_profile_release(&profile);
    fclose(in);
    return 0;
}
