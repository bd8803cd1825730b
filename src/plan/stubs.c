#include "plan/stubs.h"

#include "agent/protocol.h"
#include "isa/sleds.h"
#include "plan/builder.h"

/* Upper bounds, each with the points that go with it. */
#define THUNKS_SIZE 224
#define BLOCK_SIZE_BOUND 512
#define MOVE_SIZE_BOUND 72
#define PROBE_SIZE_BOUND 64
#define COUNT_SIZE_BOUND 104
#define LOCATION_SIZE_BOUND 24
#define SLED_SIZE_BOUND 48
#define CHECK_SIZE_BOUND 112
#define RANGE_SIZE_BOUND 32

#define USUAL_MOVE_BYTES 6
#define USUAL_PROBE_BYTES 64
#define USUAL_PROBE_POINTS 5

unsigned stubs_own_probes(const struct stub_request *request, const struct move *move)
{
    unsigned probes = move->probes & ~(request->reports_start ? 0 : PROBE_STARTED);
    if (move->function == NO_INDEX)
        return probes & PROBES_OF_PROCESS;
    enum probe_kind kind = kind_of(request, move->function);
    if (kind >= PROBE_KIND_TIMED)
        return probes;
    bool is_counted = kind == PROBE_KIND_COUNTED, follows = is_followed(request, move->function);
    bool has_entry = is_counted || (follows && request->locates);
    bool has_exits = follows || request->side == SIDE_RUNTIME ||
                     (is_counted && (request->side == SIDE_CALLER || request->locates));
    return probes &
           (PROBES_OF_PROCESS | (has_entry ? PROBE_ENTER : 0) | (has_exits ? PROBES_OF_EXIT : 0));
}

bool stubs_need_thread_register(const struct plan *plan, const struct stub_request *request)
{
    bool is_needed = plan->blocks.count || (request->locates && plan->functions.count);
    for (uint32_t i = 0; i < plan->functions.count; i++)
        is_needed |= is_followed(request, i) || kind_of(request, i) == PROBE_KIND_COUNTED ||
                     kind_of(request, i) == PROBE_KIND_ADAPTIVE;
    return is_needed;
}

unsigned probes_of(const struct stub_request *request, const struct move *move)
{
    bool has_hook = request->has_hooks && move->function != NO_INDEX;
    return stubs_own_probes(request, move) | (has_hook ? move->probes & ~PROBES_OF_PROCESS : 0);
}

static uint32_t recipe_of(const struct stub_request *request, const struct move *move,
                          enum moment moment)
{
    return request->recipes && move->function != NO_INDEX
               ? request->recipes->places[move->function][moment]
               : 0;
}

/* Of the runtime's many moves few are applied, and at every exec. So these passes don't branch. */
static bool *groups_to_apply(const struct plan *plan, const struct stub_request *request)
{
    auto_free uint16_t *wanted = allocate(plan->functions.count + 1, sizeof *wanted);
    for (uint32_t i = 0; i <= plan->functions.count; i++)
        wanted[i] =
            probes_of(request, &(struct move){.function = NO_INDEX + i, .probes = UINT16_MAX});
    bool *applied = allocate(plan->totals.groups, sizeof *applied);
    vector_each (move, &plan->moves)
        applied[move->group] |= move->probes & wanted[move->function - NO_INDEX];
    return applied;
}

typedef VECTOR(const struct move *) move_list;

static move_list moves_to_apply(const struct plan *plan, const bool *applied)
{
    move_list moves = {0};
    vector_reserve_dense(&moves, plan->moves.count);
    vector_each (move, &plan->moves) {
        moves.items[moves.count] = move;
        moves.count += applied[move->group];
    }
    return moves;
}

static size_t first_fragment(const struct plan *plan, uint32_t function)
{
    return vector_lower_bound(&plan->fragments, function, function);
}

