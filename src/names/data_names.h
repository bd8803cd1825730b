/* Names for what code refers to besides functions: variables, and the slots of imports. */
#pragma once

#include "base/vector.h"
#include "names/elf_file.h"

struct data_name {
    uint64_t address, size;
    const char *symbol; /* points into the file's bytes */
};

typedef VECTOR(struct data_name) data_name_list;

/* By address. The caller frees the vector. */
void data_names_read(const struct elf_file *file, data_name_list *names);

/* The one that holds `address`, or NULL. */
const struct data_name *data_name_at(const data_name_list *names, uint64_t address);
