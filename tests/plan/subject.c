#include "plan/subject.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>

#include "agent/protocol.h"
#include "isa/describe.h"
#include "plan/block_reports.h"
#include "plan/stubs.h"

#define MOST_STEPS 100000
#define STUB_ROOM (1 << 20)
#define TRAP_FLAG 0x100
/* Carry, parity, zero, sign and overflow. */
#define ARITHMETIC_FLAGS 0x8c5
#define ARGUMENTS 4

struct step {
    uint64_t pc, stack_pointer;
    uint64_t top; /* of the stack */
};

static struct step steps[MOST_STEPS];
static volatile size_t step_count;
/* Of the run at hand: where its tail calls went, and the points of its stubs. */
static VECTOR(uint64_t) targets;
static VECTOR(struct point) points;

struct subject subject_of(struct sample sample)
{
    return subject_with(sample, &(struct plan_options){0});
}

struct subject subject_with(struct sample sample, const struct plan_options *options)
{
    struct subject subject = {.sample = sample,
                              .kind = options->omits_exits ? PROBE_KIND_COUNTED : PROBE_KIND_TIMED};
    sample_write_elf(&sample, &subject.file);
    assert_succeeds(image_parse(subject.file.items, subject.file.count, &subject.image));
    plan_make(&subject.image, options, &subject.plan);
    assert_int_equal(subject.plan.totals.failed_verifications, 0);
    assert_true(plan_is_well_formed(&subject.plan, &subject.image));
    return subject;
}

void subject_free(struct subject *subject)
{
    plan_free(&subject->plan);
    image_close(&subject->image);
    vector_free(&subject->file);
    sample_free(&subject->sample);
}

struct move *marked_move(const struct subject *subject, size_t index)
{
    return plan_move_at(&subject->plan, sample_find(&subject->sample, NOTE_MARK, index));
}

enum door marked_door(const struct subject *subject, size_t index)
{
    const struct move *move = marked_move(subject, index);
    return move ? move->door : DOOR_COUNT;
}

enum reason reason_of(const struct subject *subject, size_t index)
{
    assert_true(index < subject->plan.functions.count);
    return subject->plan.functions.items[index].reason;
}

void assert_all_full(const struct subject *subject, size_t function_count)
{
    assert_int_equal(subject->plan.functions.count, function_count);
    vector_each (function, &subject->plan.functions)
        assert_string_equal(reason_text(function->reason), "");
}

static void load(const struct subject *subject, uint8_t *memory)
{
    memcpy(memory, subject->file.items, subject->file.count);
    vector_each (note, &subject->sample.notes) {
        if (note->kind != NOTE_POINTER)
            continue;
        uint64_t pointer;
        memcpy(&pointer, subject->sample.bytes.items + note->at, sizeof pointer);
        pointer += (uint64_t)memory + SAMPLE_START;
        memcpy(memory + SAMPLE_START + note->at, &pointer, sizeof pointer);
    }
}

static void patch(const struct subject *subject, struct stub_request request, uint8_t *memory,
                  uint8_t *room)
{
    request.bias = (uint64_t)memory - subject->sample.fixed_address;
    request.address = (uint64_t)room;
    request.routines = (struct routines){.record = (uint64_t)machine_record,
                                         .syscall = (uint64_t)machine_syscall,
                                         .stack_change = (uint64_t)machine_record,
                                         .payload = (uint64_t)machine_payload,
                                         .block_log = (uint64_t)machine_block_log,
                                         .count = (uint64_t)machine_record,
                                         .call = (uint64_t)machine_call_entry,
                                         .leave = (uint64_t)machine_record,
                                         .jump = (uint64_t)machine_jump,
                                         .watched_jump = (uint64_t)machine_jump};
    struct stubs stubs;
    assert_succeeds(stubs_build(&subject->plan, &subject->image, &request, &stubs));
    if (stubs.edits.count) {
        assert_in_range(stubs_size_bound(&subject->plan, &request),
                        ALIGN_UP(stubs.code.bytes.count, sizeof(struct point)) +
                            stubs.points.count * sizeof(struct point),
                        STUB_ROOM);
        memcpy(room, stubs.code.bytes.items, stubs.code.bytes.count);
    }
    for (size_t i = 1; i < stubs.points.count; i++) {
        const struct point *point = &stubs.points.items[i];
        assert_true(point[-1].stub <= point->stub && point[-1].is_aside <= point->is_aside);
        assert_true(point->is_aside || point[-1].original <= point->original);
    }
    vector_each (edit, &stubs.edits) {
        memcpy(memory + SAMPLE_START + edit->address, edit->bytes, edit->size);
        struct range spans[DOOR_MOST_SPANS];
        size_t count = door_spans(&subject->plan.moves.items[edit->move], spans);
        size_t nth = edit > stubs.edits.items && edit[-1].move == edit->move;
        assert_true(nth < count && spans[nth].start == edit->address &&
                    spans[nth].end == edit->address + edit->size);
    }
    vector_append(&points, stubs.points.items, stubs.points.count);
    stubs_free(&stubs);
}

