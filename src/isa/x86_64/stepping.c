#include "isa/stepping.h"

#include <string.h>

#include "isa/x86_64/zydis.h"

#define LEGACY_SYSCALL_VECTOR 0x80

static enum step_hazard hazard_of(const struct step_place *place)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction raw;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, NULL, place->bytes, place->insn.length, &raw)))
        return HAZARD_NONE;
    switch (raw.mnemonic) {
    case ZYDIS_MNEMONIC_INT:
        return raw.raw.imm[0].value.u == LEGACY_SYSCALL_VECTOR ? HAZARD_ENTERS_KERNEL : HAZARD_NONE;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
        return HAZARD_ENTERS_KERNEL;
    case ZYDIS_MNEMONIC_PUSHF:
    case ZYDIS_MNEMONIC_PUSHFQ:
        return HAZARD_SAVES_FLAGS;
    case ZYDIS_MNEMONIC_POPF:
    case ZYDIS_MNEMONIC_POPFQ:
        return HAZARD_LOADS_FLAGS;
    default:
        return raw.attributes &
                       (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)
                   ? HAZARD_REPEATS
                   : HAZARD_NONE;
    }
}

static bool decode_place(const uint8_t *bytes, size_t size, uint64_t address,
                         struct step_place *place)
{
    *place = (struct step_place){.address = address};
    if (!size || !insn_decode(bytes, size, address, &place->insn)) {
        place->insn = (struct insn){.kind = INSN_STOP};
        return false;
    }
    memcpy(place->bytes, bytes, place->insn.length);
    return true;
}

static bool always_transfers(enum insn_kind kind)
{
    return !insn_falls_through(kind) || insn_is_call(kind);
}

/* Whether an earlier branch of the run could lead to where its last instruction does. */
static bool is_ambiguous(const struct step_place *places, size_t last)
{
    const struct insn *insn = &places[last].insn;
    bool is_direct = insn_has_target(insn->kind);
    for (size_t i = 0; i < last && (is_direct || always_transfers(insn->kind)); i++)
        if (insn_has_target(places[i].insn.kind) &&
            (!is_direct || places[i].insn.target == insn->target))
            return true;
    return false;
}

static bool is_ordinary(enum insn_kind kind)
{
    return kind != INSN_BREAKPOINT && kind != INSN_STOP && kind != INSN_FIXED &&
           kind != INSN_FIXED_BRANCH;
}

void straight_run_find(const uint8_t *bytes, size_t size, uint64_t address, bool beyond_first,
                       struct straight_run *run)
{
    decode_place(bytes, size, address, run->places);
    run->count = 1;
    run->hazard = hazard_of(run->places);
    for (size_t i = 0, at = 0; beyond_first && i < RUN_MOST_INSNS; i++) {
        struct step_place *place = &run->places[i];
        if (!decode_place(bytes + at, size - at, address + at, place) ||
            !is_ordinary(place->insn.kind) || hazard_of(place) || is_ambiguous(run->places, i))
            return;
        if (always_transfers(place->insn.kind)) {
            run->count = i + 1;
            return;
        }
        at += place->insn.length;
    }
}

size_t straight_run_done(const struct straight_run *run, uint64_t pc)
{
    for (size_t i = 0; i < run->count; i++)
        if (insn_has_target(run->places[i].insn.kind) && run->places[i].insn.target == pc)
            return i + 1;
    return run->count;
}

size_t straight_run_before(const struct straight_run *run, uint64_t pc)
{
    for (size_t i = 0; i < run->count; i++)
        if (run->places[i].address == pc)
            return i;
    return 1;
}

bool step_may_lead_to(const struct step_place *place, uint64_t pc)
{
    enum insn_kind kind = place->insn.kind;
    if (insn_has_target(kind) && pc == place->insn.target)
        return true;
    return pc == place->address + place->insn.length || kind == INSN_FIXED ||
           (always_transfers(kind) && !insn_has_target(kind));
}
