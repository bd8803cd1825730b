/* A function's disassembly, with its counts, arrows and source lines. */
#include <inttypes.h>

#include "analysis/code_rows.h"
#include "base/text.h"
#include "cli/commands/annotate.h"
#include "cli/commands/annotate_arrows.h"
#include "cli/print/shorten.h"
#include "cli/print/units.h"

enum {
    /* In digits. */
    LONG_ADDRESS = 8,
    ADDRESS_END = 6,
    BAR_WIDTH = 5,
    MNEMONIC_WIDTH = 7,
    OPERANDS_WIDTH = 24,
    /* What a row needs beside its arrows. */
    WIDTH_WITHOUT_LANES = 72,
    FEWEST_LANES = 4,
    LEAST_TEXT_WIDTH = 24,
};

struct printer {
    const struct annotation *annotation;
    const struct terminal *terminal;
    struct code_rows code;
    struct arrows arrows;
    uint64_t most_heat, all_heat; /* with the samples beneath its calls */
    int count_width, label_width, address_width;
    size_t room; /* what is left of the line */
};

static void lay_out_arrows(struct printer *printer)
{
    const struct annotation *annotation = printer->annotation;
    auto_vector jump_list jumps = {0};
    vector_each (row, &printer->code.rows) {
        uint32_t target =
            row->kind == ROW_INSN
                ? annotation_target(annotation, &annotation->insns.items[row->item].insn)
                : NO_BLOCK;
        if (target == NO_BLOCK || !printer->code.block_rows[target])
            continue;
        bool was_taken = annotation->is_sampled || annotation_taken(annotation, row->block, target);
        if (was_taken || annotation->insns.count <= LONG_FUNCTION)
            vector_push(&jumps, (struct jump){row - printer->code.rows.items,
                                              printer->code.block_rows[target] - 1, was_taken});
    }
    size_t spare = MAX(printer->terminal->width, WIDTH_WITHOUT_LANES) - WIDTH_WITHOUT_LANES;
    printer->arrows = arrows_lay_out(&jumps, printer->code.rows.count, MAX(spare, FEWEST_LANES));
}

static void measure(struct printer *printer)
{
    const struct annotation *annotation = printer->annotation;
    uint64_t most = 0, last_address = 0;
    printer->all_heat = annotation->heat;
    for (size_t i = 0; i < annotation->blocks.count; i++) {
        most = MAX(most, annotation->profile.runs[i]);
        if (!annotation->is_sampled)
            printer->most_heat = MAX(printer->most_heat, annotation->blocks.items[i].heat);
    }
    vector_each (insn, &annotation->insns) {
        if (annotation->is_sampled) {
            printer->most_heat = MAX(printer->most_heat, insn_time_ns(insn));
            printer->all_heat += insn->beneath_ns;
        }
        last_address = insn->address;
    }
    printer->count_width = (int)MAX(strlen(format_count(most).text),
                                    strlen(annotation->is_sampled ? "10.0ms" : "count"));
    printer->label_width = snprintf(NULL, 0, "B%zu", annotation->blocks.count - 1);
    printer->address_width = snprintf(NULL, 0, "%" PRIx64, last_address);
    /* The kernel's addresses, and those of generated code, start with many digits in common. */
    uint64_t differing =
        annotation->insns.count ? annotation->insns.items->address ^ last_address : 0;
    if (printer->address_width > LONG_ADDRESS)
        printer->address_width = MAX(snprintf(NULL, 0, "%" PRIx64, differing), ADDRESS_END);
}

/* Any text, cut to what is left of the line, after spaces that take it to `width` if it is
 * positive. */
static void print(struct printer *printer, enum style style, int width, const char *text)
{
    auto_free char *printable = text_printable(text);
    auto_free char *shown = shorten_end(printable, printer->room);
    int taken = (int)text_width(shown), padding = MAX(width - taken, 0);
    if (printer->room > 1)
        fprintf(printer->terminal->stream, "%*s%s%s%s", padding, "",
                style_on(printer->terminal, style), shown, style_off(printer->terminal, style));
    printer->room -= MIN(printer->room, (size_t)(padding + taken));
}

static void print_spaces(struct printer *printer, int count)
{
    print(printer, STYLE_PLAIN, count, "");
}

