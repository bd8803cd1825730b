#include "base/text.h"
#include "export/paths.h"
#include "export/sink.h"

struct frame_name {
    char *text;
    uint32_t function;
};

static int by_text(const void *left, const void *right)
{
    const struct frame_name *a = left, *b = right;
    return strcmp(a->text, b->text);
}

/* The format has no escapes, and a semicolon would split the frame: Rust has them in `[u8; 4]`. */
static char *frame_text(const char *name)
{
    char *text = text_printable(name);
    for (char *semicolon = strchr(text, ';'); semicolon; semicolon = strchr(semicolon, ';'))
        *semicolon = ':';
    return text;
}

/* Frames are names alone, so functions that share one must share their lines. */
static uint32_t *find_namesakes(char *const *texts, size_t count)
{
    auto_vector VECTOR(struct frame_name) names = {0};
    for (uint32_t function = 0; function < count; function++)
        vector_push(&names, (struct frame_name){texts[function], function});
    vector_sort(&names, by_text);
    uint32_t *same_as = allocate(count, sizeof *same_as);
    vector_each (name, &names) {
        bool repeats = name > names.items && by_text(name - 1, name) == 0;
        same_as[name->function] = repeats ? same_as[name[-1].function] : name->function;
    }
    return same_as;
}

static struct error *write_paths(struct export_job *job, const struct tree *tree,
                                 char *const *texts)
{
    struct sink sink = {.fd = job->fd};
    auto_vector buffer path = {0};
    auto_vector VECTOR(size_t) path_sizes = {0}; /* by depth */
    size_t depth = 0;
    for (uint32_t at = tree_next(tree, TREE_ROOT, &depth); at && sink_drain(&sink);
         at = tree_next(tree, at, &depth)) {
        const struct tree_node *node = &tree->nodes.items[at];
        vector_resize(&path_sizes, depth + 1);
        path.count = path_sizes.items[depth - 1];
        if (path.count)
            vector_push(&path, ';');
        buffer_text(&path, texts[node->function]);
        if (node->is_kernel)
            append_literal(&path, "_[k]");
        else if (node->is_inlined)
            append_literal(&path, "_[i]");
        path_sizes.items[depth] = path.count;

        uint64_t waited = off_cpu_sum(tree_off_cpu(tree, node)->self_ns);
        uint64_t ns = job->off_cpu ? waited : node->self_ns - (job->on_cpu ? waited : 0);
        if ((job->off_cpu || job->on_cpu) && !ns)
            continue;
        buffer_bytes(&sink.pending, path.items, path.count);
        vector_push(&sink.pending, ' ');
        buffer_decimal(&sink.pending, ns);
        vector_push(&sink.pending, '\n');
        paths_count(job, tree);
    }
    progress_finish(job->progress);
    return sink_close(&sink, NULL, &job->bytes);
}

struct error *export_folded(struct export_job *job)
{
    size_t count = job->trace->described.functions.count;
    auto_free char **texts = allocate(count, sizeof *texts);
    for (uint32_t function = 0; function < count; function++)
        texts[function] = frame_text(trace_function_name(job->trace, function));
    auto_free uint32_t *same_as = find_namesakes(texts, count);

    struct tree tree;
    struct error *error = paths_build(job, same_as, &tree);
    if (!error)
        error = write_paths(job, &tree, texts);
    tree_free(&tree);
    for (uint32_t function = 0; function < count; function++)
        free(texts[function]);
    return error;
}
