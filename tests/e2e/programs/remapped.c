/* usage: remapped HOW all|middle
 * Makes 100 calls of each step, moves its code, and makes 100 more for each line of its input. */
#define _GNU_SOURCE
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PAGE 4096L
#define STEP(name)                                                                                 \
    __attribute__((noipa, aligned(PAGE))) static int name(int x)                                   \
    {                                                                                              \
        __asm__("jmp 1f; .ascii \"spare\"; 1:");                                                   \
        return x * 3 + 1;                                                                          \
    }

STEP(low)
STEP(middle)
STEP(high)

void move_text(const char *how, char *start, size_t size, off_t offset);

static int move(struct dl_phdr_info *program, size_t unused, void *context)
{
    char **words = context;
    const ElfW(Phdr) *code = program->dlpi_phdr;
    while (code->p_type != PT_LOAD || !(code->p_flags & PF_X))
        code++;
    long first = (long)(program->dlpi_addr + code->p_vaddr), start = first & -PAGE;
    long end = (first + (long)code->p_filesz + PAGE - 1) & -PAGE;
    if (strcmp(words[2], "middle") == 0)
        start = (long)middle, end = start + PAGE;
    move_text(words[1], (char *)start, end - start, start - first + (long)code->p_offset);
    return unused > 0;
}

static void work(void)
{
    int sum = 0;
    for (int i = 0; i < 100; i++)
        sum += low(i) + middle(i) + high(i);
    printf("%d\n", sum);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    work();
    if (argc > 2)
        dl_iterate_phdr(move, argv);
    for (char line[16]; fgets(line, sizeof line, stdin);)
        work();
    return 0;
}
