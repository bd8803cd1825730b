#include "names/elf/sources.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/vector.h"
#include "names/dwarf/prototype.h"

/* Far more than compilers nest, and than the largest functions have. */
#define MOST_SCOPES 128
#define MOST_INLINED (1 << 18)

struct unit {
    Dwarf_Die root;
    Dwarf *holder; /* of its functions: a .dwo file, for split DWARF; NULL until it is indexed */
};

struct unit_range {
    uint64_t start, end;
    size_t unit;
};

struct sources {
    Dwarf *dwarf, *shared_dwarf;
    VECTOR(struct unit) units;
    VECTOR(struct unit_range) ranges; /* by start */
    struct map functions;             /* start of code to offset of entry, in the indexed units */
    char *last_path;
};

/* Linkers give the code that they discard the address 0, 1, -1 or -2. */
static bool is_live(uint64_t start, uint64_t end)
{
    return start > 1 && start < end && start < UINT64_MAX - 1;
}

static int by_start(const void *left, const void *right)
{
    const struct unit_range *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

/* From the units themselves: clang writes no .debug_aranges, which libdw's own search needs. */
static void list_units(struct sources *sources)
{
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(sources->dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;) {
        if (!root.addr)
            continue;
        Dwarf_Addr base, start, end;
        for (ptrdiff_t at = 0; (at = dwarf_ranges(&root, at, &base, &start, &end)) > 0;)
            if (is_live(start, end))
                vector_push(&sources->ranges,
                            (struct unit_range){start, end, sources->units.count});
        vector_push(&sources->units, (struct unit){.root = root});
    }
    vector_sort(&sources->ranges, by_start);
}

struct sources *sources_open(const struct elf_file *file, const struct elf_file *shared)
{
    Dwarf *dwarf = elf_file_has_dwarf(file) ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
    if (!dwarf)
        return NULL;
    struct sources *sources = allocate(1, sizeof *sources);
    sources->dwarf = dwarf;
    if (shared && shared->elf)
        sources->shared_dwarf = dwarf_begin_elf(shared->elf, DWARF_C_READ, NULL);
    if (sources->shared_dwarf)
        dwarf_setalt(dwarf, sources->shared_dwarf);
    list_units(sources);
    return sources;
}

void sources_close(struct sources *sources)
{
    if (!sources)
        return;
    dwarf_end(sources->dwarf);
    dwarf_end(sources->shared_dwarf);
    vector_free(&sources->units);
    vector_free(&sources->ranges);
    map_free(&sources->functions);
    free(sources->last_path);
    free(sources);
}

static struct unit *unit_at(const struct sources *sources, uint64_t address)
{
    size_t after = vector_lower_bound(&sources->ranges, start, address + 1);
    if (after == 0 || address >= sources->ranges.items[after - 1].end)
        return NULL;
    return &sources->units.items[sources->ranges.items[after - 1].unit];
}

static int index_function(Dwarf_Die *function, void *functions)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;)
        if (is_live(start, end))
            *map_insert(functions, start) = dwarf_dieoffset(function);
    return DWARF_CB_OK;
}

/* Unlike dwarf_decl_file, accepts file 0, which is the unit's own file since DWARF 5. */
static const char *declared_file(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die root;
    Dwarf_Half version;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &index) ||
        !dwarf_cu_die(attribute.cu, &root, &version, NULL, NULL, NULL, NULL, NULL) ||
        (index == 0 && version < 5) || dwarf_getsrcfiles(&root, &files, NULL))
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}

static bool function_at(const struct sources *sources, const struct unit *unit, uint64_t address,
                        Dwarf_Die *function)
{
    const uint64_t *offset = unit ? map_find(&sources->functions, address) : NULL;
    return offset && dwarf_offdie(unit->holder, *offset, function);
}

