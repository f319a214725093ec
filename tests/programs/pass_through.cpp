// The program's own unwinding, in and around the hooks.
#include "testing.h"

#include <csetjmp>
#include <cstdint>
#include <execinfo.h>
#include <new>

extern "C" void __register_frame(void *table);
extern "C" void __deregister_frame(void *table);

NOINLINE static void throw_from(int depth) {
    SPANTRACE_SCOPE("level");
    if (depth == 0)
        throw depth;
    throw_from(depth - 1);
}

static void exceptions() {
    for (int i = 0; i < 10; i++) {
        try {
            throw_from(4);
            CHECK(!"thrown");
        } catch (int) {
            churn("after", 1, 10);
        }
    }
}

// The first throw after a registration sorts the table, and allocates under the unwinder's mutex.
static void registered_frames() {
    static char code[16];
    static struct __attribute__((packed, aligned(8))) {
        uint32_t cie_length = 12, cie_id = 0;
        uint8_t version = 1, augmentation = 0, code_unit = 1, data_unit = 0x78, return_column = 16;
        uint8_t no_rules[3] = {};
        uint32_t fde_length = 20, back_to_cie = 20;
        void *start = code;
        uint64_t size = sizeof code;
        uint32_t end = 0;
    } table;
    __register_frame(&table);
    exceptions();
    __deregister_frame(&table);
}

static int handler_calls;

static void give_up() {
    handler_calls++;
    churn("handler", 1, 10);
    std::set_new_handler(nullptr);
}

static void out_of_memory() {
    volatile size_t huge = SIZE_MAX / 4;
    std::set_new_handler(give_up);
    try {
        keep(operator new(huge));
        CHECK(!"thrown");
    } catch (const std::bad_alloc &) {
        CHECK(handler_calls == 1);
    }
    CHECK(!operator new[](huge, std::nothrow));
    churn("after", 10, 10);
}

static jmp_buf landing;

NOINLINE static void jump_from(int depth) {
    free(keep(malloc(10)));
    if (depth == 0)
        longjmp(landing, 1);
    if (depth > 0)
        jump_from(depth - 1);
    keep(nullptr);
}

static void jumps() {
    void *frames[64];
    printf("%d frames\n", backtrace(frames, 64));
    if (!setjmp(landing))
        jump_from(20);
    churn("after", 10, 10);
    printf("%d frames\n", backtrace(frames, 64));
}

int main(int argc, char **argv) { // NOLINT(bugprone-exception-escape): all are caught
    SCENARIO(exceptions);
    SCENARIO(registered_frames);
    SCENARIO(out_of_memory);
    SCENARIO(jumps);
    return 2;
}
