#include "target/linux/proc_text.h"

#include <string.h>

#include "base/buffer.h"

void parse_mappings(char *maps, mapping_list *mappings)
{
    for (char *line; (line = strsep(&maps, "\n"));) {
        struct mapping mapping = {.start = strtoull(line, &line, 16)};
        if (*line != '-')
            continue;
        mapping.end = strtoull(line + 1, &line, 16);
        if (strlen(line) < strlen(" rwxp "))
            continue;
        mapping.is_readable = line[strlen(" ")] == 'r';
        mapping.is_executable = line[strlen(" rw")] == 'x';
        mapping.file_offset = strtoull(line + strlen(" rwxp"), &line, 16);
        char *inode = *line ? strchr(line + 1, ' ') : NULL;
        mapping.inode = inode ? strtoull(inode, NULL, 10) : 0;
        mapping.path = line + strcspn(line, "/[");
        vector_push(mappings, mapping);
    }
}

const char *status_field(const char *status, const char *field)
{
    auto_free char *label = string_format("\n%s:", field);
    const char *found = status ? strstr(status, label) : NULL;
    return found ? found + strlen(label) : NULL;
}

long status_number_from_end(const char *status, const char *field, int skipped)
{
    const char *value = status_field(status, field);
    const char *at = value ? value + strcspn(value, "\n") : NULL;
    for (int i = 0; at && i <= skipped; i++)
        at = memrchr(value, '\t', at - value);
    return at ? strtol(at, NULL, 10) : 0;
}

uint64_t sched_number(const char *sched, const char *field)
{
    const uint64_t millisecond_ns = 1000000;
    auto_free char *label = string_format("\n%s ", field);
    const char *line = sched ? strstr(sched, label) : NULL;
    char *at = line ? strchr(line, ':') : NULL;
    uint64_t number = at ? strtoull(at + 1, &at, 10) : 0;
    return at && *at == '.' ? number * millisecond_ns + strtoull(at + 1, NULL, 10) : number;
}

uint64_t stat_number(const char *stat, int place)
{
    /* The name may hold spaces and brackets. */
    const char *at = stat ? strrchr(stat, ')') : NULL;
    for (int field = 0; at && field < place; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

char stat_state(const char *stat)
{
    const char *at = stat ? strrchr(stat, ')') : NULL;
    return at && at[1] ? at[2] : 0;
}
