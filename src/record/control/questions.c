#include "record/control/questions.h"

#include <errno.h>
#include <stdio.h>

#include "patch/agent.h"
#include "sys/thread.h"

bool questions_take(struct shared *shared, struct asked *asked)
{
    const struct mailbox *mailbox = &shared->mailbox;
    if (!mailbox->is_asked)
        return false;
    *asked = (struct asked){mailbox->outer_asker, mailbox->settings - agent_header()->settings,
                            mailbox->question};
    asked->question.name[QUESTION_TEXT_SIZE - 1] = asked->question.module[QUESTION_TEXT_SIZE - 1] =
        0;
    return true;
}

void answer_set_error(struct answer *answer, struct error *error)
{
    answer->error = !error ? 0 : error->number ? error->number : ENOTSUP;
    auto_free char *line = error ? error_line(error) : NULL;
    if (line)
        snprintf(answer->message, sizeof answer->message, "%s", line);
    error_free(error);
}

void questions_answer(struct shared *shared, struct error *error, uint64_t count)
{
    struct mailbox *mailbox = &shared->mailbox;
    answer_set_error(&mailbox->answer, error);
    mailbox->answer.count = count;
    mailbox->is_asked = false;
    bell_wake(&mailbox->is_asked);
}
