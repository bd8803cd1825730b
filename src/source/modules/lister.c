#include "source/modules/lister.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/sort.h"
#include "base/text.h"
#include "isa/decode.h"
#include "names/demangle.h"
#include "names/names.h"
#include "source/modules/selection.h"
#include "trace/descriptions.h"

enum {
    /* Amalgamations have ten megabytes. */
    SOURCE_MOST_BYTES = 64 << 20,
    /* More would not fit on a screen. */
    LINE_MOST_BYTES = 200,
    STRING_MOST_BYTES = 40,
    /* Shorter text is as likely a number. */
    STRING_LEAST_BYTES = 3,
};

void lister_free(struct lister *lister)
{
    vector_each (source, &lister->sources) {
        vector_each (line, &source->lines)
            free(*line);
        vector_free(&source->lines);
        free(source->path);
    }
    vector_free(&lister->sources);
    linkage_close(take(lister->linkage));
}

static void attach(const struct lister *lister, struct trace_attachment attachment)
{
    if (attachment.size && !lister->described) {
        trace_write_attachment(lister->writer, &attachment);
    } else if (attachment.size) {
        void *copy = memcpy(allocate(attachment.size, 1), attachment.bytes, attachment.size);
        attachment.bytes = vector_push(&lister->described->storage, copy);
        vector_push(&lister->described->attachments, attachment);
    }
}

void write_block_graph(struct trace_writer *writer, const struct block_graph *graph)
{
    auto_vector buffer bytes = {0};
    block_graph_write(&bytes, graph);
    attach(&(struct lister){.writer = writer},
           (struct trace_attachment){ATTACHMENT_BLOCK_GRAPH, graph->function, graph->method,
                                     bytes.items, bytes.count});
}

static void read_source(const struct lister *lister, struct source_file *source)
{
    struct stat status;
    if (stat(source->path, &status) || !S_ISREG(status.st_mode) ||
        status.st_size > SOURCE_MOST_BYTES)
        return;
    if (status.st_mtime > lister->module->identity.st_mtime) {
        auto_free char *note =
            string_format("%s is newer than %s, so its lines are given by number alone",
                          source->path, basename(lister->module->path));
        /* Nobody has asked for the code of what was only sampled. */
        if (lister->writer && !lister->most_unpacked)
            trace_write_note(lister->writer, &(struct trace_note){.text = note});
        return;
    }
    FILE *file = fopen(source->path, "re");
    auto_free char *line = NULL;
    for (size_t room = 0; file && getline(&line, &room, file) > 0;) {
        const char *text = line + strspn(line, " \t");
        size_t size = strcspn(text, "\r\n");
        vector_push(&source->lines, string_format("%.*s", (int)MIN(size, LINE_MOST_BYTES), text));
    }
    if (file)
        fclose(file);
}

static const struct source_file *source_named(struct lister *lister, const char *path)
{
    vector_each (source, &lister->sources)
        if (strcmp(source->path, path) == 0)
            return source;
    vector_push(&lister->sources, (struct source_file){.path = string_copy(path)});
    read_source(lister, vector_last(&lister->sources));
    return vector_last(&lister->sources);
}

struct source_line lister_with_text(struct lister *lister, struct source_line line)
{
    const struct source_file *source = source_named(lister, line.file);
    line.file = source->path;
    line.text = line.number - 1 < source->lines.count ? source->lines.items[line.number - 1] : "";
    return line;
}

static struct source_line line_at(struct lister *lister, uint64_t address)
{
    struct source_line line = {.address = address};
    struct names *names = module_names(lister->module, NULL);
    return names_source(names, address, &line.file, &line.number)
               ? lister_with_text(lister, line)
               : (struct source_line){.address = address};
}

static char *data_name(struct lister *lister, uint64_t address)
{
    const struct module *module = lister->module;
    if (!lister->linkage)
        lister->linkage = linkage_open(module->image.bytes, module->image.size);
    const struct data_name *found = linkage_data_at(lister->linkage, address);
    auto_free char *name = found ? demangle(found->symbol) : NULL;
    if (!found || found->address == address)
        return take(name);
    return string_format("%s+0x%" PRIx64, name, address - found->address);
}

static bool decode_at(const struct lister *lister, uint64_t address, struct insn *insn)
{
    struct cursor code = image_at(&lister->module->image, address);
    return cursor_left(&code) && insn_decode(code.at, cursor_left(&code), address, insn);
}

char *lister_import_name(struct lister *lister, uint64_t address)
{
    struct insn insn;
    if (decode_at(lister, address, &insn) && insn.kind == INSN_LANDING)
        address += insn.length;
    if (!decode_at(lister, address, &insn) || insn.kind != INSN_JUMP_INDIRECT || !insn.relative_at)
        return NULL;
    auto_free char *name = data_name(lister, insn.target);
    return name ? linkage_thunk_name(name) : NULL;
}

