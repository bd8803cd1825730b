// Every address within a jump's reach of a library is taken before it is loaded, but for a hole that
// just fits it. It runs untraced, and the rest is traced as ever.
// build: gcc -O2 -shared -fPIC -DLIB {src} -o plugin.so && gcc -O2 {src} -o {out}
// calls: leaf=1000
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#define KEEP __attribute__((noipa))

#ifdef LIB
char bulk[64 << 20];
KEEP int plugin(int x)
{
    return bulk[x] + x * 3;
}
#else
KEEP int leaf(int x)
{
    return x + 1;
}

static int measure(struct dl_phdr_info *info, size_t unused, void *size)
{
    for (int i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_LOAD)
            *(size_t *)size =
                (info->dlpi_phdr[i].p_vaddr + info->dlpi_phdr[i].p_memsz + 4095) & -4096;
    return 0;
}

int main(void)
{
    size_t size, sum = 0;
    void *handle = dlopen("./plugin.so", RTLD_NOW);
    dl_iterate_phdr(measure, &size);
    dlclose(handle);
    char *all = mmap(NULL, 8L << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    munmap(all + (4L << 30), size + (2 << 20));
    int (*plugin)(int) = dlsym(dlopen("./plugin.so", RTLD_NOW), "plugin");
    for (int i = 0; i < 1000; i++)
        sum += leaf(plugin(i));
    printf("%zu\n", sum);
}
#endif
