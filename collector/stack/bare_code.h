// Steps through *bare* code, which has no unwind tables: what a runtime generates, V8's builtins,
// and Go. A frame pointer is followed only where the runtime is known to keep one, or where the
// stack shows that no caller is skipped. Takes no lock and does not allocate.
#ifndef COLLECTOR_STACK_BARE_CODE_H
#define COLLECTOR_STACK_BARE_CODE_H

#include "collector/stack/frames.h"
#include "collector/stack/stack_window.h"

// With this bit, a frame's address is that of the method which the JVM's interpreter is running.
#define INTERPRETED_METHOD (UINT64_C(1) << 62)

// Call the next four aside. They make system calls.

// Sets the rule for the frame's address, unless it lies in a module that is neither V8's nor Go's,
// and then returns false. `module` is NULL outside every module.
bool bare_find_rule(struct frame *frame, const struct loaded_module *module);
// Corrects that rule for a frame that a signal has interrupted, and which may be half built.
void bare_allow_for_interruption(struct frame *frame, uintptr_t stack_pointer,
                                 struct stack_window *window);
// DWARF's number of the register that has the return address at this instruction, or -1.
int bare_return_register(uintptr_t address);
// What a RULE_UNPROVEN turns out to be: RULE_FRAME_POINTER or RULE_NO_MODULE.
enum frame_rule bare_settle(uintptr_t stack_pointer, uintptr_t rbp, struct stack_window window);

// Whether the frame's return address and its caller's rbp are at `rbp`, as its rule expects. Where
// C was called from Go, it moves the window to the goroutine's stack.
bool bare_is_frame_pointer(const struct frame *frame, uintptr_t stack_pointer, uintptr_t rbp,
                           struct stack_window *window);

#endif