char *lister_quoted_string(const struct image *image, uint64_t address)
{
    struct cursor data = image_at(image, address);
    const char *text = cursor_string(&data);
    if (strlen(text) < STRING_LEAST_BYTES || !text_is_plain(text))
        return NULL;
    auto_free char *start = string_format("%.*s", STRING_MOST_BYTES, text);
    buffer quoted = {0};
    text_append_json(&quoted, start);
    const char *end = text[strlen(start)] ? "…" : "";
    buffer_string(&quoted, end);
    return (char *)quoted.items;
}

static char *name_of(struct lister *lister, uint64_t address, bool may_be_string)
{
    const char *symbol = names_symbol(module_names(lister->module, NULL), address);
    if (symbol)
        return demangle(symbol);
    char *name = data_name(lister, address);
    if (!name && range_contains(lister->module->image.code_span, address))
        name = lister_import_name(lister, address);
    return name || !may_be_string ? name : lister_quoted_string(&lister->module->image, address);
}

static void add_labels(struct lister *lister, const struct insn *insn, struct map *labelled,
                       buffer *labels)
{
    const struct image *image = &lister->module->image;
    const uint64_t addresses[] = {insn->target, insn->constants[0], insn->constants[1]};
    bool may_be_string = !insn_has_target(insn->kind) && !insn->accesses_target;
    for (size_t i = 0; i < (image->fixed_address ? COUNT_OF(addresses) : 1); i++) {
        if (!addresses[i] || !range_contains(image->span, addresses[i]) ||
            (*map_insert(labelled, addresses[i]))++)
            continue;
        auto_free char *name = name_of(lister, addresses[i], may_be_string);
        if (name)
            listing_add_label(labels, (struct label){addresses[i], name});
    }
}

static void write_code(const struct lister *lister, const struct block_graph *graph)
{
    for (size_t next = 0; next < graph->blocks.count;) {
        uint64_t start = graph->blocks.items[next].address, end = start;
        for (; next < graph->blocks.count && graph->blocks.items[next].address <= end; next++)
            end = MAX(end, graph->blocks.items[next].address + graph->blocks.items[next].size);
        struct cursor code = image_at(&lister->module->image, start);
        attach(lister, (struct trace_attachment){ATTACHMENT_CODE, graph->function, start, code.at,
                                                 MIN(cursor_left(&code), end - start)});
    }
}

void lister_write(struct lister *lister, const struct block_graph *graph)
{
    if (!module_is_intact(lister->module))
        return;
    write_code(lister, graph);
    auto_vector buffer lines = {0};
    auto_vector buffer labels = {0};
    struct map labelled = {0};
    struct source_line last = {0};
    struct insn insn;
    bool has_lines =
        !lister->most_unpacked ||
        names_have_cheap_sources(module_names(lister->module, NULL), lister->most_unpacked);
    vector_each (block, &graph->blocks) {
        for (uint64_t at = block->address;
             at - block->address < block->size && decode_at(lister, at, &insn); at += insn.length) {
            struct source_line line = has_lines ? line_at(lister, at) : last;
            if (line.number != last.number || line.file != last.file)
                listing_add_line(&lines, line);
            last = line;
            add_labels(lister, &insn, &labelled, &labels);
        }
    }
    map_free(&labelled);
    attach(lister, (struct trace_attachment){ATTACHMENT_LINES, graph->function, 0, lines.items,
                                             lines.count});
    attach(lister, (struct trace_attachment){ATTACHMENT_LABELS, graph->function, 0, labels.items,
                                             labels.count});
}

void lister_write_function(struct lister *lister, uint32_t id, struct range code)
{
    const struct module *module = lister->module;
    uint32_t index = module_function_around(module, code.start);
    struct block_graph graph = {.function = id};
    if (code.end > code.start)
        vector_push(&graph.blocks,
                    (struct basic_block){.address = code.start, .size = code.end - code.start});
    vector_each (fragment, &module->plan.fragments)
        if (fragment->function == index)
            vector_push(
                &graph.blocks,
                (struct basic_block){.address = module->image.code_span.start + fragment->start,
                                     .size = fragment->end - fragment->start});
    vector_sort_by(&graph.blocks, address);
    lister_write(lister, &graph);
    block_graph_free(&graph);
}

bool lister_add_from_file(struct descriptions *described, uint32_t id)
{
    const struct trace_function *function = &described->functions.items[id];
    if (!function->size || function->module >= described->modules.count)
        return false;
    const struct trace_module *known = &described->modules.items[function->module];
    auto_close int fd = *known->build_id && *known->path == '/'
                            ? open(known->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                            : -1;
    struct stat identity;
    if (fd < 0 || fstat(fd, &identity) || !S_ISREG(identity.st_mode))
        return false;
    struct module *module = allocate(1, sizeof *module);
    *module = (struct module){.path = string_copy(known->path), .identity = identity};
    auto_error struct error *err = image_open(fd, &module->image);
    struct lister lister = {.described = described, .module = module};
    bool is_same = !err && strcmp(module->image.build_id, known->build_id) == 0;
    if (is_same)
        lister_write_function(
            &lister, id, (struct range){function->address, function->address + function->size});
    lister_free(&lister);
    module_free(module);
    return is_same;
}