size_t stubs_size_bound(const struct plan *plan, const struct stub_request *request)
{
    auto_free bool *applied = groups_to_apply(plan, request);
    auto_vector move_list moves = moves_to_apply(plan, applied);
    size_t size = 0;
    vector_each (item, &moves) {
        const struct move *move = *item;
        size += insn_is_call(move->kind) || move->door ? MOVE_SIZE_BOUND
                                                       : move->length + 4 * sizeof(struct point);
        if (move->door == DOOR_SLED)
            size += SLED_SIZE_BOUND;
        bool is_timed =
            move->function == NO_INDEX || kind_of(request, move->function) == PROBE_KIND_TIMED;
        for (unsigned probes = move->probes; probes; probes &= probes - 1)
            size += (is_timed ? PROBE_SIZE_BOUND : COUNT_SIZE_BOUND) +
                    LOCATION_SIZE_BOUND * request->locates +
                    PROBE_SIZE_BOUND *
                        (!!recipe_of(request, move, MOMENT_ENTRY) +
                         !!recipe_of(request, move, MOMENT_RETURN) + (request->side != SIDE_NONE));
        if ((move->probes & PROBE_ENTER && request->stepped) || move->probes & PROBE_UNWIND)
            size += PROBE_SIZE_BOUND;
        if (move->probes & PROBE_EVENT)
            size += CHECK_SIZE_BOUND;
        if (move->probes & PROBE_EXIT_IF_OUTSIDE)
            size +=
                CHECK_SIZE_BOUND + RANGE_SIZE_BOUND * (first_fragment(plan, move->function + 1) -
                                                       first_fragment(plan, move->function));
    }
    if (request->recipes)
        size += request->recipes->bytes.count + sizeof(struct recipe);
    size *= 1 + request->has_hooks;
    return size ? size + THUNKS_SIZE + plan->blocks.count * BLOCK_SIZE_BOUND : 0;
}

/* A routine, or a jump to it where a call doesn't reach. */
static uint64_t within_reach(struct code *code, uint64_t routine)
{
    if (routine - code->address + NEAR_JUMP_REACH / 2 < NEAR_JUMP_REACH)
        return routine;
    uint64_t thunk = code_here(code);
    emit_far_jump(code, routine);
    return thunk;
}

static void add_probe(const struct builder *builder, const struct move *move, uint32_t site)
{
    add_point(builder, move->address, true);
    emit_probe(builder->code, builder->routines.record, site);
}

/* The hook, if there is to be one, comes next. See struct probe_toggle. */
static bool begin_toggle(const struct builder *builder, const struct move *move, uint32_t original)
{
    uint32_t start = builder->code->bytes.count;
    if (builder->request->has_toggles)
        vector_push(&builder->stubs->toggles, (struct probe_toggle){move->function, start, start});
    if (builder->request->has_hooks) {
        add_point(builder, original, false);
        emit_jump(builder->code, code_here(builder->code));
    }
    return builder->request->has_hooks;
}

/* Returns whether one of the function's own `probes` is to come next. */
static bool end_hook(const struct builder *builder, const struct move *move, uint32_t original,
                     unsigned probes)
{
    if (!builder->request->has_hooks)
        return true;
    struct probe_toggle *open = vector_last(&builder->stubs->toggles);
    add_point(builder, original, false);
    open->end = emit_jump(builder->code, code_here(builder->code));
    emit_set_target(builder->code, open->start + NEAR_JUMP_SIZE, code_here(builder->code));
    return stubs_own_probes(builder->request, move) & probes;
}

static void end_toggle(const struct builder *builder)
{
    if (!builder->request->has_toggles)
        return;
    struct probe_toggle *open = vector_last(&builder->stubs->toggles);
    if (builder->request->has_hooks)
        emit_set_target(builder->code, open->end, code_here(builder->code));
    open->end = builder->code->bytes.count;
    builder->stubs->toggles.count -= open->end == open->start;
}

