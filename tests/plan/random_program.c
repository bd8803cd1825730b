/* Branches, calls and table entries lead only forward, but for loops, which burn a count in memory.
 */
#include "plan/random_program.h"

#include "base/map.h"
#include "support/test.h"

/* No statement is longer than 19 bytes, so a short branch reaches across a function. */
#define MOST_STATEMENTS 7
#define CASES 2
#define LOOP_ROUNDS 5

/* The data: a word to compute with, the rounds left, a pointer to each function, then the tables.
 */
#define DATA_AT SAMPLE_PAGE
#define ROUNDS_AT (DATA_AT + 4)
#define POINTERS_AT (DATA_AT + 8)
#define TABLES_AT (POINTERS_AT + 8 * RANDOM_MOST_FUNCTIONS)

#define EMIT(generator, text) buffer_bytes(&(generator)->sample.bytes, text, sizeof(text) - 1)

struct place {
    unsigned function, statement;
};

struct branch {
    uint32_t end, size;
    struct place to;
};

struct generator {
    uint64_t seed;
    struct sample sample;
    unsigned function_count, statement_count;
    struct place now;
    uint32_t labels[RANDOM_MOST_FUNCTIONS][MOST_STATEMENTS];
    bool is_pointed_at[RANDOM_MOST_FUNCTIONS];
    VECTOR(struct branch) branches;
    VECTOR(struct place) cases;
};

static unsigned pick(struct generator *generator, unsigned limit)
{
    return random_below(&generator->seed, limit);
}

static struct place later_statement(struct generator *generator)
{
    unsigned first = generator->now.statement + 1;
    return (struct place){generator->now.function,
                          first + pick(generator, generator->statement_count - first)};
}

static struct place later_function(struct generator *generator)
{
    unsigned first = generator->now.function + 1;
    return (struct place){first + pick(generator, generator->function_count - first), 0};
}

static void add_offset(struct generator *generator, size_t size, struct place to)
{
    buffer_unsigned(&generator->sample.bytes, 0, size);
    vector_push(&generator->branches, (struct branch){generator->sample.bytes.count, size, to});
}

/* `trailing` bytes of the instruction follow the offset. */
static void add_data_offset(struct generator *generator, uint32_t at, size_t trailing)
{
    buffer *bytes = &generator->sample.bytes;
    buffer_unsigned(bytes, at - (bytes->count + sizeof at + trailing), sizeof at);
}

static void add_branch(struct generator *generator, unsigned condition, struct place to)
{
    bool is_short = to.function == generator->now.function && pick(generator, 4);
    if (!is_short)
        EMIT(generator, "\x0f");
    vector_push(&generator->sample.bytes, (is_short ? 0x70 : 0x80) | condition);
    add_offset(generator, is_short ? 1 : 4, to);
}

static void add_arithmetic(struct generator *generator)
{
    static const char *const choices[] = {
        "\xf5",                 /* cmc */
        "\x97",                 /* xchg edi, eax */
        "\x90",                 /* nop */
        "\x11\xf8",             /* adc eax, edi */
        "\x29\xc7",             /* sub edi, eax */
        "\x6b\xc0\x1d",         /* imul eax, eax, 29 */
        "\x8d\x44\x47\x03",     /* lea eax, [rdi + 2 * rax + 3] */
        "\x35\x91\x2c\x7e\xb5", /* xor eax, 0xb57e2c91 */
    };
    const char *choice = choices[pick(generator, COUNT_OF(choices))];
    buffer_bytes(&generator->sample.bytes, choice, strlen(choice));
}

static void add_store(struct generator *generator)
{
    EMIT(generator, "\x83\x15"); /* adc dword [rip + word], 7 */
    add_data_offset(generator, DATA_AT, 1);
    EMIT(generator, "\x07");
}

static void add_forward_branch(struct generator *generator)
{
    unsigned condition = pick(generator, 16);
    add_branch(generator, condition, later_statement(generator));
}

static void add_loop(struct generator *generator)
{
    const unsigned if_greater = 0x0f;
    EMIT(generator, "\xff\x0d"); /* dec dword [rip + rounds] */
    add_data_offset(generator, ROUNDS_AT, 0);
    add_branch(
        generator, if_greater,
        (struct place){generator->now.function, pick(generator, generator->now.statement + 1)});
}

static void add_switch(struct generator *generator)
{
    EMIT(generator, "\x48\x8d\x15"); /* lea rdx, [rip + table] */
    add_data_offset(generator, TABLES_AT + sizeof(int32_t) * generator->cases.count, 0);
    EMIT(generator, "\x83\xe0\x01"     /* and eax, 1 */
                    "\x48\x63\x04\x82" /* movsxd rax, [rdx + 4 * rax] */
                    "\x48\x01\xc2"     /* add rdx, rax */
                    "\xff\xe2");       /* jmp rdx */
    vector_push(&generator->cases,
                (struct place){generator->now.function, generator->now.statement + 1});
    vector_push(&generator->cases, later_statement(generator));
}

