/* A debugger reads the vDSO as an ELF file from the process's own memory, or from its core. So a
 * .debug_frame section in the unused end of the vDSO reaches it with no file on disk, and nothing
 * in the loader's lists. Only section headers change, which no loader or unwinder reads.
 *
 * gdb takes a frame's address as an unsigned offset from where .text was loaded, and the stubs lie
 * below the vDSO. So that name goes to an empty section, which isn't loaded, and all addresses are
 * absolute. */
#include "target/debugger.h"

#include <elf.h>

#include "agent/layout.h"
#include "isa/unwind_rules.h"
#include "target/linux/proc.h"

static const char our_name[] = ".debug_frame";

struct vdso {
    uint64_t start;
    buffer image;
    Elf64_Ehdr *file;
    Elf64_Shdr *sections, *names;
};

/* What follows the section headers. */
struct addition {
    Elf64_Shdr text, frames;
    char name[ALIGN_UP(sizeof our_name, sizeof(uint64_t))];
};

static bool vdso_read(struct tracee *tracee, struct vdso *vdso)
{
    struct mapping mapping = proc_mapping_named(tracee_id(tracee), "[vdso]");
    size_t size = mapping.end - mapping.start;
    vdso->start = mapping.start;
    vector_resize(&vdso->image, size);
    auto_error struct error *err = tracee_read(tracee, vdso->start, vdso->image.items, size);
    const Elf64_Ehdr *file = vdso->file = (Elf64_Ehdr *)vdso->image.items;
    if (err || size < sizeof *file || file->e_shoff > size ||
        file->e_shoff % _Alignof(Elf64_Shdr) ||
        file->e_shnum * sizeof(Elf64_Shdr) > size - file->e_shoff ||
        file->e_shstrndx >= file->e_shnum)
        return false;
    vdso->sections = (Elf64_Shdr *)(vdso->image.items + file->e_shoff);
    vdso->names = &vdso->sections[file->e_shstrndx];
    return true;
}

static Elf64_Shdr *section_named(const struct vdso *vdso, const char *name)
{
    for (size_t i = 0; i < vdso->file->e_shnum; i++) {
        uint64_t at = vdso->names->sh_offset + vdso->sections[i].sh_name;
        if (at < vdso->image.count - strlen(name) &&
            memcmp(vdso->image.items + at, name, strlen(name) + 1) == 0)
            return &vdso->sections[i];
    }
    return NULL;
}

static bool has_room(const struct vdso *vdso, uint64_t at, size_t size)
{
    return at < vdso->image.count && size + VDSO_ROOM <= vdso->image.count - at;
}

static Elf64_Shdr *add_sections(struct vdso *vdso)
{
    Elf64_Shdr *text = section_named(vdso, ".text"), *own_frames = section_named(vdso, ".eh_frame");
    size_t at = vdso->file->e_shoff + vdso->file->e_shnum * sizeof *text;
    if (!text || !own_frames || vdso->names->sh_offset > at ||
        !has_room(vdso, at, sizeof(struct addition)))
        return NULL;
    struct addition *added = (struct addition *)(vdso->image.items + at);
    vdso->names->sh_size = at + sizeof *added - vdso->names->sh_offset;
    *added = (struct addition){.text = {.sh_name = text->sh_name++, .sh_type = SHT_PROGBITS},
                               .frames = {.sh_name = vdso->names->sh_size - sizeof added->name,
                                          .sh_type = SHT_PROGBITS,
                                          .sh_offset = at + sizeof *added}};
    memcpy(added->name, our_name, sizeof our_name);
    own_frames->sh_addr += vdso->start;
    own_frames->sh_flags &= ~SHF_ALLOC;
    vdso->file->e_shnum += 2;
    return &added->frames;
}

static void add_entries(struct tracee *tracee, const buffer *entries, bool are_first)
{
    struct vdso vdso = {0};
    Elf64_Shdr *frames = NULL;
    if (vdso_read(tracee, &vdso))
        frames = are_first ? add_sections(&vdso) : section_named(&vdso, our_name);
    if (frames && has_room(&vdso, frames->sh_offset + frames->sh_size, entries->count)) {
        memcpy(vdso.image.items + frames->sh_offset + frames->sh_size, entries->items,
               entries->count);
        frames->sh_size += entries->count;
        error_free(tracee_write(tracee, vdso.start, vdso.image.items, vdso.image.count));
    }
    vector_free(&vdso.image);
}

void debugger_describe_agent(struct tracee *tracee, uint64_t agent)
{
    auto_vector buffer entries = {0};
    const struct agent_header *header = (const struct agent_header *)agent_bytes;
    unwind_rules_for_stubs(&entries,
                           agent + header->settings + offsetof(struct agent_settings, areas));
    unwind_rules_add_routines(&entries, agent + header->restartables[0].start,
                              agent + header->restartables_end);
    add_entries(tracee, &entries, true);
}

void debugger_describe_stubs(struct tracee *tracee, uint64_t start, uint64_t size)
{
    auto_vector buffer entries = {0};
    unwind_rules_add_stubs(&entries, start, size);
    add_entries(tracee, &entries, false);
}
