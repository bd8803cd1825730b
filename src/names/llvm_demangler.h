/* LLVM's demangler for C++, which reads what libiberty's can't: the constraints that clang 18 and
 * GCC 14 mangle into the names of templates. It is loaded when it is first needed. */
#pragma once

#include <stddef.h>

/* A name to free. NULL if this system has no such library, if that can't read the symbol either, or
 * if the name has more than `most_bytes`, which is the same in each call. Safe in any thread. */
char *llvm_demangle(const char *symbol, size_t most_bytes);
