/* The thread may stand for one instruction several times: at its door, at each of its probes, and
 * at its copy. It is fed once, when the thread has come to the next, or sooner where an event must
 * come after it. That puts a function's first block after its entry, and its last before its exit.
 */
#include "source/step/follower.h"

#include "analysis/block_finder.h"
#include "target/process.h"

/* Past this depth, the oldest was left by a handler that never returned. */
#define MOST_INTERRUPTIONS 64

static void feed(struct follower *follower)
{
    struct step_position *at = &follower->position;
    if (!at->function || at->is_fed)
        return;
    at->is_fed = true;
    if (at->function->is_left_out)
        return;
    follower->instructions++;
    step_feed_add(&follower->feed, at->function->key,
                  (int64_t)(at->in_file - at->function->address), at->length);
}

static bool is_call_over(struct follower *follower, uint64_t stack)
{
    if (!follower->root_stack || (range_contains(follower->signal_stack, stack) &&
                                  !range_contains(follower->signal_stack, follower->root_stack)))
        return false;
    bool is_home = stack >= follower->lowest_stack && stack <= follower->root_stack;
    follower->is_away = (follower->is_away || follower->is_switching) && !is_home;
    follower->is_switching = false;
    if (!follower->is_away)
        follower->lowest_stack = MIN(follower->lowest_stack, stack);
    return !follower->is_away && stack > follower->root_stack;
}

/* Makes `place` the file's instruction there, if that is what the program means to run. */
static bool take_from_file(struct follower *follower, const struct step_region *region,
                           bool is_moved, struct step_place *place)
{
    uint64_t in_file = place->address - region->bias;
    struct cursor file = region->home->module ? image_at(&region->home->module->image, in_file)
                                              : cursor_over(NULL, 0);
    if (!cursor_left(&file))
        return false;
    if (!is_moved && cursor_left(&file) >= place->insn.length &&
        memcmp(file.at, place->bytes, place->insn.length) == 0)
        return true;
    if (!is_moved && !(insn_has_target(place->insn.kind) &&
                       step_space_is_patched(&follower->space, place->address)))
        return false;
    follower->position.is_at_doorstep =
        !is_moved && step_space_ground(&follower->space, place->insn.target) != GROUND_STUBS;
    if (!insn_decode(file.at, cursor_left(&file), place->address, &place->insn))
        return false;
    memcpy(place->bytes, file.at, place->insn.length);
    return true;
}

static bool runs_on(const struct step_position *from, uint64_t address)
{
    return from->function && address == from->address + from->length;
}

/* Whether loose code is a part of the function that led there. One thunk leads to another. */
static bool is_continued(const struct step_position *from)
{
    return !insn_is_call(from->kind) && from->kind != INSN_RETURN &&
           (from->kind != INSN_JUMP_INDIRECT || !from->function || !from->function->home->module);
}

/* The thread stands at `stop` for the program's instruction at `place.address`. */
static void come_to(struct follower *follower, struct step_place place, uint64_t stop)
{
    struct step_position *at = &follower->position;
    const struct step_region *found = step_space_region(&follower->space, place.address);
    if (!found)
        return;
    struct step_region region = *found;
    bool is_files = take_from_file(follower, &region, stop != place.address, &place);
    struct step_position from = *at;
    *at = (struct step_position){.address = place.address,
                                 .in_file = place.address - region.bias,
                                 .length = place.insn.length,
                                 .kind = place.insn.kind,
                                 .seen_at = stop,
                                 .is_at_doorstep = from.is_at_doorstep};
    if (!at->length)
        return;
    place.address = at->in_file;
    at->function =
        is_files ? step_function_at(follower->space.code, region.home, at->in_file) : NULL;
    if (!at->function)
        at->function = step_function_for_loose(follower->space.code, region.home, &place,
                                               is_continued(&from) ? from.function : NULL);
    if (at->function != from.function || !runs_on(&from, at->address))
        *map_insert(&at->function->starts, at->in_file) = true;
}

static void take_program(struct follower *follower, struct step_place place, uint64_t stop,
                         uint64_t stack)
{
    struct step_position *at = &follower->position;
    bool has_looped = stop == at->seen_at && insn_ends_block(at->kind);
    if (at->function && place.address == at->address && !has_looped) {
        at->seen_at = stop;
        return;
    }
    feed(follower);
    follower->is_over = place.address == follower->last_address ||
                        (stack && insn_ends_block(at->kind) && is_call_over(follower, stack));
    if (follower->is_over)
        return;
    come_to(follower, place, stop);
    if (follower->feed.added && (!at->function || at->function->is_left_out))
        step_feed_flush(&follower->feed);
}

