// C++20 coroutines become ramp, resume and destroy functions that dispatch through
// jump tables and hand control to each other with indirect tail jumps.
// requires: clang++
// build: g++ -std=c++20 -O2 {src} -o {out}
// build: g++ -std=c++20 -O0 {src} -o {out}
// build: clang++ -w -std=c++20 -O2 {src} -o {out}
// calls: leaf=1000 failing=10 drive=10 after=10
// nest: main>after
// never: leaf>leaf
// never: drive>after
// never: failing>leaf
#include <coroutine>
#include <cstdio>
#define KEEP extern "C" __attribute__((noinline, noipa))

static volatile long total;
KEEP void leaf(int x)
{
    total = total + x;
}
KEEP void failing(int x)
{
    if (x >= 0)
        throw x;
}
KEEP void after()
{
    total = total * 3 % 1000003;
}

struct Task {
    struct promise_type;
    using Handle = std::coroutine_handle<promise_type>;
    struct Finish : std::suspend_always {
        std::coroutine_handle<> await_suspend(Handle h) noexcept
        {
            return h.promise().waiter;
        }
    };
    struct promise_type {
        std::coroutine_handle<> waiter = std::noop_coroutine();
        Task get_return_object()
        {
            return {Handle::from_promise(*this)};
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        Finish final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
            total = total + 1000;
        }
    };
    Handle handle;
    bool await_ready()
    {
        return false;
    }
    Handle await_suspend(std::coroutine_handle<> h)
    {
        handle.promise().waiter = h;
        return handle;
    }
    void await_resume()
    {
        handle.destroy();
    }
};

Task child(int i)
{
    if (i == 50)
        failing(i);
    co_return;
}

Task parent()
{
    for (int i = 0; i < 100; i++) {
        co_await child(i);
        leaf(i);
        if (i % 10 == 0)
            co_await std::suspend_always{};
    }
}

KEEP int drive()
{
    Task task = parent();
    int resumes = 0;
    for (; !task.handle.done(); resumes++)
        task.handle.resume();
    task.handle.destroy();
    return resumes;
}

int main()
{
    int resumes = 0;
    for (int i = 0; i < 10; i++) {
        resumes += drive();
        after();
    }
    std::printf("%ld %d\n", total, resumes);
}