/* The first two of those, for a hook that is a plain probe. */
static bool begin_with_hook(const struct builder *builder, const struct move *move,
                            uint32_t original, unsigned probes, uint32_t site)
{
    if (begin_toggle(builder, move, original)) {
        add_point(builder, original, true);
        emit_probe(builder->code, builder->routines.hook, site);
    }
    return end_hook(builder, move, original, probes);
}

static void add_values_probe(const struct builder *builder, const struct move *move,
                             uint32_t original, enum moment moment)
{
    uint32_t recipe = recipe_of(builder->request, move, moment);
    if (!recipe)
        return;
    add_point(builder, original, true);
    emit_probe(builder->code, builder->routines.payload,
               builder->recipes_at + recipe - 1 - builder->code->bytes.count);
}

/* A traced function's is outside its toggle, as a hook needs one too. */
static void add_location(const struct builder *builder, const struct move *move, uint32_t original,
                         bool returns)
{
    if (!builder->request->locates)
        return;
    add_point(builder, original, false);
    if (returns)
        emit_locate_return(builder->code);
    else
        emit_locate_entry(builder->code, builder->request->first_function + move->function);
}

/* Where a tail call goes: by an indirect jump, or else to `target` in the image. */
struct tail {
    struct original jump;
    uint64_t target;
};

/* `original` is past the move for one that runs on into the next function. */
static struct tail tail_of(const struct builder *builder, const struct move *move,
                           uint32_t original)
{
    const struct image *image = builder->image;
    struct tail tail = {.target = image->code_span.start + original};
    if (original != move->address)
        return tail;
    struct original jump = original_of(builder, move);
    struct insn insn = {.kind = move->kind};
    if (move->kind != INSN_JUMP_INDIRECT && builder->plan->totals.sleds &&
        sled_is_idle(SLED_TAIL, image_at(image, tail.target))) {
        struct cursor after = image_at(image, tail.target += sled_size(SLED_TAIL));
        if (!after.at || !insn_decode(after.at, cursor_left(&after), 0, &insn))
            return tail;
        jump = (struct original){after.at, tail.target + builder->request->bias, insn.length,
                                 insn.relative_at};
    }
    if (insn.kind == INSN_JUMP_INDIRECT)
        tail.jump = jump;
    else if (insn_has_target(insn.kind))
        tail.target = insn_target(jump.bytes, jump.length, tail.target);
    if (move->leads_to_thunk && thunk_find_jump(image, tail.target, &jump)) {
        tail.jump = jump;
        tail.jump.address += builder->request->bias;
    }
    return tail;
}

static void mark_outer_tail_call(const struct builder *builder, const struct move *move,
                                 uint32_t original)
{
    if (builder->request->side != SIDE_CALLER || !tail_of(builder, move, original).jump.bytes)
        return;
    add_point(builder, original, true);
    emit_probe(builder->code, builder->routines.record, SITE(SITE_MARK, MARK_OUTER_TAIL_CALL));
}

enum exit_style {
    EXIT_UNSEEN,
    EXIT_WATCHED,
    EXIT_ALWAYS,
};

static enum exit_style exit_style_of(const struct stub_request *request, uint32_t function)
{
    enum probe_kind kind = kind_of(request, function);
    if (kind == PROBE_KIND_TIMED || request->side == SIDE_RUNTIME)
        return EXIT_ALWAYS;
    return kind == PROBE_KIND_ADAPTIVE || is_followed(request, function) ? EXIT_WATCHED
                                                                         : EXIT_UNSEEN;
}

static struct rare_probe own_exit(const struct builder *builder, const struct move *move,
                                  uint32_t original)
{
    const struct stub_request *request = builder->request;
    const struct routines *routines = &builder->routines;
    bool is_watched = exit_style_of(request, move->function) == EXIT_WATCHED;
    struct rare_probe probe = {is_watched ? routines->leave : routines->record,
                               .original = original, .site = site_of(builder, move, SITE_EXIT)};
    if (move->kind == INSN_RETURN || request->is_plain) {
        if (request->brief && request->brief[move->function])
            probe.routine = routines->untimed;
    } else if (request->side == SIDE_RUNTIME) {
        probe.site = SITE(SITE_MARK, MARK_INNER_TAIL_CALL);
    } else {
        struct tail tail = tail_of(builder, move, original);
        probe.routine = is_watched ? routines->watched_jump : routines->jump;
        probe.site = tail.target % TAIL_TARGET_MODULUS;
        probe.jump = tail.jump;
    }
    return probe;
}

