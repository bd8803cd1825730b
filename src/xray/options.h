/* XRAY_OPTIONS, in the syntax of LLVM's runtime. */
#pragma once

#include <stdbool.h>

struct xray_options {
    bool patch_premain;
    bool has_mode;      /* xray_mode names one of LLVM's ways to log */
    bool has_bad_value; /* patch_premain is neither true nor false */
};

/* Options that mean nothing here are skipped. */
struct xray_options xray_parse_options(const char *text);