static void note_step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (step_count == MOST_STEPS)
        abort();
    steps[step_count++] = (struct step){registers[REG_RIP], registers[REG_RSP],
                                        *(const uint64_t *)registers[REG_RSP]};
}

/* Both runs start here, and so at the same depth of the stack. */
static __attribute__((noinline)) void run(uint64_t code, uint64_t argument, bool by_steps,
                                          uint64_t registers[MACHINE_REGISTERS])
{
    for (size_t i = 0; i < MACHINE_REGISTERS; i++)
        registers[i] = i;
    registers[MACHINE_RDI] = argument;
    registers[MACHINE_FLAGS] = (argument % 2 ? ARITHMETIC_FLAGS : 0) | (by_steps ? TRAP_FLAG : 0);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = note_step, .sa_flags = SA_SIGINFO},
              NULL);
    step_count = 0;
    machine_call(code, registers);
    registers[MACHINE_FLAGS] &= ARITHMETIC_FLAGS;
}

/* The start of the function that holds an offset, going by the sample's notes; or NO_INDEX. */
static uint32_t owner_of(const struct sample *sample, uint64_t at)
{
    uint32_t owner = NO_INDEX;
    vector_each (note, &sample->notes)
        if ((note->kind == NOTE_FUNCTION || note->kind == NOTE_SYMBOL) && note->at <= at)
            owner = note->at;
    return at < sample->bytes.count ? owner : NO_INDEX;
}

static void expect(const struct plan *plan, enum site_kind kind, uint32_t start,
                   uint64_t stack_pointer, event_list *events)
{
    if (start == NO_INDEX)
        return;
    size_t index = vector_lower_bound(&plan->functions, address, start);
    assert_true(index < plan->functions.count && plan->functions.items[index].address == start);
    vector_push(events, (struct machine_event){SITE(kind, index), stack_pointer});
}

/* A call is an arrival at a function's first byte, by a call instruction or from outside it. */
static void list_calls(const struct subject *subject, uint64_t code, event_list *events)
{
    const struct sample *sample = &subject->sample;
    uint32_t from = NO_INDEX;
    struct description last = {.passage = PASSAGE_CALL};
    for (size_t i = 0; i < step_count; i++) {
        uint64_t at = steps[i].pc - code, stack_pointer = steps[i].stack_pointer;
        uint32_t to = owner_of(sample, at);
        bool returned = last.passage == PASSAGE_AWAY && stack_pointer > steps[i - 1].stack_pointer;
        bool called = last.passage == PASSAGE_CALL;
        if (returned)
            expect(&subject->plan, SITE_EXIT, from, steps[i - 1].stack_pointer, events);
        else if (!called && to != from)
            expect(&subject->plan, SITE_EXIT, from, stack_pointer, events);
        if (!returned && !called && to != from && from != NO_INDEX)
            vector_push(&targets, steps[i].pc % TAIL_TARGET_MODULUS);
        if (!returned && at == to && (called || to != from))
            expect(&subject->plan, SITE_ENTER, to, stack_pointer, events);
        expect_block(&subject->plan, at, events);
        from = to;
        assert_true(describe((const uint8_t *)steps[i].pc, INSN_MOST_BYTES, 0, &last));
    }
}

/* Makes each tail call an exit of the function whose probe it is. The targets must be among those
 * of the run, in order. */
static void take_jumps(const struct plan *plan, uint64_t code, const uint8_t *room,
                       event_list *fired)
{
    size_t count = 0, next = 0;
    vector_each (event, fired) {
        uint32_t probe = ((event->site >> 32) - (uintptr_t)room) % STUB_ROOM;
        uint64_t target = event->site % TAIL_TARGET_MODULUS;
        if (event->site >> 56 != UINT8_MAX) {
            fired->items[count++] = *event;
            continue;
        }
        uint32_t at = points.items[vector_lower_bound(&points, stub, probe) - 1].original;
        bool runs_on = (code + at) % TAIL_TARGET_MODULUS == target;
        const struct move *move =
            &plan->moves.items[vector_lower_bound(&plan->moves, address, at) - runs_on];
        /* A probe that a switch of stacks has is for the loader. */
        if (!(move->probes & PROBES_OF_EXIT))
            continue;
        while (next < targets.count && targets.items[next] != target)
            next++;
        assert_true(next++ < targets.count);
        fired->items[count++] =
            (struct machine_event){SITE(SITE_EXIT, move->function), event->stack_pointer};
    }
    fired->count = count;
    vector_free(&targets);
    vector_free(&points);
}

/* Keeps the events that the plan promises to be exact. One that says it leaves a function alone
 * must have none. */