/* To a hook, as to XRay's handlers, a tail call is the caller's exit. */
void add_exit_probes(struct builder *builder, const struct move *move, uint32_t original)
{
    bool returns = move->kind == INSN_RETURN;
    add_values_probe(builder, move, original, returns ? MOMENT_RETURN : MOMENT_TAIL_CALL);
    if (!returns)
        mark_outer_tail_call(builder, move, original);
    enum exit_style style = exit_style_of(builder->request, move->function);
    if (begin_with_hook(builder, move, original, PROBES_OF_EXIT,
                        site_of(builder, move, SITE_EXIT)) &&
        style != EXIT_UNSEEN) {
        struct rare_probe probe = own_exit(builder, move, original);
        if (style == EXIT_WATCHED)
            add_watched_exit(builder, move, probe);
        else
            add_exit_probe(builder, &probe);
    }
    bool is_off = kind_of(builder->request, move->function) == PROBE_KIND_OFF;
    if (returns && is_off)
        add_location(builder, move, original, true);
    end_toggle(builder);
    if (returns && !is_off)
        add_location(builder, move, original, true);
}

static void add_checked_exit(const struct builder *builder, const struct move *move)
{
    const struct plan *plan = builder->plan;
    const struct plan_function *function = &plan->functions.items[move->function];
    uint64_t start = builder->base + function->address;
    auto_vector VECTOR(struct range) ranges = {0};
    /* Through a pointer, a jump to the first byte is a call. */
    vector_push(&ranges, (struct range){start + 1, start + function->size});
    for (size_t i = first_fragment(plan, move->function);
         i < plan->fragments.count && plan->fragments.items[i].function == move->function; i++)
        vector_push(&ranges, (struct range){builder->base + plan->fragments.items[i].start,
                                            builder->base + plan->fragments.items[i].end});
    struct original jump = original_of(builder, move);
    uint32_t exit_site = site_of(builder, move, SITE_EXIT);
    mark_outer_tail_call(builder, move, move->address);
    if (begin_toggle(builder, move, move->address)) {
        add_point(builder, move->address, false);
        emit_probe_if_outside(builder->code, &jump, ranges.items, ranges.count,
                              builder->routines.hook, &exit_site);
    }
    if (end_hook(builder, move, move->address, PROBES_OF_EXIT) &&
        exit_style_of(builder->request, move->function) != EXIT_UNSEEN) {
        struct rare_probe probe = own_exit(builder, move, move->address);
        add_point(builder, move->address, false);
        emit_probe_if_outside(builder->code, &jump, ranges.items, ranges.count, probe.routine,
                              probe.jump.bytes ? NULL : &probe.site);
    }
    end_toggle(builder);
}

static void add_stack_change_probe(const struct builder *builder, const struct move *move,
                                   enum mark mark)
{
    add_point(builder, move->address, true);
    emit_probe(builder->code, builder->routines.stack_change, SITE(SITE_MARK, mark));
}

static void add_event_probe(const struct builder *builder, const struct move *move)
{
    struct sled_event event = {0};
    sled_read_event(image_at(builder->image, builder->image->code_span.start + move->address),
                    &event);
    add_point(builder, move->address, false);
    emit_event_probe(builder->code, &event, builder->plan->totals.has_narrow_events,
                     builder->routines.payload,
                     SITE(SITE_MARK, event.is_typed ? BLOB_TYPED_EVENT : BLOB_EVENT));
}

