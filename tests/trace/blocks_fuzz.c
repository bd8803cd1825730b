/* Any bytes as a graph, as a listing, and as the payloads and counts that go with them. Each piece
 * of the input starts with a byte for its kind and one for its size. */
#include "trace/descriptions.h"
#include "trace/listing.h"

#define PIECE_OF_PAYLOAD 0

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_payload(const struct block_graphs *graphs, const struct trace_attachment *piece,
                         struct block_position *position)
{
    struct payload payload = {.type = PAYLOAD_BLOCKS, .bytes = piece->bytes, .size = piece->size};
    struct block_reader reader = block_reader_over(graphs, &payload, position);
    uint32_t blocks[7];
    for (size_t count; (count = block_reader_next(&reader, blocks, COUNT_OF(blocks)));)
        while (count--)
            if (blocks[count] >= reader.graph->blocks.count)
                abort();
}

static void read_listing(const struct descriptions *described, const struct block_graph *graph)
{
    struct listing listing;
    listing_load(&listing, described, 0);
    vector_each (block, &graph->blocks) {
        struct cursor code = listing_code_at(&listing, block->address);
        cursor_string(&code);
        listing_line_at(&listing, block->address);
        listing_label_at(&listing, block->address);
    }
    listing_free(&listing);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct descriptions described = {0};
    vector_push(&described.functions, (struct trace_function){.address = 16});
    for (struct cursor in = cursor_over(data, size); cursor_left(&in);) {
        struct trace_attachment piece = {.type = cursor_unsigned(&in, 1)};
        struct cursor bytes = cursor_slice(&in, cursor_unsigned(&in, 1));
        piece.number = piece.type == ATTACHMENT_CODE ? cursor_varint(&bytes) : 0;
        piece.size = bytes.failed ? 0 : cursor_left(&bytes);
        piece.bytes = bytes.at;
        vector_push(&described.attachments, piece);
    }
    struct block_graphs graphs = {0};
    struct block_position position = {0};
    block_graphs_load(&graphs, &described);
    const struct block_graph *graph = block_graph_of(&graphs, 0);
    vector_each (piece, &described.attachments) {
        struct cursor bytes = cursor_over(piece->bytes, piece->size);
        struct block_count count;
        if (piece->type == PIECE_OF_PAYLOAD)
            read_payload(&graphs, piece, &position);
        while (graph && piece->type == ATTACHMENT_BLOCK_COUNTS &&
               block_count_next(&bytes, graph, &count))
            if (count.to != NO_BLOCK && count.to >= graph->blocks.count)
                abort();
    }
    if (graph)
        read_listing(&described, graph);
    block_graphs_free(&graphs);
    descriptions_free(&described);
    return 0;
}
