#include "source/source.h"

#include "target/inspect.h"

void sources_follow_thread(const source_list *sources, int tid)
{
    vector_each (source, sources)
        if ((*source)->follow)
            (*source)->follow(*source, tid);
}

void sources_follow_process(const source_list *sources, int pid)
{
    auto_vector id_list threads = {0};
    process_threads(pid, &threads);
    vector_each (tid, &threads)
        sources_follow_thread(sources, *tid);
}

void sources_place(const source_list *sources, struct placement placement)
{
    vector_each (source, sources)
        if ((*source)->place)
            (*source)->place(*source, &placement);
}

uint64_t sources_yield(const source_list *sources, struct sink sink)
{
    uint64_t records = 0;
    vector_each (source, sources)
        if ((*source)->yield)
            records += (*source)->yield(*source, sink);
    return records;
}