static void add_own_entry(struct builder *builder, const struct move *move)
{
    const struct stub_request *request = builder->request;
    enum probe_kind kind = kind_of(request, move->function);
    if (kind == PROBE_KIND_OFF) {
        add_location(builder, move, move->address, false);
        return;
    }
    if (kind != PROBE_KIND_TIMED) {
        add_count(builder, move->address, request->first_function + move->function,
                  kind == PROBE_KIND_COUNTED ? builder->routines.count : builder->routines.call,
                  move->ignores_flags);
        return;
    }
    if (request->tells_callers) {
        add_point(builder, move->address, true);
        emit_probe(builder->code, builder->routines.payload, SITE(SITE_MARK, BLOB_CALLER));
    }
    add_probe(builder, move, site_of(builder, move, SITE_ENTER));
}

static void add_entry_probes(struct builder *builder, const struct move *move, unsigned probes)
{
    if (probes & PROBE_STARTED) {
        add_point(builder, move->address, false);
        emit_probe(builder->code, builder->routines.started, 0);
    }
    if (probes & PROBE_ENTER) {
        uint32_t site = site_of(builder, move, SITE_ENTER);
        if (begin_with_hook(builder, move, move->address, PROBE_ENTER, site))
            add_own_entry(builder, move);
        end_toggle(builder);
        add_values_probe(builder, move, move->address, MOMENT_ENTRY);
    }
    if (probes & PROBE_ARGUMENT) {
        add_point(builder, move->address, true);
        emit_probe(builder->code, builder->routines.payload, SITE(SITE_MARK, BLOB_ARGUMENT));
    }
    if (probes & PROBE_ENTER && builder->request->stepped &&
        builder->request->stepped[move->function]) {
        add_point(builder, move->address, true);
        emit_probe(builder->code, builder->routines.payload, SITE(SITE_MARK, BLOB_STEPS));
    }
    if (probes & PROBE_ENTER && kind_of(builder->request, move->function) != PROBE_KIND_OFF)
        add_location(builder, move, move->address, false);
}

void add_other_probes(struct builder *builder, const struct move *move, unsigned probes)
{
    bool returns = move->kind == INSN_RETURN;
    if (probes & PROBE_EVENT)
        add_event_probe(builder, move);
    if (probes & PROBE_LEAVE_STACK)
        add_stack_change_probe(builder, move, MARK_LEAVE);
    if (probes & PROBE_SWAP)
        add_stack_change_probe(builder, move, returns ? MARK_SWAP_RETURN : MARK_SWAP_JUMP);
    if (probes & PROBE_UNWIND)
        add_stack_change_probe(builder, move, returns ? MARK_UNWIND_RETURN : MARK_UNWIND_JUMP);
    /* The loader leaves so when it has bound an import, which a tail call may be waiting for. */
    if (probes & PROBE_UNWIND && move->kind == INSN_JUMP_INDIRECT && !(probes & PROBES_OF_EXIT) &&
        !builder->request->is_plain)
        add_exit_probe(builder,
                       &(struct rare_probe){builder->routines.jump, .original = move->address,
                                            .jump = original_of(builder, move)});
    if (probes & PROBE_EXIT)
        add_exit_probes(builder, move, move->address);
    if (probes & PROBE_EXIT_IF_OUTSIDE)
        add_checked_exit(builder, move);
}

static bool may_lead_into(const struct builder *builder, const struct move *from,
                          const struct move *to)
{
    return to->group == from->group ||
           (builder->applied[to->group] && !builder->request->has_toggles);
}

void link_later(struct builder *builder, const struct move *move, size_t after)
{
    if (move->target != NO_INDEX &&
        may_lead_into(builder, move, &builder->plan->moves.items[move->target]))
        vector_push(&builder->links, (struct link){after, move - builder->plan->moves.items});
}

/*      jcc 1f; jmp 2f
 *   1: PROBE; jmp target
 *   2: */
