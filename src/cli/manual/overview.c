#include "cli/manual/overview.h"

const struct command overview = {
    .summary = "a tracing profiler for unmodified programs",
    .usage = "COMMAND [OPTION…] [ARGUMENT…]",
    .description = "Traces every function call of a program as it is: no recompiling, no symbols.",
    .examples = (const struct command_example[]){{"fluoro record -- sqlite3 :memory: 'select 1'",
                                                  "trace a program into trace.fluoro"},
                                                 {"fluoro report", "see where its time went"},
                                                 {0}},
};

static const struct definition values[] = {
    {"T", "A time, in `ns`, `us` or `µs`, `ms`, `s`, `min` or `h`: `5ms`, `5 ms`, `0.005s`, "
          "`1min30s`. Only 0 needs no unit."},
    {"SIZE", "`64M` and `64MiB` are powers of 1,024, and `64MB` of 1,000; likewise with `K`, `G` "
             "and `T`. `--last` takes a time too, and so refuses `64m`."},
    {"N%", "A share: `10%` or `10 %`."},
    {"N", "A whole number above 0: `1000` or `1,000`. In a time, size or share, `0,5` is a half, "
          "and `1,500` is refused as it can be read in two ways."},
    {"GLOB", "A pattern with `*`, `?` and `[…]`, for a demangled name with or without its "
             "parameters. Quote it, so that the shell leaves it alone."},
    {0},
};

static const struct definition statuses[] = {
    {"0", "Success. A cut or damaged trace gives what is whole, and a warning."},
    {"1", "A failure."},
    {"2", "A usage error."},
    {"3", "The check of `diff --fail-above` is inconclusive."},
    {"125", "`record` or `top` failed or was misused. Otherwise they exit as the program that they "
            "started did, or die of the same signal, which a shell shows as 128+N."},
    {"126, 127", "That program can't be run, or wasn't found."},
    {0},
};

static const struct definition variables[] = {
    {"BROWSER", "What `view` opens its page with (default: `xdg-open`)."},
    {"DEBUGINFOD_URLS", "Servers to ask for missing names. Without it, nothing is downloaded."},
    {"FLUORO_PAGER, PAGER", "What shows long output on a terminal (default: `less`)."},
    {"NO_COLOR", "Turns colours off."},
    {"TMPDIR", "Where a large export keeps its parts (default: `/var/tmp`)."},
    {"XDG_CACHE_HOME", "Where the cache is (default: `~/.cache`)."},
    {0},
};

static const struct definition files[] = {
    {"trace.fluoro", "What `record` writes and the other commands read, unless another is named. "
                     "The one before it is kept as `trace.fluoro.old`."},
    {"~/.cache/fluoro", "Plans of binaries, and other results that take long to work out. It can "
                        "be deleted at any time."},
    {0},
};

const struct topic overview_topics[] = {
    {"Values", values},
    {"Exit status", statuses},
    {"Environment", variables},
    {"Files", files},
    {0},
};
