#include "cli/commands/top_screen.h"

#define CONTROL(letter) ((letter)&0x1f)
#define ESCAPE 0x1b
#define DELETE 0x7f
#define LAST_ROW (SIZE_MAX / 2)

/* Two of the summary, one for a remark, the titles, and the keys. */
enum {
    TITLE_LINE = 3,
    FIXED_LINES = 5,
};

/* The start of the last `count` lines, or of all. */
static const char *last_lines(const char *text, size_t count)
{
    const char *at = text + strlen(text);
    at -= at > text && at[-1] == '\n';
    for (; at > text; at--)
        if (at[-1] == '\n' && --count == 0)
            break;
    return at;
}

static void print_remark(const struct terminal *terminal, const struct snapshot *snapshot,
                         const top_rows *rows, size_t first, size_t count)
{
    bool has_muted = false;
    for (size_t i = first; i < first + count; i++)
        has_muted |= rows->items[i]->is_muted;
    const char *notes = snapshot_string(snapshot, snapshot->notes);
    if (has_muted)
        top_print_output_line(terminal, STYLE_DIM, TOP_MUTED_LEGEND);
    else
        top_print_output_line(terminal, STYLE_YELLOW, last_lines(notes, 1));
}

/* Each of these gives the lines that it printed below the titles. */
static size_t print_functions(struct top_screen *screen, const struct terminal *terminal,
                              const struct snapshot *snapshot, const top_rows *rows)
{
    size_t count = MIN(rows->count, screen->page_rows);
    screen->first_row = MIN(screen->first_row, rows->count - count);
    print_remark(terminal, snapshot, rows, screen->first_row, count);
    top_print_rows(terminal, snapshot, &screen->view,
                   count ? rows->items + screen->first_row : NULL, count);
    if (count || !snapshot->span_ns || !screen->page_rows)
        return count;
    top_print_output_line(terminal, STYLE_DIM,
                          snapshot->row_count ? "  no function matches; Esc shows all"
                                              : "  no traced function has run yet");
    return 1;
}

static size_t print_output(const struct top_screen *screen, const struct terminal *terminal,
                           const char *output)
{
    fputs("\n the program's output\n", terminal->stream);
    size_t count = 0;
    for (const char *line = last_lines(output, screen->page_rows);
         *line && count < screen->page_rows; count++)
        line = top_print_output_line(terminal, STYLE_PLAIN, line);
    return count;
}

static void print_key(const struct terminal *terminal, const char *key, const char *meaning)
{
    terminal_print(terminal, STYLE_CYAN, key);
    fprintf(terminal->stream, " %s  ", meaning);
}

static void print_keys(const struct top_screen *screen, const struct terminal *terminal,
                       size_t row_count, bool has_output)
{
    if (screen->message) {
        terminal_print(terminal, STYLE_YELLOW, screen->message);
        return;
    }
    if (screen->is_frozen)
        terminal_print(terminal, STYLE_YELLOW, "frozen  ");
    if (screen->is_typing || *screen->search) {
        terminal_print(terminal, STYLE_CYAN, "/");
        terminal_print(terminal, STYLE_BOLD, screen->search);
        fprintf(terminal->stream, "%s  %zu found  ", screen->is_typing ? "▏" : "", row_count);
        print_key(terminal, "Esc", "clear");
    }
    if (screen->is_typing) {
        print_key(terminal, "Enter", "keep");
        return;
    }
    print_key(terminal, "q", "quit");
    print_key(terminal, "/", "search");
    print_key(terminal, "←→", "sort");
    print_key(terminal, "r", "reverse");
    print_key(terminal, "m", screen->view.only_muted ? "all" : "muted");
    print_key(terminal, "space", screen->is_frozen ? "resume" : "freeze");
    if (has_output)
        print_key(terminal, "o", screen->shows_output ? "table" : "output");
    if (row_count > screen->page_rows && !screen->shows_output) {
        auto_free char *place = string_format("%zu-%zu of %zu", screen->first_row + 1,
                                              screen->first_row + screen->page_rows, row_count);
        print_key(terminal, "↑↓", place);
    }
}

