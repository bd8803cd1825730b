/* `--args`: finds where each value is, for the probes' recipes, and gives what they send its types.
 */
#pragma once

#include "names/prototype.h"
#include "source/modules/modules.h"

/* A recipe's label is its module's index << 32, its function << this, and its moment. */
#define MOMENT_BITS 2

struct shown_value {
    char *name; /* or NULL */
    enum value_kind kind;
    uint8_t size;
    uint16_t extent;
    uint8_t length_from; /* as in a parameter */
    struct fetch fetch;  /* whose place is PLACE_NONE if nothing is read */
};

typedef VECTOR(struct shown_value) value_list;

struct shown_call {
    value_list arguments, result;
    bool has_more; /* arguments than these */
};

struct module_arguments {
    struct recipes recipes;
    struct shown_call **calls; /* by function; NULL for most */
    size_t count;
};

/* For a module that is about to be added to the others. */
void arguments_select(struct modules *modules, struct module *module);
/* Accepts NULL. */
void arguments_free(struct module_arguments *arguments);
bool arguments_are_shown(const struct module *module, uint32_t function);

/* By the processor's calling convention; or at given places, of which the result's is the first. */
void arguments_place(const struct prototype *prototype, struct shown_call *call);
void arguments_place_at(const struct prototype *prototype, const uint16_t *places,
                        struct shown_call *call);
void shown_call_free(struct shown_call *call);

/* Appends the values as in trace/values.h. False if the bytes are not what their recipe sends. */
bool arguments_type(const value_list *values, struct cursor *sent, buffer *typed);
/* The same for one moment of a call, with the marks that go with that. */
bool arguments_type_call(const struct shown_call *call, enum moment moment, struct cursor *sent,
                         buffer *typed);