static void print_heat(struct printer *printer, const char *figure, uint64_t heat)
{
    enum style style = heat_style(heat, printer->all_heat);
    auto_free char *bar = format_share_bar(heat, printer->most_heat, BAR_WIDTH);
    print(printer, style, printer->count_width, figure);
    print(printer, style, strlen("  100.%"), format_share(heat, printer->all_heat).text);
    print_spaces(printer, 1);
    print(printer, style, 0, bar);
    print_spaces(printer, BAR_WIDTH - (int)text_width(bar));
}

static void print_margin(struct printer *printer, const struct code_row *row)
{
    const struct annotation *annotation = printer->annotation;
    const struct annotated_block *block = &annotation->blocks.items[row->block];
    const int heat_width = strlen("  100.% ") + BAR_WIDTH;
    bool leads = row->kind == ROW_INSN && row->item == block->first;
    uint64_t ns = row->kind == ROW_INSN ? insn_time_ns(&annotation->insns.items[row->item]) : 0;
    if (annotation->is_sampled && ns) {
        print_heat(printer, format_duration(ns).text, ns);
    } else if (!annotation->is_sampled && leads && block->heat) {
        print_heat(printer, format_count(annotation->profile.runs[row->block]).text, block->heat);
    } else {
        bool says_never =
            (row->kind == ROW_FOLD || leads) && block_never_ran(annotation, row->block);
        print(printer, STYLE_DIM, printer->count_width, says_never ? "never" : "");
        print_spaces(printer, heat_width);
    }
    print_spaces(printer, 1);
    arrows_print_row(&printer->arrows, row - printer->code.rows.items, printer->terminal);
    printer->room -= MIN(printer->room, printer->arrows.lanes + 1);
    printer->room = MAX(printer->room, LEAST_TEXT_WIDTH);
    print_spaces(printer, 1);
    struct figure label = format_figure("B%" PRIu32, row->block);
    print(printer, block_never_ran(annotation, row->block) ? STYLE_DIM : STYLE_CYAN, 0,
          leads ? label.text : "");
    print_spaces(printer, printer->label_width - (leads ? (int)strlen(label.text) : 0) + 1);
}

static char *describe_taken(uint64_t taken, uint64_t runs)
{
    if (!taken || taken == runs)
        return string_copy(taken ? "always taken" : "never taken");
    return string_format("taken %s (%s)", format_count(taken).text, format_share(taken, runs).text);
}

/* NULL if there is nothing to say. */
static char *remark_on(const struct annotation *annotation, const struct code_row *row)
{
    const struct annotated_insn *insn = &annotation->insns.items[row->item];
    uint64_t runs = annotation->profile.runs[row->block];
    const char *reference = annotation_reference(annotation, &insn->insn);
    if (insn->beneath_ns && annotation->is_sampled)
        return string_format("%s in what it called", format_duration(insn->beneath_ns).text);
    if (insn->insn.kind == INSN_BRANCH && runs)
        return describe_taken(
            annotation_taken(annotation, row->block, annotation_target(annotation, &insn->insn)),
            runs);
    return reference && !insn_has_target(insn->insn.kind) ? string_copy(reference) : NULL;
}

/* Remarks line up, where there is room for that. */
static void print_remark(struct printer *printer, enum style style, int gap, const char *text)
{
    size_t spare = printer->room - MIN(printer->room, text_width(text));
    print_spaces(printer, MAX((int)MIN((size_t)MAX(gap, 0), spare), 2));
    print(printer, style, 0, text);
}

static char *place_of(const struct source_line *line)
{
    return string_format("%s:%" PRIu32, basename(line->file), line->number);
}

