/* The ways in which programs move their code to huge pages, as a library for remapped.c. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CODE (PROT_READ | PROT_EXEC)
#define DATA (PROT_READ | PROT_WRITE)
#define FRESH (MAP_PRIVATE | MAP_ANONYMOUS)

static void place(char *start, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (mmap(start, size, protection, flags | MAP_FIXED, fd, offset) != start)
        abort();
}

/* `how` is two letters: where the bytes come from (file, memory or other), and how they get there
 * (remap, fill, unmap and fill, fill and leave writable, or map a file). */
void move_text(const char *how, char *start, size_t size, off_t offset);

void move_text(const char *how, char *start, size_t size, off_t offset)
{
    int file = open("/proc/self/exe", O_RDONLY);
    char *copy = mmap(NULL, size, DATA, FRESH, -1, 0);
    memcpy(copy, start, size);
    if (how[0] != 'm' && pread(file, copy, size, offset) < 0)
        abort();
    if (how[0] == 'o')
        *(char *)memmem(copy, size, "spare", strlen("spare")) = 0;
    if (how[1] == 'r') {
        mprotect(copy, size, CODE);
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start);
    } else if (how[1] == 'm') {
        int other = memfd_create("huge", 0);
        if (write(other, copy, size) < 0)
            abort();
        place(start, size, CODE, MAP_PRIVATE, how[0] == 'f' ? file : other,
              how[0] == 'f' ? offset : 0);
    } else {
        if (how[1] == 'u')
            munmap(start, size);
        place(start, size, PROT_NONE, FRESH, -1, 0);
        mprotect(start, size, how[1] == 'f' ? DATA : DATA | PROT_EXEC);
        memcpy(start, copy, size);
        if (how[1] != 'w')
            mprotect(start, size, CODE);
    }
}
