#include "source/kernel/symbols.h"
#include "base/text.h"

/* Where no symbol of the same module follows, we only know that code is mapped by the page. */
#define LAST_FUNCTION_BYTES 4096
/* A line is seldom shorter. */
#define USUAL_LINE_BYTES 36

static char *read_address(char *at, uint64_t *address)
{
    for (*address = 0;; at++) {
        bool is_digit = *at >= '0' && *at <= '9';
        if (!is_digit && (*at < 'a' || *at > 'f'))
            return at;
        *address = *address << 4 | (is_digit ? *at - '0' : *at - 'a' + 10);
    }
}

/* "ADDRESS TYPE NAME", and perhaps "\t[MODULE]". What is no function gets no name: it only ends the
 * one before it. */
static bool read_line(char *line, struct kernel_symbol *symbol)
{
    char *at = read_address(line, &symbol->address);
    if (!symbol->address || at - line > 16 || at[0] != ' ' || !at[1] || at[2] != ' ' || !at[3])
        return false;
    char type = at[1], *name = at + 3, *module = strchr(name, '\t');
    symbol->module = "";
    if (module) {
        *module++ = 0;
        module += *module == '[';
        module[strcspn(module, "]")] = 0;
        symbol->module = module;
    }
    bool is_code = type == 't' || type == 'T' || type == 'w' || type == 'W';
    bool is_padding = text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_");
    bool is_end = strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0;
    symbol->name = is_code && !is_padding && !is_end && *name ? name : NULL;
    symbol->is_global = type == 'T';
    return true;
}

static bool is_generated(const struct kernel_symbol *symbol)
{
    return *symbol->module &&
           (strcmp(symbol->module, "bpf") == 0 || text_starts_with(symbol->module, "__builtin__"));
}

/* Among the names of one address, a programmer knows the plainest. The linker's marks come last. */
static size_t obscurity(const struct kernel_symbol *symbol)
{
    if (!symbol->name)
        return SIZE_MAX;
    size_t underscores = strspn(symbol->name, "_");
    if (underscores && (strstr(symbol->name, "_text_") || strcmp(symbol->name, "_text") == 0 ||
                        strcmp(symbol->name, "_stext") == 0))
        return SIZE_MAX - 1;
    return 2 * underscores + !symbol->is_global;
}

static int by_address(const void *a, const void *b)
{
    return COMPARE(((const struct kernel_symbol *)a)->address,
                   ((const struct kernel_symbol *)b)->address);
}

/* The kernel's own symbols come first and in order, so only the modules' need sorting. */
static void sort(struct kernel_symbol *all, size_t count)
{
    size_t sorted = MIN(count, 1);
    while (sorted < count && all[sorted - 1].address <= all[sorted].address)
        sorted++;
    uint64_t least = UINT64_MAX;
    for (size_t i = sorted; i < count; i++)
        least = MIN(least, all[i].address);
    while (sorted && all[sorted - 1].address > least)
        sorted--;
    if (sorted < count)
        qsort(all + sorted, count - sorted, sizeof *all, by_address);
}

static uint32_t size_of(const struct kernel_symbol *symbol, const struct kernel_symbol *next)
{
    uint64_t gap = (next ? next->address : UINT64_MAX) - symbol->address;
    bool is_last =
        !next || gap > KERNEL_FUNCTION_MOST_BYTES || strcmp(symbol->module, next->module) != 0;
    return is_last ? MIN(gap, LAST_FUNCTION_BYTES) : gap;
}

static void keep_functions(struct kernel_symbols *symbols)
{
    struct kernel_symbol *all = symbols->functions.items;
    size_t count = symbols->functions.count, kept = 0;
    for (size_t first = 0, next; first < count; first = next) {
        struct kernel_symbol best = all[first];
        for (next = first + 1; next < count && all[next].address == best.address; next++)
            if (obscurity(&all[next]) < obscurity(&best))
                best = all[next];
        if (!best.name)
            continue;
        best.size = size_of(&best, next < count ? &all[next] : NULL);
        all[kept++] = best;
    }
    symbols->functions.count = kept;
}

void kernel_symbols_parse(char *text, bool is_old, struct kernel_symbols *symbols)
{
    *symbols = (struct kernel_symbols){.text = text, .lacks_generated = is_old};
    vector_reserve(&symbols->functions, text ? strlen(text) / USUAL_LINE_BYTES : 0);
    for (char *line; (line = strsep(&text, "\n"));) {
        struct kernel_symbol symbol = {0};
        if (read_line(line, &symbol) && !(is_old && is_generated(&symbol)))
            vector_push(&symbols->functions, symbol);
    }
    sort(symbols->functions.items, symbols->functions.count);
    keep_functions(symbols);
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    free(symbols->text);
    vector_free(&symbols->functions);
    *symbols = (struct kernel_symbols){0};
}

const struct kernel_symbol *kernel_symbols_find(const struct kernel_symbols *symbols,
                                                uint64_t address)
{
    size_t after = vector_lower_bound(&symbols->functions, address, address + 1);
    const struct kernel_symbol *before = after ? &symbols->functions.items[after - 1] : NULL;
    return before && address - before->address < before->size ? before : NULL;
}
