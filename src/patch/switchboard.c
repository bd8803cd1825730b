#include "patch/switchboard.h"

#include <errno.h>

#include "agent/protocol.h"
#include "patch/bystanders.h"
#include "patch/install.h"
#include "target/process.h"

/* For the jumps to the routines, and alignment. */
#define TAIL_SIZE 64

static uint64_t code_start(const struct placed_module *module)
{
    return module->image->code_span.start + module->bias;
}

static const uint8_t *original_at(const struct switchboard *board, uint32_t offset)
{
    return image_at(board->module.image, board->module.image->code_span.start + offset).at;
}

static struct stub_request request_for(const struct placed_module *module, uint64_t address)
{
    return (struct stub_request){.bias = module->bias,
                                 .address = address,
                                 .routines = agent_routines(module->agent, !module->traced),
                                 .first_function = module->first_function};
}

static void find_calls(struct switchboard *board, const struct move *move, size_t start, size_t end)
{
    for (enum site_kind kind = SITE_ENTER; kind <= SITE_EXIT; kind++) {
        uint32_t site = SITE(kind, board->module.first_function + move->function);
        for (struct probe_place probe = {.end = start};
             probe_find(board->stubs.code.bytes.items, end, site, &probe);)
            vector_push(&board->calls, (struct probe_call){probe.after_call, move->function});
    }
}

static uint64_t add_jump(struct code *code, uint64_t routine)
{
    uint64_t jump = code_here(code);
    if (routine - jump + NEAR_JUMP_REACH / 2 < NEAR_JUMP_REACH)
        return routine;
    emit_far_jump(code, routine);
    return jump;
}

static uint64_t routine_of(const struct switchboard *board, uint32_t function, bool is_on)
{
    const bool *traced = board->module.traced;
    return is_on ? board->hook : traced && traced[function] ? board->record : board->ignore;
}

/* With nothing hooked. */
static struct error *build(struct switchboard *board, uint64_t address)
{
    const struct placed_module *module = &board->module;
    const struct agent_header *header = agent_header();
    struct stub_request request = request_for(module, address);
    struct code *code = &board->stubs.code;
    stubs_free(&board->stubs);
    board->calls.count = 0;
    struct error *err = stubs_build(module->plan, module->image, &request, &board->stubs);
    if (err)
        return err;
    for (size_t i = module->plan->moves.count, end = code->bytes.count; i--;) {
        const struct move *move = &module->plan->moves.items[i];
        size_t start = board->stubs.labels[i].start;
        if (start && move->function != NO_INDEX && move->probes)
            find_calls(board, move, start, end);
        end = start ? start : end;
    }
    size_t call_at = board->calls.count ? board->calls.items[0].end - NEAR_JUMP_SIZE : 0;
    if (call_at)
        board->record = insn_target(code->bytes.items + call_at, NEAR_JUMP_SIZE, address + call_at);
    board->hook =
        add_jump(code, module->agent + (module->traced ? header->hook : header->standalone_hook));
    board->ignore = code_here(code);
    emit_return(code);
    vector_each (call, &board->calls)
        emit_set_target(code, call->end, routine_of(board, call->function, false));
    return NULL;
}

static bool is_wanted_by(const struct switchboard *board, const struct move *move, const bool *on)
{
    const bool *traced = board->module.traced;
    if (traced && move->probes & PROBES_OF_SYSTEM)
        return true;
    return move->function != NO_INDEX && move->probes & ~(PROBES_OF_SYSTEM | PROBE_STARTED) &&
           (on[move->function] || (traced && traced[move->function]));
}

static bool *open_groups(const struct switchboard *board, const bool *on)
{
    bool *open = allocate(board->module.plan->totals.groups, sizeof *open);
    vector_each (move, &board->module.plan->moves)
        open[move->group] |= is_wanted_by(board, move, on);
    return open;
}

static uint32_t group_of(const struct switchboard *board, const struct edit *edit)
{
    return board->module.plan->moves.items[edit->move].group;
}

/* A standalone doesn't see a library go. Loaded again at the same address, it has its own code
 * back. */
