/* The page: web/, as one HTML text that needs nothing else. */
#pragma once

#include "view/viewer.h"

enum {
    SECRET_SIZE = 32 + 1
};

/* 128 random bits, in hexadecimal. */
must_check struct error *secret_make(char secret[static SECRET_SIZE]);

/* `data` is JSON that holds every answer, or NULL for a page that asks its server. */
must_check struct error *page_write(const buffer *data, buffer *out);

struct saved_page {
    buffer html;
    uint64_t merged_ns;  /* shorter calls may be left out; 0 if none is */
    size_t without_code; /* functions whose code did not fit */
};

/* A page of the selection that stands alone, in as much detail as `most_bytes` have room for. The
 * overview must be whole. The caller frees `html`, also after an error. */
must_check struct error *page_save(struct viewer *viewer, const struct selection *selection,
                                   size_t most_bytes, struct progress *progress,
                                   struct saved_page *page);
