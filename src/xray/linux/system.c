#include "xray/system.h"

#include <limits.h>
#include <link.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The linker defines these in the program, and exports them if a shared library asks. */
#define FROM_LINKER __attribute__((weak, visibility("default")))
extern const struct sled __start_xray_instr_map[] FROM_LINKER, __stop_xray_instr_map[] FROM_LINKER;
extern const char __start_xray_fn_idx[] FROM_LINKER;

static int match_module(struct dl_phdr_info *info, size_t size __attribute__((unused)),
                        void *context)
{
    struct sled_section *section = context;
    uintptr_t in_file = (uintptr_t)section->start - info->dlpi_addr;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && in_file - segment->p_vaddr < segment->p_memsz) {
            section->module = info->dlpi_name;
            section->bias = info->dlpi_addr;
            return true;
        }
    }
    return false;
}

struct sled_section xray_find_section(void)
{
    static char program[PATH_MAX];
    struct sled_section section = {
        .start = __start_xray_instr_map,
        .end = __stop_xray_instr_map,
        /* The index is the one thing in memory that tells clang 19's output from 14's. */
        .has_narrow_events = !__start_xray_fn_idx,
        .module = "",
    };
    if (!section.start)
        return section;
    dl_iterate_phdr(match_module, &section);
    if (!section.module[0] && readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        section.module = program;
    return section;
}

void xray_synchronise_processors(void)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0) == 0)
        syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0);
}
