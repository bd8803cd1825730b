/* An interpreter reports its guest's calls, under names that it only learns at run time.
 *
 *   cc interpreter.c $(pkg-config --cflags --libs fluoro) && ./a.out && fluoro report --tree */
#include <fluoro.h>
#include <stdio.h>

/* Each letter of a body calls that word. */
static struct word {
    const char *body;
    struct fluoro_site *site;
} words[] = {{"bbc", NULL}, {"ccc", NULL}, {"", NULL}};

static void call(const struct word *word)
{
    fluoro_zone_begin(word->site);
    for (const char *next = word->body; *next; next++)
        call(&words[*next - 'a']);
    fluoro_zone_end(word->site);
}

int main(void)
{
    for (unsigned i = 0; i < sizeof words / sizeof *words; i++) {
        char name[16];
        snprintf(name, sizeof name, "word %c", 'a' + i);
        words[i].site = fluoro_register(name, "script.txt", i + 1);
    }
    if (fluoro_start(NULL)) {
        fprintf(stderr, "%s\n", fluoro_last_error());
        return 1;
    }
    call(&words[0]);
    return fluoro_stop() != 0;
}