static void add_transfer(struct generator *generator, bool is_call)
{
    struct place callee = later_function(generator);
    if (pick(generator, 3)) {
        vector_push(&generator->sample.bytes, is_call ? 0xe8 : 0xe9);
        add_offset(generator, 4, callee);
    } else {
        generator->is_pointed_at[callee.function] = true;
        buffer_bytes(&generator->sample.bytes, is_call ? "\xff\x15" : "\xff\x25", 2);
        add_data_offset(generator, POINTERS_AT + sizeof(uint64_t) * callee.function, 0);
    }
}

static bool is_last_function(const struct generator *generator)
{
    return generator->now.function + 1 == generator->function_count;
}

static void add_call(struct generator *generator)
{
    if (is_last_function(generator))
        add_store(generator);
    else
        add_transfer(generator, true);
}

static void add_exit(struct generator *generator)
{
    if (is_last_function(generator) || pick(generator, 4))
        EMIT(generator, "\xc3"); /* ret */
    else
        add_transfer(generator, false);
}

static void add_early_exit(struct generator *generator)
{
    unsigned condition = pick(generator, 16);
    if (!is_last_function(generator) && !pick(generator, 3)) {
        add_branch(generator, condition, later_function(generator));
        return;
    }
    add_branch(generator, condition,
               (struct place){generator->now.function, generator->now.statement + 1});
    add_exit(generator);
}

static void add_function(struct generator *generator)
{
    static void (*const statements[])(struct generator *) = {
        add_arithmetic, add_arithmetic,     add_arithmetic,     add_arithmetic,
        add_store,      add_forward_branch, add_forward_branch, add_loop,
        add_switch,     add_call,           add_call,           add_early_exit};
    struct sample *sample = &generator->sample;
    sample_note(sample, NOTE_FUNCTION);
    generator->statement_count = 1 + pick(generator, MOST_STATEMENTS);
    for (unsigned i = 0; i < generator->statement_count; i++) {
        generator->now.statement = i;
        generator->labels[generator->now.function][i] = sample->bytes.count;
        if (!i && !pick(generator, 8))
            EMIT(generator, "\xf3\x0f\x1e\xfa"); /* endbr64 */
        if (i + 1 < generator->statement_count)
            statements[pick(generator, COUNT_OF(statements))](generator);
    }
    if (!is_last_function(generator) && !pick(generator, 10)) {
        add_store(generator); /* and on into the next function */
        return;
    }
    add_exit(generator);
    sample_note(sample, NOTE_END);
    for (unsigned filler = pick(generator, 4) ? 0 : pick(generator, 8); filler; filler--)
        EMIT(generator, "\xcc");
}

static uint32_t label_of(const struct generator *generator, struct place place)
{
    return generator->labels[place.function][place.statement];
}

static void add_data(struct generator *generator)
{
    struct sample *sample = &generator->sample;
    sample_note(sample, NOTE_END);
    vector_resize(&sample->bytes, DATA_AT);
    sample_note(sample, NOTE_DATA);
    vector_resize(&sample->bytes, ROUNDS_AT);
    buffer_unsigned(&sample->bytes, LOOP_ROUNDS, sizeof(uint32_t));
    for (unsigned i = 0; i < generator->function_count; i++) {
        if (generator->is_pointed_at[i])
            sample_note(sample, NOTE_POINTER);
        buffer_unsigned(&sample->bytes, generator->labels[i][0], sizeof(uint64_t));
    }
    vector_resize(&sample->bytes, TABLES_AT);
    for (size_t i = 0; i < generator->cases.count; i++) {
        uint32_t table = TABLES_AT + sizeof(int32_t) * ALIGN_DOWN(i, CASES);
        buffer_unsigned(&sample->bytes, label_of(generator, generator->cases.items[i]) - table,
                        sizeof(int32_t));
    }
}

struct sample random_program(uint64_t seed)
{
    struct generator generator = {.seed = seed * HASH_SPREAD, .is_pointed_at[0] = true};
    generator.function_count = 1 + pick(&generator, RANDOM_MOST_FUNCTIONS);
    for (; generator.now.function < generator.function_count; generator.now.function++)
        add_function(&generator);
    vector_each (branch, &generator.branches) {
        uint32_t offset = label_of(&generator, branch->to) - branch->end;
        memcpy(generator.sample.bytes.items + branch->end - branch->size, &offset, branch->size);
    }
    add_data(&generator);
    vector_free(&generator.branches);
    vector_free(&generator.cases);
    return generator.sample;
}