/* A probe is about to call the agent, with its site on top of the stack. */
static enum step_length take_probe(struct follower *follower, uint64_t stack)
{
    uint32_t site = 0;
    process_read(follower->space.tid, stack, &site, sizeof site);
    if (site == SITE(SITE_MARK, BLOB_STEPS))
        return STEP_PAST;
    follower->is_switching |=
        site == SITE(SITE_MARK, MARK_SWAP_RETURN) || site == SITE(SITE_MARK, MARK_SWAP_JUMP);
    if (site % (1 << SITE_KIND_BITS) != SITE_ENTER && insn_ends_block(follower->position.kind))
        feed(follower);
    step_feed_flush(&follower->feed);
    return STEP_OVER;
}

/* `stack` is 0 for a place that the thread has passed without stopping. */
static enum step_length take_place(struct follower *follower, const struct step_place *place,
                                   uint64_t stack)
{
    struct step_position *at = &follower->position;
    enum step_ground ground = step_space_ground(&follower->space, place->address);
    bool is_island = at->is_at_doorstep, was_in_agent = follower->is_in_agent;
    follower->is_in_agent = ground == GROUND_AGENT;
    at->is_at_doorstep = false;
    uint64_t original =
        ground == GROUND_STUBS ? step_space_original(&follower->space, place->address) : 0;
    if (original)
        take_program(follower, (struct step_place){.address = original}, place->address, stack);
    else if (ground == GROUND_PROGRAM && !is_island)
        take_program(follower, *place, place->address, stack);
    at->stop = place->address;
    if (ground == GROUND_STUBS && insn_is_call(place->insn.kind))
        return take_probe(follower, stack);
    /* The agent may record, and a system call may take any time. */
    if (ground == GROUND_AGENT ? !was_in_agent : place->insn.kind == INSN_SYSCALL) {
        if (at->kind == INSN_SYSCALL)
            feed(follower);
        step_feed_flush(&follower->feed);
    }
    return ground == GROUND_PROGRAM ? STEP_RUN : STEP_ONE;
}

static void enter_handler(struct follower *follower, const struct step_report *report)
{
    if (report->is_fault)
        feed(follower);
    if (follower->interruptions.count == MOST_INTERRUPTIONS)
        memmove(follower->interruptions.items, follower->interruptions.items + 1,
                --follower->interruptions.count * sizeof *follower->interruptions.items);
    vector_push(&follower->interruptions,
                (struct step_interruption){report->signal_frame, follower->position});
    follower->position = (struct step_position){0};
    follower->signal_stack =
        (struct range){report->signal_stack, report->signal_stack + report->signal_stack_size};
}

/* The agent may have moved the thread within our own code. Elsewhere, the handler has. */
static void leave_handler(struct follower *follower, const struct step_report *report)
{
    struct step_position *at = &follower->position;
    uint64_t pc = report->places->address;
    size_t depth = follower->interruptions.count;
    while (depth && follower->interruptions.items[depth - 1].frame != report->signal_frame)
        depth--;
    *at = depth ? follower->interruptions.items[depth - 1].position : (struct step_position){0};
    follower->interruptions.count = depth ? depth - 1 : follower->interruptions.count;
    at->is_fed |= pc != at->stop && step_space_ground(&follower->space, pc) == GROUND_PROGRAM;
    follower->is_in_agent = step_space_ground(&follower->space, pc) == GROUND_AGENT;
    at->seen_at = pc == at->stop ? at->seen_at : 0;
}

enum step_length follower_take(struct follower *follower, const struct step_report *report)
{
    enum step_length length = STEP_ONE;
    if (report->has_called)
        step_feed_start_pause(&follower->feed);
    if (report->has_remapped)
        step_space_clear(&follower->space);
    if (report->event == STEP_HANDLER)
        enter_handler(follower, report);
    if (report->event == STEP_SIGNAL_RETURN)
        leave_handler(follower, report);
    /* This place has been taken already. */
    if (report->event == STEP_SIGNAL_RETURN && report->places->address == follower->position.stop)
        return STEP_ONE;
    for (size_t i = 0; i < report->count && !follower->is_over; i++)
        length = take_place(follower, &report->places[i],
                            i + 1 == report->count ? report->stack_pointer : 0);
    return length;
}

void follower_finish(struct follower *follower)
{
    if (follower->feed.added || follower->is_over)
        step_feed_flush(&follower->feed);
    step_feed_free(&follower->feed);
    step_space_clear(&follower->space);
    vector_free(&follower->interruptions);
}
