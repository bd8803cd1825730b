/* More functions than 16 bits can number run once each, and then one more runs hot. */
__asm__(".macro function name\n"
        "  .p2align 4\n.type \\name, @function\n"
        "  \\name: .cfi_startproc\n lea 1000(%rdi), %rax\n ret\n .cfi_endproc\n"
        ".endm\n"
        ".macro member\n function member\\@\n .endm\n"
        ".text\n.p2align 4\ncrowd:\n.rept 70000\n member\n .endr\n"
        "function latecomer\n");

extern const char crowd[];
long latecomer(long value);

int main(void)
{
    const char *volatile first = crowd;
    for (long i = 0; i < 70000; i++)
        ((long (*)(long))(first + 16 * i))(i);
    for (long i = 0; i < 200000000; i++)
        latecomer(i);
}
