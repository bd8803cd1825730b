/* `fluoro record` knows the library's code by this name, and doesn't trace it. */
SECTIONS {
    fluoro_code 0 : { *(.text .text.*) }
}
