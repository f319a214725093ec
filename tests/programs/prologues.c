// Functions with every kind of first instruction. Those named moved_* can be patched, and those
// named refused_* cannot. Each is called once, and returns 7.
#include "testing.h"

#define FUNCTION(name, code)                                                                       \
    __asm__(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n"       \
            ".cfi_startproc\n" code "\n.cfi_endproc\n.size " #name ", . - " #name "\n"             \
            ".popsection");                                                                        \
    int name(long argument, int (*function)(void))
#define PUSH "push %rbx; .cfi_adjust_cfa_offset 8; "
#define POP "pop %rbx; .cfi_adjust_cfa_offset -8; ret"

__attribute__((used)) static int seven_in_memory = 7;

__attribute__((used)) static int seven(void) {
    return 7;
}

__attribute__((used)) static int (*seven_by_pointer)(void) = seven;

FUNCTION(moved_load, "mov seven_in_memory(%rip), %eax; ret");
FUNCTION(moved_load_with_constant,
         "cmpl $7, seven_in_memory(%rip); sete %al; movzbl %al, %eax; imul $7, %eax; ret");
FUNCTION(moved_vector_load, "movd seven_in_memory(%rip), %xmm1; movd %xmm1, %eax; ret");
FUNCTION(moved_branch_taken, "test %edi, %edi; jne 1f; xor %eax, %eax; ret; 1: mov $7, %eax; ret");
FUNCTION(moved_branch_not_taken, "test %edi, %edi; je 1f; mov $7, %eax; 1: ret");
FUNCTION(moved_far_branch, "test %edi, %edi; jne seven; ud2");
FUNCTION(moved_jump, "jmp seven");
FUNCTION(moved_jump_by_pointer, "jmp *seven_by_pointer(%rip)");
FUNCTION(moved_call, PUSH "call seven; " POP);
FUNCTION(moved_call_by_pointer, PUSH "call *seven_by_pointer(%rip); " POP);
FUNCTION(moved_call_by_register, PUSH "mov %rsi, %rbx; call *%rbx; " POP);
FUNCTION(moved_marked_entry, "endbr64; mov $7, %eax; ret");
FUNCTION(moved_short_before_filling, "lea 6(%rdi), %eax; ret; .nops 8");

FUNCTION(refused_short, "lea 6(%rdi), %eax; ret");
FUNCTION(refused_loop, "1: inc %edi; cmp $7, %edi; jne 1b; mov %edi, %eax; ret");
FUNCTION(refused_inner_loop, "xor %eax, %eax; 1: inc %eax; cmp $7, %eax; jne 1b; ret");
FUNCTION(refused_entered_by_another, "inc %edi; shared_part: lea 5(%rdi), %eax; nop; ret");
FUNCTION(moved_into_another, "mov $2, %edi; jmp shared_part");
FUNCTION(refused_early_call, PUSH "call *%rsi; " POP);
FUNCTION(refused_counted_jump, "mov %edi, %ecx; jrcxz 1f; mov $7, %eax; 1: ret");

// A compiler that has seen the function keeps values in the registers that it does not use.
#define EACH_REGISTER ".irp r, rcx,rdx,rsi,rdi,r8,r9,r10,r11; "
#define EACH_VECTOR ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; "
FUNCTION(moved_leaf, "mov $7, %eax; ret");
FUNCTION(keeps_registers, PUSH "mov $42, %ebx; " EACH_REGISTER "mov %rbx, %\\r; .endr; " EACH_VECTOR
                               "movq %rbx, %xmm\\n; .endr; call moved_leaf; " EACH_REGISTER
                               "xor $42, %\\r; add %\\r, %rax; .endr; " EACH_VECTOR
                               "movq %xmm\\n, %rbx; xor $42, %rbx; add %rbx, %rax; .endr; " POP);

int main(void) {
    int (*all[])(long, int (*)(void)) = {moved_load,
                                         moved_load_with_constant,
                                         moved_vector_load,
                                         moved_branch_taken,
                                         moved_branch_not_taken,
                                         moved_far_branch,
                                         moved_jump,
                                         moved_jump_by_pointer,
                                         moved_call,
                                         moved_call_by_pointer,
                                         moved_call_by_register,
                                         moved_marked_entry,
                                         moved_short_before_filling,
                                         moved_into_another,
                                         refused_short,
                                         refused_loop,
                                         refused_inner_loop,
                                         refused_entered_by_another,
                                         refused_early_call,
                                         refused_counted_jump};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        CHECK(all[i](1, seven) == 7);
    for (int i = 0; i < 5000; i++)
        CHECK(keeps_registers(0, NULL) == 7);
}
