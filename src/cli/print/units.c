#include "cli/print/units.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"

enum {
    THOUSAND = 1000,
    /* As short as any rounded count. */
    LARGEST_EXACT_SHORT_COUNT = 9999,
};

struct figure format_figure(const char *format, ...)
{
    struct figure figure;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(figure.text, sizeof figure.text, format, arguments);
    va_end(arguments);
    return figure;
}

/* Three significant digits, in the largest of the units that keeps the number at 1 or above. Each
 * unit is a thousand of the one before. */
static struct figure format_scaled(uint64_t value, const char *const *units, size_t unit_count)
{
    if (value < THOUSAND)
        return format_figure("%" PRIu64 "%s", value, units[0]);
    double scaled = (double)value;
    size_t unit = 0;
    /* The limits are where rounding would add a digit. */
    for (; scaled >= 999.5 && unit + 1 < unit_count; unit++)
        scaled /= THOUSAND;
    int decimals = (scaled < 99.95) + (scaled < 9.995);
    return format_figure("%.*f%s", decimals, scaled, units[unit]);
}

struct figure format_duration(uint64_t ns)
{
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    return format_scaled(ns, units, COUNT_OF(units));
}

struct figure format_size(uint64_t bytes)
{
    static const char *const units[] = {" B", " kB", " MB", " GB", " TB"};
    return format_scaled(bytes, units, COUNT_OF(units));
}

struct figure format_short_count(uint64_t count)
{
    static const char *const units[] = {"", "k", "M", "G", "T"};
    if (count > LARGEST_EXACT_SHORT_COUNT)
        return format_scaled(count, units, COUNT_OF(units));
    return format_figure("%" PRIu64, count);
}

struct figure format_count(uint64_t count)
{
    struct figure digits = format_figure("%" PRIu64, count), figure = {{0}};
    for (size_t from = 0, to = 0, length = strlen(digits.text); from < length; from++) {
        if (from && (length - from) % 3 == 0)
            figure.text[to++] = ',';
        figure.text[to++] = digits.text[from];
    }
    return figure;
}

struct figure format_counted(uint64_t count, const char *noun)
{
    return format_figure("%s %s%s", format_count(count).text, noun, plural(count));
}

struct figure format_share(uint64_t part, uint64_t whole)
{
    double percent = whole ? 100 * (double)part / (double)whole : 0;
    return format_figure("%.*f%%", percent < 99.95, percent);
}

struct figure format_repeats(uint64_t count)
{
    return count > 1 ? format_figure(" ×%" PRIu64, count) : (struct figure){""};
}

char *format_bar(size_t steps)
{
    static const char *const cells[BAR_STEPS_PER_CELL] = {"▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    buffer bar = {0};
    for (; steps; steps -= MIN(steps, BAR_STEPS_PER_CELL))
        buffer_text(&bar, cells[MIN(steps, BAR_STEPS_PER_CELL) - 1]);
    return buffer_finish(&bar);
}

char *format_share_bar(uint64_t part, uint64_t whole, unsigned cells)
{
    double share = MIN((double)part / (double)MAX(whole, 1), 1);
    return format_bar((size_t)(share * cells * BAR_STEPS_PER_CELL + 0.5));
}
