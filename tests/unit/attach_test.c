#include "analyze/commands/attach/injection.h"
#include "tests/unit/unit.h"

#include <string.h>
#include <unistd.h>

TEST(rights_are_those_of_the_process) {
    struct rights own = read_rights((uint32_t)getpid());
    CU_ASSERT_EQUAL(own.user, geteuid());
    CU_ASSERT_FALSE(own.is_from_exec);
    CU_ASSERT_EQUAL(read_rights(UINT32_MAX).user, UINT32_MAX);
}

#ifdef __x86_64__
TEST(no_code_is_written_for_an_asker_with_other_rights) {
    struct error error;
    struct rights asker = {geteuid() + 1, false};
    CU_ASSERT_FALSE(write_code((uint32_t)getpid(), asker, NULL, 0, &error));
    CU_ASSERT_PTR_NOT_NULL(strstr(error.message, "other rights"));
}
#endif