static void add_conditional_exit(struct builder *builder, const struct move *move,
                                 const struct original *branch, uint64_t target)
{
    struct code *code = builder->code;
    size_t taken = emit_moved_branch(code, branch, code_here(code));
    size_t not_taken = emit_jump(code, code_here(code));
    emit_set_target(code, taken, code_here(code));
    add_exit_probes(builder, move, move->address);
    add_point(builder, move->address, false);
    link_later(builder, move, emit_jump(code, target));
    emit_set_target(code, not_taken, code_here(code));
}

void add_instruction(struct builder *builder, const struct move *move, unsigned probes)
{
    struct code *code = builder->code;
    struct original insn = original_of(builder, move);
    uint64_t target =
        insn_has_target(move->kind) ? insn_target(insn.bytes, insn.length, insn.address) : 0;
    add_point(builder, move->address, false);
    if (move->door == DOOR_IN_PLACE)
        emit_jump(code, insn.address);
    else if (probes & PROBE_EXIT_IF_TAKEN)
        add_conditional_exit(builder, move, &insn, target);
    else if (move->kind == INSN_BRANCH)
        link_later(builder, move, emit_moved_branch(code, &insn, target));
    else if (move->kind == INSN_JUMP)
        link_later(builder, move, emit_jump(code, target));
    else if (move->kind == INSN_CALL)
        link_later(builder, move, emit_moved_call(code, &insn, target));
    else if (move->kind == INSN_CALL_INDIRECT)
        emit_moved_indirect_call(code, &insn);
    else
        emit_moved(code, &insn);
}

/* The last point for a sled's address is at its head, which patch/sleds.c may rewrite.
 *
 *      HEAD; jmp rest of the sled
 *      jmp after the sled */
static void add_sled(struct builder *builder, const struct move *move)
{
    struct code *code = builder->code;
    struct cursor idle = image_at(builder->image, builder->image->code_span.start + move->address);
    struct original insn = original_of(builder, move);
    uint32_t start = code->bytes.count, head_size = sled_head_size(idle);
    add_point(builder, move->address, false);
    emit_idle_head(code, idle);
    /* A signal may come in an event's head while it is the program's, and return once it is ours.
     */
    for (uint32_t at = move->length; move->probes & PROBE_EVENT && at < NEAR_JUMP_SIZE; at++)
        vector_push(&builder->stubs->points,
                    (struct point){.stub = start + at, .original = move->address + at});
    add_point(builder, move->address + head_size, false);
    emit_jump(code, insn.address + head_size);
    uint64_t after = move->kind == INSN_JUMP ? insn_target(insn.bytes, insn.length, insn.address)
                                             : insn.address + head_size;
    add_point(builder, after - builder->base, false);
    link_later(builder, move, emit_jump(code, after));
}

/* Whether the next instruction's stub comes right after this one's. */
bool runs_into_next(const struct builder *builder, const struct move *move)
{
    const struct move *next = move + 1;
    return next < builder->plan->moves.items + builder->plan->moves.count &&
           next->address == move->address + move->length && may_lead_into(builder, move, next) &&
           move_has_stub(next) && !door_is_only_way(next->door);
}

static void add_stub(struct builder *builder, const struct move *move)
{
    struct code *code = builder->code;
    struct labels *labels = &builder->labels[move - builder->plan->moves.items];
    unsigned probes = probes_of(builder->request, move);
    uint32_t next = move->address + move->length;
    labels->door = code->bytes.count;
    if (move->door == DOOR_CALL)
        emit_drop_return_address(code);
    labels->start = code->bytes.count;
    add_entry_probes(builder, move, probes);
    if (builder->has_blocks && add_stub_in_block(builder, move, probes))
        return;
    labels->after_entry = code->bytes.count;
    add_other_probes(builder, move, probes);

    size_t after_syscall = 0;
    if (probes & PROBE_SYSCALL) {
        add_point(builder, move->address, false);
        after_syscall = emit_syscall_probe(code, builder->routines.syscall);
    }
    if (move->door == DOOR_SLED)
        add_sled(builder, move);
    else
        add_instruction(builder, move, probes);
    if (after_syscall)
        emit_set_target(code, after_syscall,
                        move->door == DOOR_IN_PLACE ? builder->base + next : code_here(code));

    if (probes & PROBE_EXIT_IF_PASSED)
        add_exit_probes(builder, move, next);
    if (insn_falls_through(move->kind) && !insn_is_call(move->kind) &&
        move->door != DOOR_IN_PLACE && !runs_into_next(builder, move)) {
        add_point(builder, next, false);
        emit_jump(code, builder->base + next);
    }
}

