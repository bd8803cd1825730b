// Classes that are passed by their address, though they are small, and some that are not.
#include <cstdio>
#include <string>

#define KEPT __attribute__((noinline))

struct Plain {
    long first, second;
    long sum() const
    {
        return first + second;
    }
};

struct Owner {
    long first, second;
    ~Owner()
    {
        std::printf("%ld\n", first);
    }
};

struct Shape {
    int sides;
    KEPT explicit Shape(int count);
    KEPT int operator()(int scale) const;
};

Shape::Shape(int count) : sides(count)
{
}

int Shape::operator()(int scale) const
{
    return sides * scale;
}

KEPT Owner make(Plain plain, Owner owner, std::string text, int last)
{
    return {plain.sum() + owner.first + long(text.size()) + last, 0};
}

int main(int argc, char **)
{
    make({1, 2}, {3, 4}, "five", argc + 5);
    std::printf("%d\n", Shape(argc + 2)(argc + 6));
}
