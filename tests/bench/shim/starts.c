/* Starts a program many times, with a library preloaded or none, and prints the median of the
 * milliseconds from its start to its end. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "tests/bench/median.h"

enum {
    MAX_STARTS = 4096
};

int main(int argc, char **argv)
{
    static uint64_t times[MAX_STARTS];
    size_t count = argc >= 3 ? strtoul(argv[1], NULL, 10) : 0;
    if (count - 1 >= MAX_STARTS) {
        fprintf(stderr, "usage: starts COUNT PROGRAM [NAME=VALUE...]\n");
        return 2;
    }
    for (size_t i = 0; i < count; i++) {
        pid_t child;
        int status;
        uint64_t start = clock_now_ns();
        if (posix_spawn(&child, argv[2], NULL, NULL, (char *[]){argv[2], NULL}, &argv[3]) != 0 ||
            waitpid(child, &status, 0) != child || status != 0) {
            fprintf(stderr, "starts: %s failed\n", argv[2]);
            return 1;
        }
        times[i] = clock_now_ns() - start;
    }
    printf("%f\n", median(times, count) / MILLISECOND);
    return 0;
}