static bool was_reloaded(const struct switchboard *board, struct tracee *tracee)
{
    auto_free bool *open = open_groups(board, board->wanted);
    vector_each (edit, &board->stubs.edits) {
        uint8_t bytes[INSN_MOST_BYTES];
        if (!open[group_of(board, edit)])
            continue;
        auto_error struct error *err =
            tracee_read(tracee, code_start(&board->module) + edit->address, bytes, edit->size);
        return !err && memcmp(bytes, edit->bytes, edit->size) != 0;
    }
    return false;
}

static struct error *find_area(struct switchboard *board, struct tracee *tracee)
{
    auto_vector area_list areas = {0};
    struct error *err = install_read_areas(tracee, board->module.agent, &areas);
    board->area_at = board->older_at = 0;
    for (size_t i = 0; !err && i < areas.count; i++) {
        const struct stub_area *area = &areas.items[i];
        if (!area->code_end || area->code_start != code_start(&board->module) ||
            area->module != board->module.number || area->is_superseded)
            continue;
        if (area->is_restored)
            return error_numbered(EBUSY, "the program has made its code writable");
        *(area->hooks ? &board->area_at : &board->older_at) =
            install_area_at(board->module.agent, i);
        if (area->hooks)
            board->area = *area;
    }
    return err;
}

static void switch_all_off(struct switchboard *board)
{
    board->hooks.count = 0;
    vector_each (function, &board->module.plan->functions)
        vector_push(&board->hooks, (struct hook){function->address, false});
    memset(board->wanted, 0, board->hooks.count);
}

struct error *switchboard_open(struct switchboard *board, struct tracee *tracee,
                               struct placed_module module)
{
    bool is_same = board->module.plan == module.plan && board->module.bias == module.bias &&
                   board->module.agent == module.agent && board->stubs.labels;
    board->module = module;
    free(board->wanted);
    board->wanted = allocate(module.plan->functions.count, sizeof *board->wanted);
    switch_all_off(board);
    struct error *err = find_area(board, tracee);
    if (err || !board->area_at)
        return err;
    if (!is_same || board->stubs.code.address != board->area.start)
        err = build(board, board->area.start);
    if (!err)
        err = tracee_read(tracee, board->area.start + board->area.hooks, board->hooks.items,
                          board->hooks.count * sizeof(struct hook));
    for (size_t i = 0; !err && i < board->hooks.count; i++)
        board->wanted[i] = board->hooks.items[i].is_on;
    if (!err && !module.traced && was_reloaded(board, tracee)) {
        board->older_at = board->area_at;
        board->area_at = 0;
        switch_all_off(board);
    }
    return err;
}

struct error *switchboard_map(struct switchboard *board, struct tracee *tracee)
{
    const struct placed_module *module = &board->module;
    struct stub_request request = request_for(module, 0);
    size_t table_size = board->hooks.count * sizeof(struct hook);
    size_t room = stubs_size_bound(module->plan, &request) + TAIL_SIZE + table_size;
    for (unsigned tries = 1; !board->area_at; tries++) {
        uint64_t address;
        struct error *err = install_find_room(tracee, module->image, module->bias, room, &address);
        if (!err)
            err = build(board, address);
        if (!err) {
            board->area =
                install_area_of(&board->stubs, module->image, module->bias, module->number);
            board->area.first_function = module->first_function;
            board->area.hooks = board->area.points + board->area.point_count * sizeof(struct point);
            board->area.size = ALIGN_UP(board->area.hooks + table_size, PAGE_BYTES);
            err = install_map_area(tracee, &board->stubs, &board->area);
        }
        if (!err)
            err = tracee_write(tracee, address + board->area.hooks, board->hooks.items, table_size);
        if (!err)
            err = install_register_area(tracee, module->agent, &board->area, &board->area_at);
        if (err && (err->number != EEXIST || tries == INSTALL_MOST_TRIES))
            return err;
        error_free(err);
    }
    return NULL;
}

