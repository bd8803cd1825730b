/* A subcommand, described once: its parsing, --help, man page and completions come from here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "base/error.h"
#include "base/vector.h"

enum {
    EXIT_USAGE = 2 /* beside EXIT_SUCCESS and EXIT_FAILURE */
};

/* Each names the type of the field that takes the option's value. */
enum option_kind {
    OPTION_FLAG,       /* bool */
    OPTION_TEXT,       /* const char * */
    OPTION_OPTIONAL,   /* const char *: what follows `=`, or "" */
    OPTION_LIST,       /* word_list: the option can be repeated */
    OPTION_NUMBER,     /* uint64_t, above 0 */
    OPTION_DURATION,   /* uint64_t, in nanoseconds */
    OPTION_SHARE,      /* double, above 0: a percentage as a fraction */
    OPTION_QUANTITY,   /* what `parse` makes of a text that ends with a number and its unit */
    OPTION_QUANTITIES, /* the same, and `parse` keeps the earlier ones: it can be repeated */
    OPTION_CHOICE,     /* int or an enum: the index in `choices` */
};

/* The text lasts only for the call. */
typedef struct error *option_parser(const char *text, void *field);

struct command_option {
    const char *name; /* without its dashes */
    char letter;      /* of the short form, or 0 */
    enum option_kind kind;
    size_t field;      /* offset in the command's settings */
    const char *value; /* what help calls the value, such as "FILE" */
    const char *help;
    const char *const *choices; /* ends with NULL */
    option_parser *parse;
};

struct command_example {
    const char *line, *purpose;
};

struct command {
    const char *name;
    const char *summary;                    /* a few words, for the list of commands */
    const char *usage;                      /* what follows `fluoro NAME` */
    const char *description;                /* a paragraph a line; indented lines are code */
    const struct command_option *options;   /* ends with a zeroed one */
    const struct command_example *examples; /* ends with a zeroed one */
    size_t most_operands;
    bool runs_program; /* the first operand ends the options, and any number may follow */
    int usage_status;  /* 0 stands for EXIT_USAGE */
    /* Gets the words after the command's name, which end with NULL. Returns the exit status, or
     * minus a signal to die of. */
    int (*run)(char **words);
};

struct arguments {
    char **operands; /* ends with NULL */
    size_t operand_count;
    int status;
};

/* Stores the options in `settings`, which holds the defaults, and moves the operands to the front
 * of `words`. False if it printed help or a usage error: the command then returns `status`. */
bool command_parse(const struct command *command, char **words, void *settings,
                   struct arguments *arguments);

/* Frees the lists that parsing has put in `settings`. */
void command_free_lists(const struct command *command, void *settings);

/* Prints and frees an error in the use of a command. Returns the status to exit with. */
int command_misused(const struct command *command, struct error *error);
