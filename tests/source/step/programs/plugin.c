long plugged(long n);

long plugged(long n)
{
    return 3 * n + 1000000;
}
