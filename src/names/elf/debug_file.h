/* Finds separate debug files where gdb would. Each search gives "no file" unless what it finds
 * belongs to the very build that was asked for. */
#pragma once

#include "base/progress.h"
#include "names/elf/file.h"

/* By build id, then by .gnu_debuglink. `root` is as for file_open_in. */
struct elf_file debug_file_find(int root, const struct elf_file *module);

/* From debuginfod, if the user has named a server. `label` is for the progress display. */
struct elf_file debug_file_download(struct build_id id, const char *label,
                                    struct progress *progress);

/* The file into which dwz moved what `debug` shares with others, by the name and build id that
 * `debug` gives for it. */
struct elf_file debug_file_find_shared(int root, const struct elf_file *debug);
struct elf_file debug_file_download_shared(const struct elf_file *debug, struct progress *progress);
