#include "cli/print/progress_bar.h"

#include "base/text.h"
#include "cli/print/shorten.h"
#include "cli/print/terminal.h"
#include "sys/clock.h"

#define WIPE_LINE "\r\033[K"

enum {
    NS_PER_SECOND = 1000000000,
    /* Shorter work is over before anyone wonders. */
    FIRST_DRAW_NS = NS_PER_SECOND,
    REDRAW_NS = NS_PER_SECOND / 10,
    BAR_CELLS = 20,
};

static void draw(const char *task, uint64_t done, uint64_t total)
{
    auto_vector buffer line = {0};
    text_append_printable(&line, task);
    if (total) {
        double share = (double)MIN(done, total) / (double)total;
        buffer_format(&line, " %3.0f%% ", 100 * share);
        for (int cell = 0; cell < BAR_CELLS; cell++)
            text_append_printable(&line, cell < (int)(share * BAR_CELLS) ? "█" : "░");
    }
    buffer_string(&line, total ? "" : "…");
    /* A line that fills the last column may wrap, and could then not be wiped. */
    auto_free char *fitted = shorten_end((char *)line.items, terminal_of(stderr).width - 1);
    fprintf(stderr, WIPE_LINE "%s", fitted);
}

static void update(struct progress *self, const char *task, uint64_t done, uint64_t total)
{
    struct progress_bar *bar = (struct progress_bar *)self;
    pthread_mutex_lock(&bar->lock);
    uint64_t now = monotonic_ns();
    if (!task) {
        if (bar->drawn)
            fputs(WIPE_LINE, stderr);
        bar->drawn = false;
        bar->next_draw_ns = 0;
    } else if (!bar->next_draw_ns) {
        bar->next_draw_ns = now + FIRST_DRAW_NS;
    } else if (now >= bar->next_draw_ns) {
        bar->next_draw_ns = now + REDRAW_NS;
        /* A job in the background must not write over what the user is doing. */
        if (!is_in_background(stderr)) {
            draw(task, done, total);
            bar->drawn = true;
        }
    }
    pthread_mutex_unlock(&bar->lock);
}

struct progress *progress_bar_start(struct progress_bar *bar)
{
    *bar = (struct progress_bar){.progress.update = update, .lock = PTHREAD_MUTEX_INITIALIZER};
    return terminal_is_capable(stderr) ? &bar->progress : NULL;
}
