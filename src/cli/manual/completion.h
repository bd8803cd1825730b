/* Scripts that make a shell complete fluoro's commands, options and values. */
#pragma once

#include "cli/options/command.h"

void write_bash_completion(FILE *out);
void write_zsh_completion(FILE *out);
void write_fish_completion(FILE *out);

/* For those three: what a shell can offer as an option's value. */
enum offer {
    OFFER_NOTHING,
    OFFER_CHOICES,
    OFFER_FILES,
    OFFER_FOLDERS,
    OFFER_PROCESSES,
};

enum offer option_offer(const struct command_option *option);

/* Whether the word after the option is its value. */
bool option_takes_next_word(const struct command_option *option);

/* With a space between each two. */
void write_choices(FILE *out, const struct command_option *option);
void write_command_names(FILE *out);