static void stage_probes(const struct switchboard *board, struct pages *pages)
{
    struct code call = {0};
    vector_each (probe, &board->calls) {
        bool is_on = board->wanted[probe->function];
        if (is_on == board->hooks.items[probe->function].is_on)
            continue;
        call.address = board->area.start + probe->end - NEAR_JUMP_SIZE;
        call.bytes.count = 0;
        emit_padded_call(&call, NEAR_JUMP_SIZE, routine_of(board, probe->function, is_on));
        pages_write(pages, call.address, call.bytes.items, call.bytes.count);
    }
    vector_free(&call.bytes);
    for (size_t i = 0; i < board->hooks.count; i++) {
        struct hook hook = {board->hooks.items[i].function, board->wanted[i]};
        if (hook.is_on != board->hooks.items[i].is_on)
            pages_write(pages, board->area.start + board->area.hooks + i * sizeof hook, &hook,
                        sizeof hook);
    }
}

/* A debugger's breakpoint, or another library's hook, may be in the way. */
static bool is_as_expected(const struct switchboard *board, struct pages *pages)
{
    uint64_t start = code_start(&board->module);
    bool is_expected = true;
    vector_each (move, &board->module.plan->moves)
        if (board->opening[move->group])
            is_expected &= pages_held(pages, start + move->address,
                                      original_at(board, move->address), move->length);
    vector_each (edit, &board->stubs.edits)
        if (board->opening[group_of(board, edit)])
            is_expected &= pages_held(pages, start + edit->address,
                                      original_at(board, edit->address), edit->size);
        else if (board->closing[group_of(board, edit)])
            is_expected &= pages_held(pages, start + edit->address, edit->bytes, edit->size);
    return is_expected;
}

struct error *switchboard_stage(struct switchboard *board, struct pages *pages)
{
    auto_free bool *was_on = allocate(board->hooks.count, sizeof *was_on);
    for (size_t i = 0; i < board->hooks.count; i++)
        was_on[i] = board->hooks.items[i].is_on;
    auto_free bool *open = open_groups(board, board->wanted);
    free(board->opening);
    free(board->closing);
    board->opening = open_groups(board, board->wanted);
    board->closing = open_groups(board, was_on);
    for (size_t i = 0; i < board->module.plan->totals.groups; i++) {
        board->opening[i] &= !board->closing[i];
        board->closing[i] &= !open[i];
    }
    if (!is_as_expected(board, pages))
        return error_hint(error_numbered(EBUSY, "the code in memory differs from its file"),
                          "remove the breakpoint or the other hook that is there");

    stage_probes(board, pages);
    vector_each (edit, &board->stubs.edits) {
        uint32_t group = group_of(board, edit);
        uint64_t address = code_start(&board->module) + edit->address;
        if (board->opening[group] || (board->older_at && open[group]))
            pages_write(pages, address, edit->bytes, edit->size);
        else if (board->closing[group])
            pages_write(pages, address, original_at(board, edit->address), edit->size);
    }
    if (board->older_at)
        pages_write(pages, board->older_at + offsetof(struct stub_area, is_superseded),
                    &(uint32_t){true}, sizeof board->area.is_superseded);
    return NULL;
}

uint64_t switchboard_safe_pc(const struct switchboard *board, uint64_t pc, uint64_t restart_pc)
{
    const struct move *moves = board->module.plan->moves.items;
    uint64_t moved = bystander_in_stubs(board->module.plan, &board->stubs, board->opening,
                                        code_start(&board->module), pc, restart_pc);
    if (moved != pc)
        return moved;

    /* An island is about to be other code again. */
    uint64_t offset = pc - code_start(&board->module);
    const struct plan *plan = board->module.plan;
    size_t reach = SHORT_JUMP_BACK + SHORT_JUMP_SIZE;
    for (size_t i = vector_lower_bound(&plan->moves, address, offset - MIN(offset, reach));
         i < plan->moves.count && moves[i].address <= offset + reach; i++)
        if ((moves[i].door == DOOR_SHORT || moves[i].door == DOOR_OVERLAP) &&
            board->closing[moves[i].group] && moves[i].address + moves[i].island == offset)
            return board->area.start + board->stubs.labels[i].door;
    return pc;
}

void switchboard_free(struct switchboard *board)
{
    stubs_free(&board->stubs);
    vector_free(&board->calls);
    vector_free(&board->hooks);
    free(board->wanted);
    free(board->opening);
    free(board->closing);
}
