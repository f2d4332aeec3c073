/* pkft-sim: its options, its messages, and what it hands to the command. */
#include "tests/simgpu/tests/fixture.h"

#include <limits.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(command, .timeout = 30);

static char **command_line;

static void become_pkft_sim(void)
{
    execv(built_path("bin/pkft-sim"), command_line);
}

static void expect_run(int status, const char *output, char **arguments)
{
    struct buffer text;
    command_line = arguments;
    int actual = run_in_child(become_pkft_sim, &text);
    cr_assert(WEXITSTATUS(actual) == status && strstr(text.bytes, output), "status %d: %s",
              WEXITSTATUS(actual), text.bytes);
    buffer_release(&text);
}

#define EXPECT_RUN(status, output, ...)                                                            \
    expect_run(status, output, (char *[]){"pkft-sim", __VA_ARGS__, NULL})

Test(command, it_says_that_the_gpu_is_simulated_and_becomes_the_command)
{
    EXPECT_RUN(3, "simulated (2 x 64 MiB, seed 7)\n2 64m 7\n", "--devices=2", "--memory", "64m",
               "--seed", "7", "--", "sh", "-c",
               "echo $SIMGPU_DEVICES $SIMGPU_MEMORY $SIMGPU_SEED; exit 3");
}

Test(command, its_library_goes_first_on_the_loaders_path)
{
    setenv("LD_LIBRARY_PATH", "/earlier", 1);
    EXPECT_RUN(0, "/lib/pkft/sim:/earlier\n", "--quiet", "printenv", "LD_LIBRARY_PATH");
}

Test(command, a_lost_device_stays_lost_for_a_later_command_that_changes_its_folder)
{
    char record[] = "simgpu-faults-XXXXXX";
    int fd = mkstemp(record);
    cr_assert_eq(write_all(fd, "lost 1\n", 7), 0);
    close(fd);
    char program[PATH_MAX];
    cr_assert_not_null(realpath(built_path("bin/pkft-sim"), program));
    EXPECT_RUN(0, "simulated (1 x", "--quiet", "--devices=2", "--fault-record", record, "sh", "-c",
               "cd / && exec \"$0\" true", program);
    unlink(record);
}

Test(command, mistakes_are_named)
{
    EXPECT_RUN(64, "no command", "--quiet");
    EXPECT_RUN(64, "unknown option --fast", "--fast", "true");
    EXPECT_RUN(64, "unknown option -xy", "-xy", "true");
    EXPECT_RUN(64, "--seed needs a value", "--seed");
    EXPECT_RUN(64, "'lots'; give a size", "--memory", "lots", "true");
    EXPECT_RUN(64, "'9'; give a count from 0 to 8", "--devices", "9", "true");
    EXPECT_RUN(64, "give --trace", "--snapshot-at", "fill", "true");
    EXPECT_RUN(64, "give --fault KIND", "--fault-at", "3", "true");
    EXPECT_RUN(64, "give --fault KIND", "--fault-kernel", "fill", "true");
    EXPECT_RUN(74, "cannot open the trace", "--trace", "/dev/null/trace", "true");
    EXPECT_RUN(127, "cannot run absent-command", "absent-command");
}