/* Better than the line table, where a function may begin with a line of one that it inlined. */
static const char *find_declaration(struct sources *sources, const struct unit *unit,
                                    uint64_t address, int *line)
{
    Dwarf_Die function;
    if (!function_at(sources, unit, address, &function) || dwarf_decl_line(&function, line))
        return NULL;
    return declared_file(&function);
}

/* For assembly, a missing .dwo file and addresses inside a function. */
static const char *find_in_line_table(struct unit *unit, uint64_t address, int *line)
{
    Dwarf_Line *row = dwarf_getsrc_die(&unit->root, address);
    return row && dwarf_lineno(row, line) == 0 ? dwarf_linesrc(row, NULL, NULL) : NULL;
}

static char *full_path(struct unit *unit, const char *path)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&unit->root, DW_AT_comp_dir, &attribute));
    /* Reproducible builds have a relative folder, which libdw may have put in front already. */
    if (path[0] == '/' || !folder || strncmp(path, folder, strlen(folder)) == 0)
        return string_copy(path);
    return string_format("%s/%s", folder, path);
}

/* libdw would wait for ever if the name were that of a pipe. */
static bool has_split_file(struct unit *unit)
{
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(dwarf_attr(&unit->root, DW_AT_dwo_name, &attribute)
                             ?: dwarf_attr(&unit->root, DW_AT_GNU_dwo_name, &attribute));
    auto_free char *path = name ? full_path(unit, name) : NULL;
    struct stat status;
    return path && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static struct unit *indexed_unit_at(struct sources *sources, uint64_t address)
{
    struct unit *unit = unit_at(sources, address);
    if (!unit || unit->holder)
        return unit;
    Dwarf_Die split = {0};
    if (has_split_file(unit))
        dwarf_cu_info(unit->root.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    Dwarf_Die *parent = split.addr ? &split : &unit->root;
    unit->holder = dwarf_cu_getdwarf(parent->cu);
    dwarf_getfuncs(parent, index_function, &sources->functions, 0);
    return unit;
}

bool sources_prototype(struct sources *sources, uint64_t address, struct prototype *prototype)
{
    Dwarf_Die function;
    return function_at(sources, indexed_unit_at(sources, address), address, &function) &&
           prototype_read(&function, address, prototype);
}

static void add_inlined(Dwarf_Die *call, inlined_list *ranges)
{
    Dwarf_Attribute attribute;
    const char *symbol =
        dwarf_formstring(dwarf_attr_integrate(call, DW_AT_linkage_name, &attribute))
            ?: dwarf_diename(call);
    int line = 0;
    dwarf_decl_line(call, &line);
    const char *file = declared_file(call);
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; symbol && (at = dwarf_ranges(call, at, &base, &start, &end)) > 0;)
        vector_push(ranges, (struct inlined_range){start, end, symbol, file, line});
}

static void find_inlined(Dwarf_Die *scope, unsigned depth, inlined_list *ranges)
{
    Dwarf_Die child;
    if (depth == MOST_SCOPES || dwarf_child(scope, &child))
        return;
    do {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine)
            add_inlined(&child, ranges);
        if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block)
            find_inlined(&child, depth + 1, ranges);
    } while (ranges->count < MOST_INLINED && dwarf_siblingof(&child, &child) == 0);
}

void sources_inlined(struct sources *sources, uint64_t address, inlined_list *ranges)
{
    Dwarf_Die function;
    if (function_at(sources, indexed_unit_at(sources, address), address, &function))
        find_inlined(&function, 0, ranges);
}

bool sources_find(struct sources *sources, uint64_t address, const char **file, uint32_t *line)
{
    struct unit *unit = indexed_unit_at(sources, address);
    if (!unit)
        return false;

    int number = 0;
    const char *path = find_declaration(sources, unit, address, &number);
    if (!path)
        path = find_in_line_table(unit, address, &number);
    if (!path || number <= 0)
        return false;

    free(sources->last_path);
    *file = sources->last_path = full_path(unit, path);
    *line = number;
    return true;
}
