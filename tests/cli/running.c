#include "cli/running.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "support/test.h"

void outcome_free(struct outcome *outcome)
{
    free(outcome->out);
    free(outcome->errors);
}

char *text_in(int fd)
{
    size_t size = lseek(fd, 0, SEEK_END);
    char *text = allocate(size + 1, 1);
    assert_int_equal(pread(fd, text, size, 0), size);
    return text;
}

struct outcome run(const struct recording *recording, const char *line)
{
    auto_free char *rest = string_format("%s %s", line, recording->path);
    auto_vector VECTOR(char *) words = {0};
    vector_push(&words, FLUORO);
    for (char *at = rest; vector_push(&words, strsep(&at, " "));)
        continue;

    auto_close int out = memfd_create("out", MFD_CLOEXEC);
    auto_close int errors = memfd_create("errors", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    pid_t child;
    int status;
    assert_int_equal(posix_spawn(&child, FLUORO, &actions, NULL, words.items, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return (struct outcome){WEXITSTATUS(status), text_in(out), text_in(errors)};
}

void assert_says(const struct recording *recording, const char *line, int status, const char *out,
                 const char *errors)
{
    auto_outcome struct outcome outcome = run(recording, line);
    if (outcome.status != status || !strstr(outcome.out, out) || !strstr(outcome.errors, errors))
        fail_msg("`%s` gave status %d and:\n%s%s", line, outcome.status, outcome.out,
                 outcome.errors);
}

void assert_prints(const struct recording *recording, const char *line, const char *expected)
{
    auto_outcome struct outcome outcome = run(recording, line);
    assert_string_equal(outcome.errors, "");
    assert_string_equal(outcome.out, expected);
    assert_int_equal(outcome.status, EXIT_SUCCESS);
}
