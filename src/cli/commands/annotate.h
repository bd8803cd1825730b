/* What the parts of `fluoro annotate` share. */
#pragma once

#include "analysis/annotation.h"
#include "cli/options/reading.h"

void annotation_write_json(const struct annotation *annotation, FILE *out);
void annotation_print(const struct annotation *annotation, const struct terminal *terminal,
                      bool shows_all);
void annotation_print_code(const struct annotation *annotation, const struct terminal *terminal,
                           bool shows_all);
enum style heat_style(uint64_t heat, uint64_t all);
