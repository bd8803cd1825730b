// Newer compilers mangle the constraints of these into their names.
template <class T>
concept small = sizeof(T) < 16;

template <small T> T twice(T x)
{
    return x + x;
}

template <class T> T thrice(T x) requires(sizeof(T) > 1)
{
    return 3 * x;
}

int main()
{
    return twice(1) + thrice(2) != 8;
}
