#include "source/wasm/blocks.h"

#include "names/bare_dwarf.h"
#include "source/modules/lister.h"
#include "wasm/naming.h"

static void write_lines(struct lister *lister, struct bare_dwarf *dwarf, uint64_t code_offset,
                        const struct block_graph *graph)
{
    auto_vector buffer lines = {0};
    struct source_line last = {0};
    vector_each (block, &graph->blocks) {
        for (uint64_t at = block->address; at - block->address < block->size; at++) {
            struct source_line line = {.address = at};
            line = bare_dwarf_source(dwarf, at - code_offset, &line.file, &line.number)
                       ? lister_with_text(lister, line)
                       : (struct source_line){.address = at};
            if (line.number != last.number || line.file != last.file)
                listing_add_line(&lines, line);
            last = line;
        }
    }
    trace_write_attachment(
        lister->writer,
        &(struct trace_attachment){ATTACHMENT_LINES, graph->function, 0, lines.items, lines.count});
}

void wasm_blocks_write(const struct wasm_stream *stream)
{
    const struct wasm_module *module = stream->module;
    const struct wasm_block *blocks = module->blocks.items;
    struct bare_dwarf *dwarf = module->blocks.count ? wasm_open_dwarf(module) : NULL;
    struct module file = {.path = (char *)module->path};
    struct lister lister = {.writer = stream->encoder.writer, .module = &file};
    stat(file.path, &file.identity);
    for (size_t i = 0; i < module->blocks.count;) {
        uint32_t function = blocks[i].function;
        cleanup_with(block_graph_free) struct block_graph graph = {
            .function = stream->ids[function] - 1, .method = BLOCKS_BY_GUEST_COUNTERS};
        auto_vector buffer counts = {0};
        for (; i < module->blocks.count && blocks[i].function == function; i++) {
            if (stream->block_runs[i])
                block_count_write(&counts, (struct block_count){NO_BLOCK, graph.blocks.count,
                                                                stream->block_runs[i]});
            vector_push(&graph.blocks,
                        (struct basic_block){.address = blocks[i].offset, .size = blocks[i].size});
        }
        if (!counts.count || !stream->ids[function])
            continue;
        write_block_graph(lister.writer, &graph);
        trace_write_attachment(lister.writer,
                               &(struct trace_attachment){ATTACHMENT_BLOCK_COUNTS, graph.function,
                                                          0, counts.items, counts.count});
        if (dwarf)
            write_lines(&lister, dwarf, wasm_code_offset(module), &graph);
    }
    lister_free(&lister);
    if (dwarf)
        bare_dwarf_close(dwarf);
}
