long plugin_function(long value);

long plugin_function(long value)
{
    return value * 7;
}