static void print_insn(struct printer *printer, const struct code_row *row)
{
    const struct annotation *annotation = printer->annotation;
    const struct annotated_insn *insn = &annotation->insns.items[row->item];
    uint32_t target = annotation_target(annotation, &insn->insn);
    const char *callee =
        insn_has_target(insn->insn.kind) ? annotation_reference(annotation, &insn->insn) : NULL;
    auto_free char *address = string_format("%" PRIx64, insn->address);
    auto_free char *remark = remark_on(annotation, row);
    auto_free char *name = text_printable(callee ? callee : insn->text.operands);
    bool is_dim = block_never_ran(annotation, row->block);
    print(printer, STYLE_DIM, printer->address_width,
          address + MAX((int)strlen(address) - printer->address_width, 0));
    print_spaces(printer, 2);
    print(printer, is_dim ? STYLE_DIM : STYLE_PLAIN, 0, insn->text.mnemonic);
    auto_free char *operands =
        target != NO_BLOCK
            ? string_format("B%" PRIu32 " %s", target, target > row->block ? "↓" : "↑")
        : callee ? shorten_name(name, MAX(printer->room, LEAST_TEXT_WIDTH) - MNEMONIC_WIDTH)
                 : string_copy(name);
    bool is_named = callee || target != NO_BLOCK;
    int gap = MAX(MNEMONIC_WIDTH - (int)strlen(insn->text.mnemonic), 1);
    int width = (int)(strlen(insn->text.mnemonic) + text_width(operands)) + (*operands ? gap : 0);
    print_spaces(printer, *operands ? gap : 0);
    print(printer, is_dim ? STYLE_DIM : is_named ? STYLE_CYAN : STYLE_PLAIN, 0, operands);
    gap = MNEMONIC_WIDTH + OPERANDS_WIDTH - width;
    if (remark)
        print_remark(printer, insn->insn.kind == INSN_BRANCH ? STYLE_BOLD : STYLE_DIM, gap, remark);
    auto_free char *place =
        row->count ? place_of(listing_line_at(&annotation->listing, insn->address)) : NULL;
    if (place && text_width(place) + 2 <= printer->room)
        print_remark(printer, is_dim ? STYLE_DIM : STYLE_GREEN, remark ? 0 : gap, place);
}

static void print_source(struct printer *printer, const struct code_row *row)
{
    const struct annotation *annotation = printer->annotation;
    const struct source_line *line =
        listing_line_at(&annotation->listing, annotation->insns.items[row->item].address);
    auto_free char *place = place_of(line);
    print(printer, STYLE_DIM, 0, place);
    print_spaces(printer, 2);
    print(printer, block_never_ran(annotation, row->block) ? STYLE_DIM : STYLE_GREEN, 0,
          line->text);
}

static void print_target(struct printer *printer, const struct code_row *row)
{
    auto_free char *target =
        row->item == NO_BLOCK ? string_copy("elsewhere") : string_format("to B%zu", row->item);
    auto_free char *taken =
        describe_taken(row->count, printer->annotation->profile.runs[row->block]);
    print_spaces(printer, printer->address_width + 2 + MNEMONIC_WIDTH);
    print(printer, STYLE_CYAN, 0, target);
    print_spaces(printer, OPERANDS_WIDTH - (int)strlen(target));
    print(printer, STYLE_BOLD, 0, taken);
}

static void print_fold(struct printer *printer, const struct code_row *row)
{
    auto_free char *last = string_format(" to B%zu", row->item - 1);
    auto_free char *text = string_format(
        "⋯ B%" PRIu32 "%s: %s %s", row->block, row->item - 1 > row->block ? last : "",
        format_count(row->count).text, printer->annotation->is_guests ? "rows" : "instructions");
    print(printer, STYLE_DIM, 0, text);
}

void annotation_print_code(const struct annotation *annotation, const struct terminal *terminal,
                           bool shows_all)
{
    static void (*const print_rest[])(struct printer *, const struct code_row *) = {
        [ROW_INSN] = print_insn,
        [ROW_SOURCE] = print_source,
        [ROW_TARGET] = print_target,
        [ROW_FOLD] = print_fold,
    };
    struct printer printer = {.annotation = annotation,
                              .terminal = terminal,
                              .code = code_rows_of(annotation, shows_all)};
    lay_out_arrows(&printer);
    measure(&printer);
    fprintf(terminal->stream, "%s%*s   heat%s\n", style_on(terminal, STYLE_BOLD),
            printer.count_width, annotation->is_sampled ? "time" : "count",
            style_off(terminal, STYLE_BOLD));
    bool has_folds = false;
    vector_each (row, &printer.code.rows) {
        printer.room = terminal->width;
        print_margin(&printer, row);
        print_rest[row->kind](&printer, row);
        fputc('\n', terminal->stream);
        has_folds |= row->kind == ROW_FOLD;
    }
    if (has_folds)
        terminal_print_line(terminal, STYLE_DIM,
                            annotation->is_sampled
                                ? "--all unfolds the blocks that have no samples."
                                : "--all unfolds the blocks that never ran.");
    arrows_free(&printer.arrows);
    code_rows_free(&printer.code);
}
