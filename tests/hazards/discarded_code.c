// Discarding one page of code would bring back the file's bytes there, under half of a patch.
// build: gcc -O2 {src} -o {out}
// calls: straddler=2
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

int straddler(int value);
__asm__(".text\n.p2align 12\n.skip 4094, 0xcc\n"
        ".type straddler, @function\n"
        "straddler: .cfi_startproc\n"
        "  mov %edi, %eax; add $1000, %eax; ret\n"
        ".cfi_endproc\n.size straddler, . - straddler\n");

__attribute__((noipa)) static void discard_page_of(int (*function)(int))
{
    madvise((void *)((uintptr_t)function / 4096 * 4096), 4096, MADV_DONTNEED);
}

int main(void)
{
    printf("%d\n", straddler(1));
    discard_page_of(straddler);
    printf("%d\n", straddler(2));
}
