#include "collector/system/spare_memory.h"

enum { LEAST_BYTES = 1536 << 10, SHARE_OF_RESIDENT = 32 };

static _Atomic uint64_t taken_bytes, share_bytes;
static _Atomic bool is_exemption_taken;

bool spare_memory_take(size_t size_bytes) {
    uint64_t taken = taken_bytes;
    while (taken + size_bytes <= LEAST_BYTES || taken + size_bytes <= share_bytes)
        if (atomic_compare_exchange_weak(&taken_bytes, &taken, taken + size_bytes))
            return true;
    return false;
}

bool spare_memory_take_exemption(void) {
    return !atomic_exchange(&is_exemption_taken, true);
}

void spare_memory_note_resident(uint64_t resident_bytes) {
    share_bytes = resident_bytes / SHARE_OF_RESIDENT;
}

void spare_memory_reset(void) {
    taken_bytes = 0;
    is_exemption_taken = false;
}
