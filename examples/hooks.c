/* Hooks a function by its address for a while, and watches its argument from a handler.
 *
 *   cc hooks.c $(pkg-config --cflags --libs fluoro) && ./a.out && fluoro report */
#include <fluoro.h>
#include <stdio.h>

__attribute__((noinline)) int load_level(int number);

int load_level(int number)
{
    return printf("loading level %d\n", number);
}

static void on_argument(void *function, uint64_t first_argument, void *context)
{
    (void)function;
    fprintf(context, "the handler saw %d\n", (int)first_argument);
}

int main(void)
{
    struct fluoro_handlers handlers = {
        .size = sizeof handlers, .context = stdout, .argument = on_argument};
    if (fluoro_start(NULL) || fluoro_set_handlers(&handlers) ||
        fluoro_install_at((void *)load_level, "Game::LoadLevel")) {
        fprintf(stderr, "%s\n", fluoro_last_error());
        return 1;
    }
    load_level(1);
    load_level(2);
    fluoro_uninstall_at((void *)load_level);
    load_level(3);
    return fluoro_stop() != 0;
}
