/* usage: planner_seeds FOLDER. Writes random programs there, for the planner's fuzzer to start
 * from. */
#include <fcntl.h>

#include "plan/random_program.h"

#define SEEDS 32

int main(int count, char **words)
{
    for (unsigned seed = 0; count == 2 && seed < SEEDS; seed++) {
        struct sample sample = random_program(seed);
        auto_vector buffer file = {0};
        sample_write_elf(&sample, &file);
        sample_free(&sample);
        auto_free char *path = string_format("%s/random-%u", words[1], seed);
        auto_close int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
        auto_error struct error *err = write_all(fd, file.items, file.count);
        if (err)
            return 1;
    }
    return count == 2 ? 0 : 2;
}
