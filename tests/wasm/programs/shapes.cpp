#include <algorithm>
#include <cstdio>
#include <vector>

#define KEEP __attribute__((noinline, optnone))

namespace shapes
{
struct Shape {
    virtual int area() const = 0;
};

struct Square : Shape {
    KEEP int area() const override
    {
        return 4;
    }
};

template <typename T> KEEP T twice(T value)
{
    return value + value;
}
} // namespace shapes

static int comparisons;

KEEP static bool before(int left, int right)
{
    comparisons++;
    return left < right;
}

int main()
{
    shapes::Square square;
    const shapes::Shape &shape = square;
    std::vector<int> numbers;
    numbers.reserve(100);
    for (int i = 0; i < 100; i++)
        numbers.push_back(shapes::twice(i * 37 % 101) + shape.area());
    std::sort(numbers.begin(), numbers.end(), before);
    std::printf("%d\n", comparisons);
}