static void keep_promised(const struct plan *plan, const bool *selected, bool were_fired,
                          event_list *events)
{
    size_t count = 0;
    vector_each (event, events) {
        uint32_t index = event->site >> SITE_KIND_BITS;
        if (event->site == SITE(SITE_BLOCK_LOG, index)) {
            events->items[count++] = *event;
            continue;
        }
        enum reason reason = plan->functions.items[index].reason;
        bool is_traced = (!selected || selected[index]) && reason_status(reason) != STATUS_REFUSED;
        bool is_entry = event->site == SITE(SITE_ENTER, index);
        assert_true(is_traced || !were_fired);
        if (is_traced && (reason == REASON_NONE || (is_entry && reason != REASON_COUNT_INEXACT)))
            events->items[count++] = *event;
    }
    events->count = count;
}

static char *text_of(const event_list *events)
{
    buffer text = {0};
    vector_each (event, events) {
        uint64_t index = event->site >> SITE_KIND_BITS;
        auto_free char *word =
            string_format("%c%" PRIu64 "@%03x ", "+-?b"[event->site % (1 << SITE_KIND_BITS)], index,
                          (uint16_t)event -> stack_pointer);
        buffer_bytes(&text, word, strlen(word));
    }
    vector_push(&text, 0);
    return (char *)text.items;
}

/* As a shadow stack would: each return takes the address that the last call left. */
static void assert_calls_and_returns_pair_up(void)
{
    auto_vector VECTOR(uint64_t) shadow = {0};
    vector_push(&shadow, steps[0].top);
    for (size_t i = 0; i < step_count; i++) {
        struct insn insn;
        assert_true(insn_decode((const uint8_t *)steps[i].pc, INSN_MOST_BYTES, 0, &insn));
        if (insn_is_call(insn.kind) && !(insn.kind == INSN_CALL && insn.target == insn.length))
            vector_push(&shadow, steps[i].pc + insn.length);
        if (insn.kind == INSN_RETURN)
            assert_int_equal(steps[i].top, shadow.count ? vector_pop(&shadow) : 0);
    }
    assert_int_equal(shadow.count, 0);
}

size_t assert_traces_selection(const struct subject *subject, const bool *selected,
                               uint64_t argument)
{
    size_t size = ALIGN_UP(subject->file.count, SAMPLE_PAGE);
    uint8_t *memory = mmap((void *)subject->sample.fixed_address, size + STUB_ROOM,
                           PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(subject->sample.fixed_address ? (uint64_t)memory == subject->sample.fixed_address
                                              : memory != MAP_FAILED);
    uint64_t code = (uint64_t)memory + SAMPLE_START, before[MACHINE_REGISTERS],
             after[MACHINE_REGISTERS];
    size_t data = vector_last(&subject->image.segments)->file_offset;
    auto_vector event_list expected = {0};
    auto_vector event_list fired = {0};
    auto_vector buffer data_before = {0};

    load(subject, memory);
    run(code, argument, true, before);
    list_calls(subject, code, &expected);
    vector_append(&data_before, memory + data, size - data);

    load(subject, memory);
    auto_free uint8_t *kinds = allocate(subject->plan.functions.count, sizeof *kinds);
    for (size_t i = 0; i < subject->plan.functions.count; i++)
        kinds[i] = !selected || selected[i] ? subject->kind : PROBE_KIND_OFF;
    struct stub_request request = {.kinds = kinds, .locates = subject->locates};
    if (subject->kind == PROBE_KIND_ADAPTIVE)
        request.counters.functions = COUNTERS_PER_ROW;
    block_reports_begin(&subject->plan, &request,
                        subject->kind == PROBE_KIND_ADAPTIVE ? 1 : argument);
    patch(subject, request, memory, memory + size);
    machine_next_event = vector_reserve(&fired, 4 * step_count);
    run(code, argument, subject->keeps_shadow_stack, after);
    if (subject->keeps_shadow_stack)
        assert_calls_and_returns_pair_up();
    fired.count = machine_next_event - fired.items;

    /* The calling convention lets the other kinds change the flags that a caller from outside gets.
     */
    if (subject->kind != PROBE_KIND_TIMED)
        after[MACHINE_FLAGS] = before[MACHINE_FLAGS];
    assert_memory_equal(before, after, sizeof before);
    assert_memory_equal(data_before.items, memory + data, data_before.count);
    take_jumps(&subject->plan, code, memory + size, &fired);
    munmap(memory, size + STUB_ROOM);
    block_reports_end(&subject->plan, &request, &expected, &fired);
    keep_promised(&subject->plan, selected, false, &expected);
    keep_promised(&subject->plan, selected, true, &fired);
    auto_free char *expected_text = text_of(&expected);
    auto_free char *fired_text = text_of(&fired);
    assert_string_equal(expected_text, fired_text);
    return fired.count;
}

void assert_traces(const struct subject *subject)
{
    for (uint64_t argument = 0; argument < ARGUMENTS; argument++)
        assert_traces_selection(subject, NULL, argument);
}
