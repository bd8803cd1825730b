/* Prints a trace's blocks in order, as `FRAME FUNCTION ADDRESS`. */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/walk.h"
#include "trace/basic_blocks.h"

struct printer {
    struct visitor visitor;
    struct trace *trace;
    struct block_graphs graphs;
    VECTOR(struct block_position) positions; /* by mark */
};

static void enter(struct visitor *self, const struct track *track __attribute__((unused)),
                  struct frame *frame)
{
    struct printer *printer = (struct printer *)self;
    frame->mark = printer->positions.count;
    vector_push(&printer->positions, (struct block_position){0});
}

static void leave(struct visitor *self __attribute__((unused)),
                  const struct track *track __attribute__((unused)),
                  const struct frame *frame __attribute__((unused)))
{
}

static void take_payload(struct visitor *self, const struct track *track __attribute__((unused)),
                         struct frame *frame, const struct payload *payload)
{
    struct printer *printer = (struct printer *)self;
    if (payload->type != PAYLOAD_BLOCKS)
        return;
    struct block_reader reader =
        block_reader_over(&printer->graphs, payload, &printer->positions.items[frame->mark]);
    for (uint32_t block; block_reader_next(&reader, &block, 1);)
        printf("%s\t%s\t%" PRIu64 "\n",
               frame->function == NO_FUNCTION
                   ? ""
                   : trace_function_name(printer->trace, frame->function),
               trace_function_name(printer->trace, reader.graph->function),
               reader.graph->blocks.items[block].address);
    printer->trace->damaged |= reader.has_gap;
}

int main(void)
{
    auto_trace struct trace *trace = NULL;
    auto_error struct error *error = trace_open("trace.fluoro", NULL, &trace);
    if (error)
        return EXIT_FAILURE;
    struct printer printer = {.visitor = {enter, leave, .payload = take_payload}, .trace = trace};
    vector_push(&printer.positions, (struct block_position){0});
    trace->damaged |= !block_graphs_load(&printer.graphs, &trace->described);
    error = walk_trace(trace, &SELECT_ALL, &printer.visitor, NULL);
    block_graphs_free(&printer.graphs);
    vector_free(&printer.positions);
    return error || !trace_is_complete(trace) || trace->lost_events ? EXIT_FAILURE : EXIT_SUCCESS;
}
