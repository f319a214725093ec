#include "collector/system/spare_memory.h"
#include "tests/unit/unit.h"

enum { MIB = 1 << 20 };

TEST(threads_share_an_allowance_that_grows_with_the_program) {
    spare_memory_reset();
    CU_ASSERT(spare_memory_take(MIB));
    CU_ASSERT(!spare_memory_take(MIB));
    CU_ASSERT(spare_memory_take(MIB / 2));
    CU_ASSERT(!spare_memory_take(1));
    spare_memory_note_resident(96ULL * MIB);
    CU_ASSERT(spare_memory_take(3 * MIB / 2));
    CU_ASSERT(!spare_memory_take(1));
    spare_memory_note_resident(0);
    spare_memory_reset();
}

TEST(each_recording_has_one_exemption) {
    spare_memory_reset();
    CU_ASSERT(spare_memory_take_exemption());
    CU_ASSERT(!spare_memory_take_exemption());
    spare_memory_reset();
    CU_ASSERT(spare_memory_take_exemption());
    spare_memory_reset();
}
