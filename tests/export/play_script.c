/* Writes the trace of a script, in the words of cli/sources.h, to the standard output. */
#include "cli/sources.h"

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_FAILURE;
    auto_recording struct recording recording = recording_with_sources(argv[1]);
    auto_vector buffer bytes = recording_bytes(&recording);
    auto_error struct error *error = write_all(STDOUT_FILENO, bytes.items, bytes.count);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
