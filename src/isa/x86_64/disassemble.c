/* In Intel's syntax. */
#include "isa/disassemble.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "isa/x86_64/zydis.h"

static void set_up(ZydisFormatter *formatter, const ZydisDecodedInstruction *insn)
{
    static const ZydisFormatterProperty unpadded[] = {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                                                      ZYDIS_FORMATTER_PROP_DISP_PADDING,
                                                      ZYDIS_FORMATTER_PROP_IMM_PADDING};
    ZydisFormatterInit(formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    /* A byte is mostly a code or a mask, and a word with many high bits a negative number. */
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS,
                              insn->operand_width >= 32 ? ZYDIS_SIGNEDNESS_AUTO
                                                        : ZYDIS_SIGNEDNESS_UNSIGNED);
    for (size_t i = 0; i < COUNT_OF(unpadded); i++)
        ZydisFormatterSetProperty(formatter, unpadded[i], ZYDIS_PADDING_DISABLED);
}

/* Zydis spells each condition one way, and compilers another. */
static void respell_condition(char *mnemonic)
{
    static const char *const families[] = {"j", "set", "cmov"};
    static const char *const spellings[][2] = {{"z", "e"},   {"nz", "ne"}, {"nle", "g"},
                                               {"nl", "ge"}, {"nbe", "a"}, {"nb", "ae"}};
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        size_t length = strlen(families[i]);
        for (size_t k = 0; k < COUNT_OF(spellings) && !strncmp(mnemonic, families[i], length); k++)
            if (strcmp(mnemonic + length, spellings[k][0]) == 0)
                memcpy(mnemonic + length, spellings[k][1], strlen(spellings[k][1]) + 1);
    }
}

/* 0x8 is 8. */
static void shorten_digits(char *operands)
{
    for (char *at = operands; (at = strstr(at, "0x")); at++)
        if (isdigit(at[2]) && !isxdigit(at[3]))
            memmove(at, at + 2, strlen(at + 2) + 1);
}

bool insn_disassemble(const uint8_t *bytes, size_t available, uint64_t address,
                      struct insn_text *text)
{
    ZydisFormatter formatter;
    struct decoded decoded;
    char whole[sizeof text->operands];
    if (!decode_fully(bytes, available, &decoded))
        return false;
    set_up(&formatter, &decoded.insn);
    if (!ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded.insn, decoded.operands,
                                                      decoded.insn.operand_count_visible, whole,
                                                      sizeof whole, address, NULL)))
        return false;
    const char *mnemonic = strstr(whole, ZydisMnemonicGetString(decoded.insn.mnemonic));
    const char *end = strchrnul(mnemonic ? mnemonic : whole, ' ');
    snprintf(text->mnemonic, sizeof text->mnemonic, "%.*s", (int)(end - whole), whole);
    snprintf(text->operands, sizeof text->operands, "%s", *end ? end + 1 : "");
    respell_condition(text->mnemonic);
    shorten_digits(text->operands);
    return true;
}
