#include "cli/print/pager.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "base/memory.h"

/* Quit if it all fits the screen, pass colours, and leave the text on the screen. */
#define LESS_OPTIONS "FRX"

static const char *chosen_pager(void)
{
    const char *command = getenv("FLUORO_PAGER");
    if (!command)
        command = getenv("PAGER");
    return command ? command : "less";
}

/* Returns the child, or 0. A command with arguments or quotes needs the shell; a plain one is run
 * directly, which tells whether it exists. */
static pid_t spawn(const char *command, int input)
{
    char *plain[] = {(char *)command, NULL};
    char *through_shell[] = {"sh", "-c", (char *)command, NULL};
    char **words = strpbrk(command, " \t|&;<>()$`\\\"'~=") ? through_shell : plain;

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    pid_t child;
    int failure = posix_spawnp(&child, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure ? 0 : child;
}

struct pager pager_open(bool is_wanted)
{
    struct pager pager = {.terminal = terminal_of(stdout)};
    const char *command = chosen_pager();
    int ends[2];
    if (!is_wanted || !terminal_is_capable(stdout) || !*command || pipe2(ends, O_CLOEXEC) != 0)
        return pager;
    auto_close int read_end = ends[0];
    FILE *stream = fdopen(ends[1], "w");
    if (!stream) {
        close(ends[1]);
        return pager;
    }
    setenv("LESS", LESS_OPTIONS, 0);
    setenv("LESSCHARSET", "utf-8", 0);
    fflush(stdout);
    pager.child = spawn(command, read_end);
    if (!pager.child) {
        fclose(stream);
        return pager;
    }
    /* The pager owns the terminal now. Dying before it would hand the terminal to the shell too. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    pager.terminal.stream = stream;
    return pager;
}

void pager_close(struct pager *pager)
{
    if (!pager->child)
        return;
    fclose(pager->terminal.stream);
    while (waitpid(pager->child, NULL, 0) < 0 && errno == EINTR)
        continue;
    *pager = (struct pager){.terminal = terminal_of(stdout)};
}
