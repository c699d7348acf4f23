// Functions whose first bytes are hard to patch, as optimising compilers make them. Each takes a number and returns one.
// The program prints the offset of each, calls each twice, and prints the results.
#include <stdio.h>

#ifdef _WIN32
extern char __ImageBase;
#define BASE __ImageBase
#else
extern char __ehdr_start;
#define BASE __ehdr_start
#endif

#if defined(__aarch64__)
#define TAKES
__asm__(
    ".text\n"
    ".p2align 4\n getter: add w0, w0, #4; ret\n"
    "neighbour: add w0, w0, #5; ret\n"
    "empty: ret\n"
    "crowded: add w0, w0, #6; ret\n"
    "thunk: b neighbour\n"
    "far_thunk: adr x1, neighbour; br x1\n"
    "loops_to_start: add w0, w0, #3; tst w0, #15; b.ne loops_to_start; ret\n"
    "loops_to_fifth: mov w1, #3; 1: add w0, w0, w1; subs w1, w1, #1; b.ne 1b; ret\n"
    "loops_over_call: stp x29, x30, [sp, -16]!; bl neighbour; ldp x29, x30, [sp], 16; tbz w0, #5, loops_over_call; ret\n"
    "jumps_to_test: b 2f; 1: add w0, w0, #7; 2: tbz w0, #6, 1b; ret\n"
    "branches_first: cbz w0, 1f; add w0, w0, #1; 1: ret\n"
    "calls_first: stp x29, x30, [sp, -16]!; bl leaf; calls_first_back: ldp x29, x30, [sp], 16; ret\n"
    "calls_early: stp x29, x30, [sp, -16]!; adr x1, leaf; calls_early_call: blr x1\n"
    "calls_early_back: ldp x29, x30, [sp], 16; ret\n"
    "leaf: add w0, w0, #100; ret\n"
    "reads_near: adr x1, 1f; ldr w1, [x1]; add w0, w0, w1; ret; 1: .word 9\n"
    // Calls `leaf` with a number in every register that `leaf` leaves alone, and returns how many of them changed.
    "keeps_registers: stp x29, x30, [sp, -16]!\n"
    ".irp n,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17\n mov x\\n, #\\n\n .endr\n"
    ".irp n,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n movi v\\n\\().16b, #\\n\n .endr\n"
    "cmp x1, x1; bl leaf; cset x0, ne\n"
    ".irp n,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17\n cmp x\\n, #\\n; cinc x0, x0, ne\n .endr\n"
    ".irp n,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
    "umov w1, v\\n\\().b[15]; cmp w1, #\\n; cinc x0, x0, ne\n .endr\n"
    "ldp x29, x30, [sp], 16; ret\n");
#else
// The number comes in ecx, as `this` does.
#ifdef __x86_64__
#define TAKES __attribute__((ms_abi))
#define NEAR "rip + "
#define SP "rsp"
#define CX "rcx"
#define DX "rdx"
#else
#define TAKES __attribute__((fastcall))
#define NEAR ""
#define SP "esp"
#define CX "ecx"
#define DX "edx"
#endif
#define NO_PADDING ".rept 70\n mov eax, eax\n .endr\n ret\n"
__asm__(
    ".text\n .intel_syntax noprefix\n"
    ".p2align 4\n getter: lea eax, [" CX " + 4]; ret\n"
    "neighbour: lea eax, [" CX " + 5]; ret\n .fill 12, 1, 0xcc\n" NO_PADDING
    "empty: ret\n"
    "crowded: lea eax, [" CX " + 6]; ret\n" NO_PADDING
    ".p2align 4, 0xcc\n thunk: jmp neighbour\n"
    ".p2align 4, 0xcc\n far_thunk: jmp [" NEAR "slot]\n"
    ".p2align 4, 0xcc\n loops_to_start: add ecx, 3; test cl, 15; jne loops_to_start; mov eax, ecx; ret\n"
    ".p2align 4, 0xcc\n loops_to_fifth: mov eax, ecx; mov dl, 3; 1: movzx ecx, dl; add eax, ecx; dec dl; jne 1b; ret\n"
    ".p2align 4, 0xcc\n loops_over_call: call neighbour; mov ecx, eax; test al, 32; je loops_over_call; ret\n"
    ".p2align 4, 0xcc\n jumps_to_test: jmp 2f; 1: add ecx, 7; 2: test cl, 64; je 1b; mov eax, ecx; ret\n"
    ".p2align 4, 0xcc\n branches_first: test ecx, ecx; je 1f; inc ecx; 1: mov eax, ecx; ret\n"
    ".p2align 4, 0xcc\n calls_first: push " DX "; call leaf\n calls_first_back: pop " DX "; ret\n"
    ".p2align 4, 0xcc\n calls_early: mov " DX ", [" NEAR "leaf_slot]\n calls_early_call: call " DX "\n calls_early_back: ret\n"
    ".p2align 4, 0xcc\n leaf: lea eax, [" CX " + 100]; ret\n"
    ".p2align 4, 0xcc\n reads_near: add ecx, [" NEAR "nine]; mov eax, ecx; ret\n"
    // Calls `leaf` with a number in every register that `leaf` leaves alone, and returns how many of them changed.
    ".p2align 4, 0xcc\n keeps_registers: mov ecx, 77; mov edx, 78; fld1; fldpi\n"
    ".irp n,0,1,2,3,4,5\n movd xmm\\n, edx; pshufd xmm\\n, xmm\\n, 0\n .endr\n"
    "stc; call leaf; setnc al; movzx eax, al\n"
    "sub ecx, 77; or eax, ecx; sub edx, 78; or eax, edx\n"
    ".irp n,0,1,2,3,4,5\n pextrw edx, xmm\\n, 6; sub edx, 78; or eax, edx\n .endr\n"
    "push " DX "; faddp; fistp dword ptr [" SP "]; pop " DX "; sub edx, 4; or eax, edx; ret\n"
    ".data\n slot: .dc.a neighbour\n leaf_slot: .dc.a leaf\n nine: .long 9\n .text\n .att_syntax\n");
#endif

#define FUNCTIONS(each) \
  each(getter) each(neighbour) each(crowded) each(thunk) each(far_thunk) each(loops_to_start) \
  each(loops_to_fifth) each(loops_over_call) each(jumps_to_test) each(branches_first) each(calls_first) \
  each(calls_early) each(leaf) each(reads_near) each(keeps_registers)
#define LABELS(each) each(empty) each(calls_first_back) each(calls_early_call) each(calls_early_back)

#define DECLARE(name) __attribute__((visibility("hidden"))) int TAKES name(int) __asm__(#name);
#define LOCATE(name) printf("at %s %#x\n", #name, (unsigned)((char *)name - &BASE));
#define CALL(name) \
  for (int number = 0; number != 2; number++) printf("%s %d %d\n", #name, number, name(number));

FUNCTIONS(DECLARE)
LABELS(DECLARE)

int main(void) {
  FUNCTIONS(LOCATE)
  LABELS(LOCATE)
  FUNCTIONS(CALL)
  empty(3);
}
