/* What a sandbox lets a thread ask of the system. A confinement is a number: it names the newest of
 * the thread's filters in the store, which leads to the older ones. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define UNCONFINED 0
/* No call is known to be allowed. */
#define CONFINED_WHOLLY UINT32_MAX

/* As many rules as the kernel allows one thread. Docker's filter has about a thousand. */
#define FILTER_STORE_WORDS 32768

struct filter_store {
    _Atomic uint64_t words[FILTER_STORE_WORDS];
};
