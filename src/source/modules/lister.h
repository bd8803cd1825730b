/* Puts into the trace what it takes to show a function's code on another machine: its bytes, its
 * source lines, and the names of what it refers to. It reads debug files, so it is for after
 * modules_finish. */
#pragma once

#include "names/linkage.h"
#include "source/modules/modules.h"
#include "trace/listing.h"

struct source_file {
    char *path;
    VECTOR(char *) lines;
};

/* Start with `{.writer = …, .module = …}`. */
struct lister {
    struct trace_writer *writer;
    struct descriptions *described; /* or NULL; takes it all, in place of a writer */
    struct module *module;
    struct linkage *linkage; /* NULL until it is needed */
    VECTOR(struct source_file) sources;
    uint64_t most_unpacked; /* it gives no lines if they take more DWARF; 0 for no limit */
};

void lister_free(struct lister *lister);

/* Reads the line from its file. Of the module, this needs only the path and the identity. */
struct source_line lister_with_text(struct lister *lister, struct source_line line);

/* For the blocks of the graph, which is of a function in the lister's module. */
void lister_write(struct lister *lister, const struct block_graph *graph);

/* The same for the function `id` that is at `code`, with its fragments. */
void lister_write_function(struct lister *lister, uint32_t id, struct range code);

/* For a reader: does that from the module's file, if the same build of it is still there. */
bool lister_add_from_file(struct descriptions *described, uint32_t id);

/* A name for code at `address` that has no symbol, such as `puts@plt`, to free; or NULL. */
char *lister_import_name(struct lister *lister, uint64_t address);

/* This needs no debug file, and may come at any time. */
void write_block_graph(struct trace_writer *writer, const struct block_graph *graph);

/* The start of the text there, in quotes, for the caller to free; or NULL. */
char *lister_quoted_string(const struct image *image, uint64_t address);
