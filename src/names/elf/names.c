#include "names/names.h"

#include "names/elf/debug_file.h"
#include "names/elf/debugdata.h"
#include "names/elf/sources.h"
#include "names/elf/symbols.h"
#include "sys/descriptor.h"

struct names {
    struct elf_file module;
    struct elf_file debug;     /* the separate debug file */
    struct elf_file shared;    /* what dwz has moved out of the DWARF */
    struct elf_file debugdata; /* unpacked from the module */
    struct elf_file writable;  /* a copy of the file with the DWARF, if libdw needs one */
    struct symbols symbols;
    struct sources *sources;
    struct progress *progress;
    bool is_loaded, tried_download, tried_sources;
};

static void download_debug_file(struct names *names)
{
    if (names->debug.elf || !names->module.elf || names->tried_download)
        return;
    names->tried_download = true;
    names->debug = debug_file_download(elf_file_build_id(&names->module),
                                       basename(names->module.path), names->progress);
}

static bool has_full_symbols(const struct names *names)
{
    return elf_file_section_of_type(&names->module, SHT_SYMTAB) ||
           elf_file_section_of_type(&names->debug, SHT_SYMTAB);
}

struct names *names_locate(const char *path, const void *bytes, size_t size, int root,
                           const char *path_in_root)
{
    struct names *names = allocate(1, sizeof *names);
    names->module = elf_file_borrow(path, bytes, size);
    if (root == OWN_ROOT)
        return names;
    struct elf_file there = elf_file_borrow(path_in_root, bytes, size);
    names->debug = debug_file_find(root, &there);
    names->shared =
        debug_file_find_shared(root, elf_file_has_dwarf(&there) ? &there : &names->debug);
    elf_file_close(&there);
    return names;
}

void names_load(struct names *names, struct progress *progress)
{
    if (names->is_loaded)
        return;
    names->is_loaded = true;
    names->progress = progress;
    if (!names->debug.elf)
        names->debug = debug_file_find(OWN_ROOT, &names->module);
    if (!has_full_symbols(names))
        download_debug_file(names);
    if (!has_full_symbols(names))
        names->debugdata = debugdata_unpack(&names->module);

    const struct elf_file *files[] = {&names->module, &names->debug, &names->debugdata};
    symbols_read(&names->symbols, files, COUNT_OF(files));
}

struct names *names_open(const char *path, const void *bytes, size_t size,
                         struct progress *progress)
{
    struct names *names = names_locate(path, bytes, size, OWN_ROOT, NULL);
    names_load(names, progress);
    return names;
}

void names_close(struct names *names)
{
    if (!names)
        return;
    sources_close(names->sources);
    symbols_free(&names->symbols);
    elf_file_close(&names->writable);
    elf_file_close(&names->debugdata);
    elf_file_close(&names->shared);
    elf_file_close(&names->debug);
    elf_file_close(&names->module);
    free(names);
}

const struct name *names_all(const struct names *names, size_t *count)
{
    *count = names->symbols.sorted.count;
    return names->symbols.sorted.items;
}

const struct name *names_at(const struct names *names, uint64_t address, size_t *count)
{
    const struct name *all = names->symbols.sorted.items;
    size_t first = vector_lower_bound(&names->symbols.sorted, address, address), end = first;
    while (end < names->symbols.sorted.count && all[end].address == address)
        end++;
    *count = end - first;
    return *count ? all + first : NULL;
}

const char *names_symbol(const struct names *names, uint64_t address)
{
    size_t count;
    const struct name *best = names_at(names, address, &count);
    return best ? best->symbol : NULL;
}

static const struct elf_file *file_with_dwarf(struct names *names)
{
    bool is_in_module = elf_file_has_dwarf(&names->module);
    if (!is_in_module)
        download_debug_file(names);
    const struct elf_file *file = is_in_module ? &names->module : &names->debug;
    if (!(is_in_module ? elf_file_has_compressed_sections : elf_file_has_zstd_sections)(file))
        return file;
    names->writable = elf_file_copy_for_libdw(file);
    return &names->writable;
}

static struct sources *sources_of(struct names *names)
{
    if (!names->tried_sources) {
        const struct elf_file *file = file_with_dwarf(names);
        if (!names->shared.elf)
            names->shared = debug_file_find_shared(OWN_ROOT, file);
        if (!names->shared.elf)
            names->shared = debug_file_download_shared(file, names->progress);
        if (elf_file_has_zstd_sections(&names->shared)) {
            struct elf_file packed = names->shared;
            names->shared = elf_file_copy_for_libdw(&packed);
            elf_file_close(&packed);
        }
        names->sources = sources_open(file, &names->shared);
        names->tried_sources = true;
    }
    return names->sources;
}

bool names_have_sources(struct names *names)
{
    return sources_of(names);
}

bool names_have_cheap_sources(struct names *names, uint64_t most_bytes)
{
    if (names->tried_sources)
        return names->sources;
    const struct elf_file *file =
        elf_file_has_dwarf(&names->module) ? &names->module : &names->debug;
    size_t size = 0;
    return elf_file_has_dwarf(file) &&
           (!elf_file_has_compressed_sections(file) ||
            (elf_rawfile(file->elf, &size) && size <= most_bytes)) &&
           sources_of(names);
}

bool names_source(struct names *names, uint64_t address, const char **file, uint32_t *line)
{
    return sources_of(names) && sources_find(names->sources, address, file, line);
}

void names_inlined(struct names *names, uint64_t address, inlined_list *ranges)
{
    if (sources_of(names))
        sources_inlined(names->sources, address, ranges);
}

bool names_prototype(struct names *names, uint64_t address, struct prototype *prototype)
{
    return sources_of(names) && sources_prototype(names->sources, address, prototype);
}
