/* .gnu_debugdata: a small xz-compressed ELF file with the symbols that .dynsym lacks. */
#pragma once

#include "names/elf/file.h"

/* The file inside `module`, or "no file". */
struct elf_file debugdata_unpack(const struct elf_file *module);
