/* Finds the agent that `fluoro record` has put into this process, or gets one from a host. */
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "lib/library.h"
#include "lib/system.h"

struct services agent;
bool is_under_record;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool has_agent;

/* Before the program's own constructors. */
__attribute__((constructor(101))) static void look_for_agent(void)
{
    int saved = errno;
    agent.size = sizeof agent;
    if (!has_agent && system_find_agent(&agent)) {
        has_agent = is_under_record = true;
        recording_begin();
    }
    errno = saved;
}

static int become_standalone(void)
{
    int result = system_join_host(&agent);
    if (result)
        return result;
    has_agent = true;
    update_listener();
    return 0;
}

int agent_reach(void)
{
    if (has_agent)
        return 0;
    pthread_mutex_lock(&lock);
    look_for_agent();
    int result = has_agent ? 0 : become_standalone();
    pthread_mutex_unlock(&lock);
    return result;
}

void agent_unlock(void)
{
    pthread_mutex_init(&lock, NULL);
}

static bool set_text(char to[QUESTION_TEXT_SIZE], const char *text)
{
    return memccpy(to, text ? text : "", 0, QUESTION_TEXT_SIZE);
}

int agent_ask(enum question_kind kind, uint64_t address, const char *name, const char *module,
              size_t *count)
{
    return agent_ask_this(&(struct question){.kind = kind, .address = address}, name, module,
                          count);
}

int agent_ask_this(struct question *question, const char *name, const char *module, size_t *count)
{
    struct answer answer;
    if (count)
        *count = 0;
    if (!set_text(question->name, name) || !set_text(question->module, module))
        return fail(ENAMETOOLONG, "a name is longer than the limit of %d bytes",
                    QUESTION_TEXT_SIZE - 1);
    int result = agent_reach();
    if (result)
        return result;
    if (question->kind >= QUESTION_HOOK)
        system_admit_host();
    if (!agent.ask(question, &answer))
        return fail(EPIPE, "the recorder has ended, or a seccomp filter keeps us from asking it");
    if (count)
        *count = answer.count;
    return answer.error ? fail(answer.error, "%.*s", ANSWER_TEXT_SIZE, answer.message) : 0;
}
