/* The programs are compiled with so high a threshold that only what is marked has sleds. */
#pragma once

#define TRACED __attribute__((xray_always_instrument, noinline))
#define LOGGED __attribute__((xray_always_instrument, xray_log_args(1), noinline))

/* Hides a value from the optimiser. */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))
