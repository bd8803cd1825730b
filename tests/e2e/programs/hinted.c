#include <stdio.h>
#include <stdlib.h>

__attribute__((noipa)) static int read_settings(void)
{
    return getenv("SETTINGS_FILE") ? puts("found the settings") + 1 : 0;
}

int main(void)
{
    return read_settings();
}
