/* Makes small ELF files in memory, from code and from notes that say what the file tells of it. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Where a sample's first byte is, both in the file and among its addresses. */
#define SAMPLE_START 0x1000
#define SAMPLE_PAGE 4096

enum note_kind {
    NOTE_FUNCTION, /* an unwind entry starts; it goes on to the next note of the first five kinds */
    NOTE_FRAGMENT, /* one that starts in the middle of a frame, as part of the function before */
    NOTE_SYMBOL,   /* a function that has only a symbol, of no size */
    NOTE_END,
    NOTE_DATA,    /* the code ends and the writable data starts, on a new page */
    NOTE_POINTER, /* the word here is an offset in the sample, and gets a relocation */
    NOTE_LANDING_PAD,
    NOTE_OBJECT,    /* a symbol says that the next 8 bytes are data */
    NOTE_MARK,      /* for the test to find an instruction by */
    NOTE_CONSTANTS, /* the text section ends, and read-only data follows in its segment */
    NOTE_SLED,      /* and the five after it, by enum sled_kind */
};

struct note {
    uint32_t kind, at;
};

struct sample {
    buffer bytes;
    VECTOR(struct note) notes; /* in order */
    uint64_t fixed_address; /* added to every address of a file that is not position-independent */
};

void sample_note(struct sample *sample, enum note_kind kind);
void sample_write_elf(const struct sample *sample, buffer *file);
void sample_free(struct sample *sample);

/* The offset of the `index`-th note of a kind, or the sample's size. */
uint32_t sample_find(const struct sample *sample, enum note_kind kind, size_t index);

/* A sample from x86-64 assembly in Intel syntax, in which the strings below place notes. Labels are
 * numbers from 2 to 79. */
#define ASSEMBLE(text)                                                                             \
    ({                                                                                             \
        const uint8_t *start_, *end_;                                                              \
        const struct note *notes_, *notes_end_;                                                    \
        __asm__(".pushsection .rodata.notes, \"a\"; .balign 4; 92: .popsection\n"                  \
                ".pushsection .text.samples, \"ax\"; .balign 4096; 90:\n"                          \
                ".intel_syntax noprefix\n" text "\n.att_syntax\n"                                  \
                "91: .popsection\n"                                                                \
                ".pushsection .rodata.notes, \"a\"; 93: .popsection\n"                             \
                "lea 90b(%%rip), %0; lea 91b(%%rip), %1; lea 92b(%%rip), %2; lea 93b(%%rip), %3"   \
                : "=r"(start_), "=r"(end_), "=r"(notes_), "=r"(notes_end_));                       \
        sample_from(start_, end_, notes_, notes_end_);                                             \
    })

#define NOTE(kind)                                                                                 \
    "\n80: .pushsection .rodata.notes, \"a\"; .long " #kind ", 80b - 90b; .popsection\n"
#define FUNCTION NOTE(0)
#define FRAGMENT NOTE(1)
#define SYMBOL NOTE(2)
#define END NOTE(3)
#define DATA END ".balign 4096, 0" NOTE(4)
#define POINTER(label) "\n.balign 8, 0" NOTE(5) ".quad " label " - 90b\n"
#define LANDING_PAD NOTE(6)
#define OBJECT NOTE(7)
#define MARK NOTE(8)
#define CONSTANTS END NOTE(9)
/* XRay's sleds. An event's has `moves` between its jump and its call. */
#define SLED_JUMP ".byte 0xeb, 9; .nops 9\n"
#define ENTRY_SLED NOTE(10) SLED_JUMP
#define EXIT_SLED NOTE(11) "ret; .nops 10\n"
#define TAIL_SLED NOTE(12) SLED_JUMP
#define ARGUMENT_SLED NOTE(13) SLED_JUMP
#define EVENT_SLED(moves) NOTE(14) ".byte 0xeb, 15;" moves "; call 90b; .org 80b + 17, 0x90\n"
#define TYPED_EVENT_SLED(moves) NOTE(15) ".byte 0xeb, 20;" moves "; call 90b; .org 80b + 22, 0x90\n"
/* Ends a function with filler, which a jump may overwrite. */
#define PADDING END ".fill 8, 1, 0xcc\n"
/* Bytes that are neither code nor filler, over more than a short jump's reach. */
#define WALL END ".fill 160, 1, 0x06\n"

struct sample sample_from(const uint8_t *start, const uint8_t *end, const struct note *notes,
                          const struct note *notes_end);
