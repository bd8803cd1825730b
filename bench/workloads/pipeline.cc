// Input for the compiler; it is never run. It includes no header, so the work
// is template instantiation, inlining, loop optimisation and exception tables.
struct Overflow {
    int stage;
    long value;
};

template <class T> class Buffer
{
    T *items = nullptr;
    int used = 0, room = 0;

  public:
    Buffer() = default;
    Buffer(const Buffer &) = delete;
    ~Buffer()
    {
        delete[] items;
    }
    int size() const
    {
        return used;
    }
    T &operator[](int i)
    {
        return items[i];
    }
    void add(T value)
    {
        if (used == room) {
            T *larger = new T[room = room * 2 + 4];
            for (int i = 0; i < used; i++)
                larger[i] = items[i];
            delete[] items;
            items = larger;
        }
        items[used++] = value;
    }
    template <class Before> void order(Before before)
    {
        for (int i = 1; i < used; i++)
            for (int j = i; j > 0 && before(items[j], items[j - 1]); j--) {
                T held = items[j];
                items[j] = items[j - 1];
                items[j - 1] = held;
            }
    }
};

template <int N> struct Reading {
    long value;
    int weight[N % 3 + 1];
};

template <int N> long stage(const long *input, int count)
{
    Buffer<Reading<N>> kept;
    long total = 0;
    for (int i = 0; i < count; i++)
        if (input[i] % (N + 2))
            kept.add({input[i] * (N + 3), {i}});
    kept.order([](const auto &a, const auto &b) { return (a.value ^ N) < (b.value ^ N); });
    try {
        for (int i = 0; i < kept.size(); i++) {
            total += kept[i].value / (N + 5) * kept[i].weight[0];
            if (total > (1L << 40) + N)
                throw Overflow{N, total};
        }
        if constexpr (N > 0)
            total ^= stage<N - 1>(input + 1, count - 1);
    } catch (const Overflow &overflow) {
        if (overflow.stage % 4 != N % 4)
            throw;
        total = overflow.value % (N + 7);
    }
    return total;
}

long pipeline(const long *input, int count)
{
    return stage<12>(input, count);
}