static uint64_t stub_of_target(const struct builder *builder, const struct move *move)
{
    const struct labels *labels = &builder->labels[move->target];
    return builder->code->address + (move->loops ? labels->after_entry : labels->start);
}

size_t door_spans(const struct move *move, struct range spans[DOOR_MOST_SPANS])
{
    uint64_t at = move->address, island = at + move->island;
    spans[1] = (struct range){island, island + NEAR_JUMP_SIZE};
    switch (move_is_retargeted(move) ? DOOR_RETARGET : move->door) {
    case DOOR_NEAR:
    case DOOR_SLED:
        spans[0] = (struct range){at, at + NEAR_JUMP_SIZE + !!move->detail};
        return 1;
    case DOOR_SHORT:
    case DOOR_OVERLAP:
        spans[0] = (struct range){at, at + (move->door == DOOR_SHORT ? SHORT_JUMP_SIZE : 1)};
        return 2;
    case DOOR_CALL:
    case DOOR_RETARGET:
        spans[0] = (struct range){at, at + (move->door == DOOR_CALL ? move->detail : move->length)};
        return 1;
    default:
        return 0;
    }
}

/* Moves the first `size` bytes of `scratch` into an edit. */
static void add_edit(const struct builder *builder, const struct move *move, struct code *scratch,
                     size_t size)
{
    struct edit edit = {.address = scratch->address - builder->base,
                        .move = move - builder->plan->moves.items,
                        .size = size};
    memcpy(edit.bytes, scratch->bytes.items, size);
    vector_push(&builder->stubs->edits, edit);
    scratch->bytes.count = 0;
}

static void add_door(const struct builder *builder, const struct move *move, struct code *scratch)
{
    uint64_t stub =
        builder->code->address + builder->labels[move - builder->plan->moves.items].door;
    scratch->address = builder->base + move->address;
    switch (move_is_retargeted(move) ? DOOR_RETARGET : move->door) {
    case DOOR_NEAR:
    case DOOR_SLED:
        if (move->detail)
            vector_push(&scratch->bytes, move->detail);
        emit_jump(scratch, stub);
        break;
    case DOOR_SHORT:
    case DOOR_OVERLAP:
        emit_short_jump(scratch, scratch->address + move->island);
        add_edit(builder, move, scratch, move->door == DOOR_SHORT ? SHORT_JUMP_SIZE : 1);
        scratch->address += move->island;
        emit_jump(scratch, stub);
        break;
    case DOOR_CALL:
        emit_padded_call(scratch, move->detail, stub);
        break;
    case DOOR_RETARGET:
        vector_append(&scratch->bytes, original_of(builder, move).bytes, move->length);
        emit_set_target(scratch, move->length, stub_of_target(builder, move));
        break;
    default:
        return;
    }
    add_edit(builder, move, scratch, scratch->bytes.count);
}

/* Enough for most plans, since growing would copy and fault in small pages. */
static void make_room(struct builder *builder, const move_list *applied)
{
    const struct plan *plan = builder->plan;
    struct stubs *stubs = builder->stubs;
    size_t moves = applied->count, probed = 0;
    vector_each (move, applied)
        probed += (*move)->probes != 0;
    vector_reserve_dense(&stubs->code.bytes, moves * USUAL_MOVE_BYTES + probed * USUAL_PROBE_BYTES);
    vector_reserve_dense(&stubs->points, moves + probed * USUAL_PROBE_POINTS);
    vector_reserve_dense(&stubs->edits, probed);
    if (builder->request->kinds)
        vector_reserve_dense(&builder->rare_probes, probed);
    bool are_few = moves < plan->moves.count / 2;
    builder->labels = stubs->labels =
        (are_few ? allocate : allocate_dense)(plan->moves.count, sizeof *stubs->labels);
    if (!are_few)
        memset(stubs->labels, 0, plan->moves.count * sizeof *stubs->labels);
}

