#include "collector/scanning/caller.h"

#include "collector/stack/return_thunks.h"
#include "collector/state/process_state.h"
#include "collector/system/kernel.h"

enum {
    PRESERVED_REGISTERS = 1 << 3 | 1 << CFI_RBP | 0xf << 12, // rbx, rbp and r12 to r15
    MAX_SKIPPED_FRAMES = 12,
    EXIT_FUNCTION_BYTES = 64, // it only calls the function that runs the handlers
};

static struct walk_registers step_out(struct walk_registers registers, const void *exit_function) {
#ifdef __x86_64__
    struct address_range exit_code = {(uintptr_t)exit_function,
                                      exit_function ? EXIT_FUNCTION_BYTES : 0};
    struct address_range libc = module_range_of(exit_function);
    struct walk_registers outer = registers;
    bool is_past_exit = !exit_function;
    for (int i = 0; i < MAX_SKIPPED_FRAMES; i++) {
        uintptr_t address = behind_thunk(outer.values[CFI_RETURN_ADDRESS]) - 1;
        bool is_ours = range_holds(&process.own_code, address);
        if ((!is_ours && (is_past_exit || !range_holds(&libc, address))) || !full_walk_step(&outer))
            break;
        is_past_exit |= range_holds(&exit_code, address);
        if (is_ours || is_past_exit)
            registers = outer;
    }
#else
    (void)exit_function;
#endif
    return registers;
}

struct scan_caller find_caller(const struct walk_registers *saved, const void *exit_function) {
    struct walk_registers registers = *saved;
    registers.known =
        PRESERVED_REGISTERS | register_bit(CFI_RSP) | register_bit(CFI_RETURN_ADDRESS);
    registers = step_out(registers, exit_function);
    struct scan_caller caller = {.tid = (uint32_t)kernel_tid(),
                                 .stack_pointer = registers.values[CFI_RSP],
                                 .thread_pointer = (uintptr_t)__builtin_thread_pointer()};
    for (unsigned number = 0, count = 0; number < CFI_REGISTER_COUNT; number++)
        if (PRESERVED_REGISTERS & register_bit(number))
            caller.registers[count++] = registers.values[number];
    return caller;
}
