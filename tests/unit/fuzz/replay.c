/* Runs files through a fuzz target, without libFuzzer, and prints whether each was accepted.
 * Given no file, it writes the target's seeds. */
#include "common/buffer.h"
#include "common/error.h"
#include "tests/unit/fuzz/targets.h"

int main(int count, char **words)
{
    if (count < 2) {
        fprintf(stderr, "usage: replay TARGET [FILE...]\n");
        return EXIT_USAGE;
    }
    const struct fuzz_target *target = fuzz_target_named(words[1]);
    if (count == 2 && target->write_seeds)
        target->write_seeds();
    for (int i = 2; i < count; i++) {
        struct buffer input = {0};
        REQUIRE(buffer_read_file(&input, words[i]) == 0, "%s", words[i]);
        printf("%s: ", words[i]);
        fflush(stdout);
        puts(target->run(input.bytes, input.length) ? "accepted" : "refused");
        buffer_release(&input);
    }
    return 0;
}
