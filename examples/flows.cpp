// Follows each job from the thread that queues it to the one that runs it. It starts no recording:
//
//   c++ flows.cpp $(pkg-config --cflags --libs fluoro) && fluoro record ./a.out
//   fluoro export --format chrome -o flows.json
#include <fluoro.h>

#include <thread>

static void work(uint64_t job)
{
    fluoro_thread_name("worker");
    FLUORO_ZONE("run job");
    fluoro_flow_end(job);
}

int main()
{
    for (uint64_t job = 1; job <= 3; job++) {
        FLUORO_ZONE("queue job");
        fluoro_flow_begin(job);
        std::thread(work, job).join();
    }
}