void top_screen_draw(struct top_screen *screen, const struct snapshot *snapshot)
{
    auto_free char *text = NULL;
    size_t size, height;
    struct terminal terminal = {.stream = open_memstream(&text, &size), .colour = true};
    if (!terminal.stream)
        return;
    curses_enter(screen->curses);
    curses_measure(screen->curses, &terminal.width, &height);
    screen->page_rows = height - MIN(height, FIXED_LINES);
    screen->view.search = screen->search;
    /* Its column is left out. */
    if (screen->view.key == TOP_OFF_CPU && snapshot->span_ns && !snapshot->knows_switches)
        screen->view.key = TOP_SELF;
    const char *output = snapshot_string(snapshot, snapshot->output);
    screen->shows_output &= *output != 0;

    auto_vector top_rows rows = top_select(snapshot, &screen->view);
    top_print_summary(&terminal, snapshot, &screen->view);
    size_t lines = screen->shows_output ? print_output(screen, &terminal, output)
                                        : print_functions(screen, &terminal, snapshot, &rows);
    for (; lines < screen->page_rows; lines++)
        fputc('\n', terminal.stream);
    print_keys(screen, &terminal, rows.count, *output);
    fclose(terminal.stream);
    curses_paint(screen->curses, text, TITLE_LINE);
    screen->can_sort_off_cpu = snapshot->knows_switches;
}

static void type(struct top_screen *screen, int key)
{
    size_t size = strlen(screen->search);
    if (key == '\n' || key == '\r') {
        screen->is_typing = false;
    } else if (key == CONTROL('U')) {
        size = 0;
    } else if (key == PRESS_BACKSPACE || key == DELETE || key == '\b') {
        /* With the bytes that continue a character of UTF-8. */
        while (size && (screen->search[--size] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && size + 1 < sizeof screen->search) {
        screen->search[size++] = (char)key;
    }
    screen->search[size] = 0;
    screen->first_row = 0;
}

static void sort_by(struct top_screen *screen, enum top_key key)
{
    screen->view.key = key;
    screen->view.is_reversed = false;
    screen->first_row = 0;
}

static void sort_by_neighbour(struct top_screen *screen, int direction)
{
    do
        sort_by(screen, (screen->view.key + TOP_KEY_COUNT + direction) % TOP_KEY_COUNT);
    while (screen->view.key == TOP_OFF_CPU && !screen->can_sort_off_cpu);
}

/* The keys that also work while a search is typed. Returns whether it was one. */
static bool move(struct top_screen *screen, int key)
{
    size_t rows = key == PRESS_UP || key == PRESS_DOWN    ? 1
                  : key == PRESS_HOME || key == PRESS_END ? LAST_ROW
                                                          : screen->page_rows;
    if (key == PRESS_UP || key == PRESS_PAGE_UP || key == PRESS_HOME) {
        screen->first_row -= MIN(rows, screen->first_row);
    } else if (key == PRESS_DOWN || key == PRESS_PAGE_DOWN || key == PRESS_END) {
        screen->first_row = MIN(screen->first_row + rows, LAST_ROW);
    } else if (key == PRESS_LEFT || key == PRESS_RIGHT) {
        sort_by_neighbour(screen, key == PRESS_LEFT ? -1 : 1);
    } else if (key == CONTROL('L')) {
        curses_forget(screen->curses);
    } else if (key == ESCAPE) {
        screen->is_typing = screen->shows_output = screen->view.only_muted = false;
        screen->search[0] = 0;
    } else {
        return key == PRESS_OTHER;
    }
    return true;
}

static void obey(struct top_screen *screen, int key)
{
    static const char sort_letters[TOP_KEY_COUNT] = {
        [TOP_SELF] = 's', [TOP_RATE] = 'c', [TOP_P99] = 'p', [TOP_NAME] = 'n'};
    const char *letter = key ? memchr(sort_letters, key, sizeof sort_letters) : NULL;
    if (letter) {
        sort_by(screen, letter - sort_letters);
    } else if (key == '/') {
        screen->is_typing = true;
        screen->shows_output = false;
        screen->search[0] = 0;
    } else if (key == 'r' || key == 'm') {
        screen->view.is_reversed ^= key == 'r';
        screen->view.only_muted ^= key == 'm';
        screen->first_row = 0;
    }
    screen->is_frozen ^= key == ' ';
    screen->shows_output ^= key == 'o';
}

bool top_screen_read_keys(struct top_screen *screen)
{
    for (int key; (key = curses_next_key(screen->curses)) != PRESS_NONE;) {
        if (move(screen, key))
            continue;
        if (screen->is_typing)
            type(screen, key);
        else if (key == 'q')
            return true;
        else if (key < PRESS_UP)
            obey(screen, key);
    }
    return false;
}