void stubs_draft(const struct plan *plan, const struct image *image,
                 const struct stub_request *request, struct stubs *stubs)
{
    *stubs = (struct stubs){.code.address = request->address};
    auto_free bool *applied = groups_to_apply(plan, request);
    struct builder builder = {.plan = plan,
                              .image = image,
                              .request = request,
                              .stubs = stubs,
                              .code = &stubs->code,
                              .base = image->code_span.start + request->bias,
                              .applied = applied};
    auto_vector move_list moves = moves_to_apply(plan, applied);
    make_room(&builder, &moves);
    builder.has_blocks = plan->blocks.count && !request->is_plain;
    builder.routines.record = within_reach(builder.code, request->routines.record);
    if (request->brief)
        builder.routines.untimed = within_reach(builder.code, request->routines.untimed);
    if (request->kinds) {
        builder.routines.count = within_reach(builder.code, request->routines.count);
        builder.routines.call = within_reach(builder.code, request->routines.call);
        builder.routines.leave = within_reach(builder.code, request->routines.leave);
        builder.routines.watched_jump = within_reach(builder.code, request->routines.watched_jump);
    }
    if (!request->is_plain)
        builder.routines.jump = within_reach(builder.code, request->routines.jump);
    if (builder.has_blocks)
        builder.routines.block_log = within_reach(builder.code, request->routines.block_log);
    if (request->has_hooks)
        builder.routines.hook = within_reach(builder.code, request->routines.hook);
    builder.routines.syscall = within_reach(builder.code, request->routines.syscall);
    builder.routines.started = within_reach(builder.code, request->routines.started);
    builder.routines.stack_change = within_reach(builder.code, request->routines.stack_change);
    builder.routines.payload = within_reach(builder.code, request->routines.payload);
    if (request->recipes) {
        builder.recipes_at = ALIGN_UP(stubs->code.bytes.count, _Alignof(struct recipe));
        vector_resize(&stubs->code.bytes, builder.recipes_at);
        buffer_bytes(&stubs->code.bytes, request->recipes->bytes.items,
                     request->recipes->bytes.count);
    }

    const uint8_t *original = image_at(image, image->code_span.start).at;
    vector_each (item, &moves) {
        const struct move *move = *item;
        plan_prefetch_code(plan, original, move - plan->moves.items);
        if (move_has_stub(move))
            add_stub(&builder, move);
        note_reach(&builder, move, builder.code);
    }
    add_asides(&builder);
    vector_each (link, &builder.links) {
        const struct move *move = &plan->moves.items[link->move];
        emit_set_target(builder.code, link->after, stub_of_target(&builder, move));
        note_reach(&builder, move, builder.code);
    }
    struct code scratch = {0};
    vector_each (move, &moves) {
        add_door(&builder, *move, &scratch);
        note_reach(&builder, *move, &scratch);
    }
    vector_free(&scratch.bytes);
    vector_free(&builder.links);
}

struct error *stubs_build(const struct plan *plan, const struct image *image,
                          const struct stub_request *request, struct stubs *stubs)
{
    stubs_draft(plan, image, request, stubs);
    if (!stubs->groups_out_of_reach.count)
        return NULL;
    stubs_free(stubs);
    return error_new("its code or data is out of a jump's reach from the stubs");
}

void stubs_free(struct stubs *stubs)
{
    vector_free(&stubs->code.bytes);
    vector_free(&stubs->points);
    vector_free(&stubs->edits);
    vector_free(&stubs->toggles);
    vector_free(&stubs->groups_out_of_reach);
    free(take(stubs->labels));
}
