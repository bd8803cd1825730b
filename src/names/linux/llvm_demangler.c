/* The library has no interface for C, so this binds llvm::ItaniumPartialDemangler, which has not
 * changed since LLVM 7. libc++abi has the same code behind __cxa_demangle, but Debian can install
 * only one version of that, and the newer would replace the user's own.
 *
 * A short symbol may stand for gigabytes of text, and the library can't be told to stop. So it
 * prints into a buffer that ends in pages without access, where a fault ends the attempt. */
#include "names/llvm_demangler.h"

#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "base/memory.h"

#define OLDEST_VERSION 18
#define NEWEST_VERSION 40 /* two appear each year */
/* The library recurses as deep as a symbol nests. This takes less than 4 MiB of stack. */
#define MOST_SYMBOL_BYTES (8 << 10)
/* Longer than any one piece that it prints. */
#define GUARD_BYTES (2UL * MOST_SYMBOL_BYTES)
#define CLASS "4llvm23ItaniumPartialDemangler"

/* Room for an object of the class, which is two pointers. */
struct demangler {
    void *words[8];
};

static struct {
    pthread_mutex_t lock; /* guards the rest */
    bool was_sought;
    void (*construct)(struct demangler *);
    void (*destroy)(struct demangler *);
    bool (*fails_to_parse)(struct demangler *, const char *symbol);
    char *(*print)(const struct demangler *, char *text, size_t *capacity);
    char *text, *guard; /* NULL without the library */
    sigjmp_buf too_long;
    struct sigaction usual_action;
} llvm = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void load(size_t most_bytes)
{
    void *library = NULL;
    for (int version = NEWEST_VERSION; !library && version >= OLDEST_VERSION; version--) {
        auto_free char *name = string_format("libLLVM.so.%d.1", version);
        library = dlopen(name, RTLD_LAZY);
    }
    if (!library || !(llvm.construct = dlsym(library, "_ZN" CLASS "C1Ev")) ||
        !(llvm.destroy = dlsym(library, "_ZN" CLASS "D1Ev")) ||
        !(llvm.fails_to_parse = dlsym(library, "_ZN" CLASS "15partialDemangleEPKc")) ||
        !(llvm.print = dlsym(library, "_ZNK" CLASS "14finishDemangleEPcPm")))
        return;
    char *text =
        mmap(NULL, most_bytes + GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (text == MAP_FAILED || mprotect(text, most_bytes, PROT_READ | PROT_WRITE))
        return;
    llvm.text = text;
    llvm.guard = text + most_bytes;
}

/* Any other fault happens again on the return, and is then handled as usual. */
static void on_fault(int number, siginfo_t *info, void *context __attribute__((unused)))
{
    if ((uintptr_t)info->si_addr - (uintptr_t)llvm.guard < GUARD_BYTES)
        siglongjmp(llvm.too_long, 1);
    sigaction(number, &llvm.usual_action, NULL);
}

static char *print_until_guard(const struct demangler *demangler)
{
    if (sigsetjmp(llvm.too_long, true))
        return NULL;
    size_t capacity = SIZE_MAX / 2; /* or it would reallocate the buffer */
    return string_copy(llvm.print(demangler, llvm.text, &capacity));
}

static char *print(const struct demangler *demangler)
{
    sigset_t fault, mask;
    sigemptyset(&fault);
    sigaddset(&fault, SIGSEGV);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO},
              &llvm.usual_action);
    pthread_sigmask(SIG_UNBLOCK, &fault, &mask);
    char *name = print_until_guard(demangler);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    sigaction(SIGSEGV, &llvm.usual_action, NULL);
    return name;
}

char *llvm_demangle(const char *symbol, size_t most_bytes)
{
    if (strlen(symbol) > MOST_SYMBOL_BYTES)
        return NULL;
    char *name = NULL;
    pthread_mutex_lock(&llvm.lock);
    if (!llvm.was_sought)
        load(most_bytes);
    llvm.was_sought = true;
    if (llvm.text) {
        struct demangler demangler;
        llvm.construct(&demangler);
        name = llvm.fails_to_parse(&demangler, symbol) ? NULL : print(&demangler);
        llvm.destroy(&demangler);
    }
    pthread_mutex_unlock(&llvm.lock);
    return name;
}
