/* Symbols as people read them. */
#pragma once

/* A C++ symbol with its parameters, a Rust symbol without its hashes, or else a copy of the symbol.
 * Link-time numbers (`.lto_priv.0`) go. The caller frees it. Safe in any thread. */
char *demangle(const char *symbol);

/* A demangled name without its return type, parameters, qualifiers and clone suffixes, as a user
 * would type it in a filter: `ns::f<int>` for `void ns::f<int>(int) const`. The caller frees it. */
char *name_without_signature(const char *name);
