/* Gives an installation the stubs that it needs: those that it has, those that an earlier attach
 * left, or new ones. For transactions. */
#pragma once

#include "patch/transaction.h"

/* Reads how the area's functions are toggled. False if that can't be told. */
bool area_read_states(const struct transaction *transaction,
                      const struct installation *installation, const struct stub_area *area,
                      uint8_t *states);

/* Sets the area, but for the address of a new one. `is_needed` is false if nothing is to change. */
must_check struct error *area_choose(const struct transaction *transaction,
                                     struct installation *installation, bool *is_needed);
must_check struct error *area_find_room(struct installation *installation, struct rooms *rooms);
/* Builds the stubs, unless they are at hand. */
must_check struct error *area_build(const struct transaction *transaction,
                                    struct installation *installation);
/* Writes new stubs, and lists them with the agent as unused. */
must_check struct error *area_write(struct transaction *transaction,
                                    struct installation *installation, struct tracee *tracee);
