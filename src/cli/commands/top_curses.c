#include "cli/commands/top_curses.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <dlfcn.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/text.h"

#define LIBRARY "libncursesw.so.6"
/* How long a lone Escape waits for the rest of a key's sequence. */
#define ESCAPE_DELAY_MS 50

// clang-format off
#define FUNCTIONS(X)                                                                               \
    X(cbreak) X(clearok) X(curs_set) X(delscreen) X(endwin) X(getmaxx) X(getmaxy) X(has_colors)    \
    X(init_pair) X(isendwin) X(keypad) X(newterm) X(nodelay) X(noecho) X(resize_term)              \
    X(set_escdelay) X(start_color) X(use_default_colors) X(waddnstr) X(wattrset) X(wchgat)         \
    X(werase) X(wgetch) X(wmove) X(wrefresh)
// clang-format on

struct curses {
#define DECLARE(name) __typeof__(name) *(name);
    FUNCTIONS(DECLARE)
#undef DECLARE
    WINDOW **window; /* stdscr */
    SCREEN *screen;
    bool has_colour;
};

/* For the handler of a crash. */
static struct curses *in_use;

static void on_crash(int number)
{
    curses_leave(in_use);
    raise(number);
}

static void do_nothing(int number)
{
    (void)number;
}

static bool bind_functions(struct curses *curses)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY);
#define BIND(name) (curses->name = dlsym(library, #name)) &&
    return library && FUNCTIONS(BIND)(curses->window = (WINDOW **)dlsym(library, "stdscr"));
#undef BIND
}

/* newterm would say the same, but only as it takes the terminal. */
static bool can_move_cursor(void)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    int (*set_up)(const char *, int, int *) = dlsym(library, "setupterm");
    __typeof__(tigetstr) *capability = dlsym(library, "tigetstr");
    void *(*swap_description)(void *) = dlsym(library, "set_curterm");
    int (*free_description)(void *) = dlsym(library, "del_curterm");
    int status;
    if (!set_up || !capability || !swap_description || !free_description ||
        set_up(NULL, STDOUT_FILENO, &status) != OK)
        return false;
    bool can_move = capability("cup");
    free_description(swap_description(NULL));
    return can_move;
}

struct error *curses_load(struct curses **out)
{
    auto_free struct curses *curses = allocate(1, sizeof *curses);
    if (!bind_functions(curses))
        return error_new("cannot load ncurses (%s)", LIBRARY);
    if (!can_move_cursor())
        return error_new("TERM names no terminal whose cursor ncurses can move");
    *out = take(curses);
    return NULL;
}

static void start_colours(struct curses *curses)
{
    curses->has_colour = terminal_of(stdout).colour && curses->has_colors() &&
                         curses->start_color() == OK && curses->use_default_colors() == OK;
    for (short colour = COLOR_RED; curses->has_colour && colour <= COLOR_CYAN; colour++)
        curses->init_pair(colour, colour, -1);
}

void curses_enter(struct curses *curses)
{
    if (curses->screen)
        return;
    /* All that fluoro prints is UTF-8, whatever the locale. */
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "");
    /* Where it finds no handler, ncurses ignores the signal as it paints, which would lose it. */
    signal(SIGTSTP, do_nothing);
    curses->screen = curses->newterm(NULL, stdout, stdin);
    if (!curses->screen)
        abort(); /* curses_load found the terminal, so memory has run out */
    in_use = curses;
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        sigaction(crashes[i], &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_RESETHAND},
                  NULL);
    curses->cbreak();
    curses->noecho();
    curses->keypad(*curses->window, true);
    curses->nodelay(*curses->window, true);
    curses->set_escdelay(ESCAPE_DELAY_MS);
    curses->curs_set(0);
    start_colours(curses);
}

void curses_leave(struct curses *curses)
{
    if (curses && curses->screen && !curses->isendwin())
        curses->endwin();
}

void curses_close(struct curses *curses)
{
    curses_leave(curses);
    in_use = NULL;
    if (curses && curses->screen)
        curses->delscreen(curses->screen);
    free(curses);
}

void curses_measure(struct curses *curses, size_t *width, size_t *height)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col &&
        (size.ws_col != curses->getmaxx(*curses->window) ||
         size.ws_row != curses->getmaxy(*curses->window))) {
        curses->resize_term(size.ws_row, size.ws_col);
        curses_forget(curses);
    }
    *width = curses->getmaxx(*curses->window);
    *height = curses->getmaxy(*curses->window);
}

void curses_forget(struct curses *curses)
{
    curses->clearok(*curses->window, true);
}

/* For the number in one of the sequences of style_on. */
static int attribute_of(const struct curses *curses, long code)
{
    enum {
        CODE_BOLD = 1,
        CODE_DIM = 2,
        CODE_BLACK = 30
    };
    if (code > CODE_BLACK)
        return curses->has_colour ? (int)NCURSES_BITS(code - CODE_BLACK, 0) : 0;
    return code == CODE_BOLD ? A_BOLD : code == CODE_DIM ? A_DIM : A_NORMAL;
}

/* Text from outside was made printable, so each escape is one of ours. */
static void paint_line(struct curses *curses, char *line, size_t room)
{
    for (;;) {
        const char *piece = strsep(&line, "\033");
        size_t size = text_fitting_bytes(piece, room);
        curses->waddnstr(*curses->window, piece, (int)size);
        if (!line || piece[size])
            return;
        room -= text_width(piece);
        curses->wattrset(*curses->window, attribute_of(curses, strtol(line + 1, &line, 10)));
        line++;
    }
}

void curses_paint(struct curses *curses, const char *text, size_t bar)
{
    WINDOW *window = *curses->window;
    auto_free char *copy = string_copy(text);
    curses->werase(window);
    char *rest = copy;
    for (int y = 0; rest && curses->wmove(window, y, 0) == OK; y++) {
        curses->wattrset(window, A_NORMAL);
        paint_line(curses, strsep(&rest, "\n"), curses->getmaxx(window));
    }
    if (curses->wmove(window, (int)bar, 0) == OK)
        curses->wchgat(window, -1, A_REVERSE, 0, NULL);
    curses->wrefresh(window);
}

int curses_next_key(struct curses *curses)
{
    static const int codes[] = {KEY_UP,    KEY_DOWN, KEY_LEFT, KEY_RIGHT,    KEY_PPAGE,
                                KEY_NPAGE, KEY_HOME, KEY_END,  KEY_BACKSPACE};
    int code = curses->wgetch(*curses->window);
    if (code < PRESS_UP)
        return code == ERR ? PRESS_NONE : code;
    int key = PRESS_UP;
    while (key < PRESS_OTHER && codes[key - PRESS_UP] != code)
        key++;
    return key;
}
