/* pkft-run: when it resumes, when it starts afresh, and how it leaves the run. */
#include <stdlib.h>
#include <unistd.h>

#include "logger/catalog.h"
#include "tests/unit/restore/harness.h"

TOOL_SUITE(run);

#define RUN_JOB(...) RUN("pkft-run", "--name", "job", "--", actor, __VA_ARGS__)

Test(run, a_program_without_cuda_keeps_its_output_and_status_and_leaves_nothing)
{
    struct result result = RUN("pkft-run", "--", actor, "say=--help", "exit=7");
    cr_expect_eq(result.status, 7);
    cr_expect_str_eq(result.out, "<--help>\n");
    EXPECT_IN(result.err, "never used the CUDA driver");
    cr_expect_neq(access(log_dir, F_OK), 0);
}

Test(run, a_command_that_cannot_be_run_gives_127_or_126)
{
    EXPECT_END(RUN("pkft-run", "--", "no-such-program"), 127, "cannot run no-such-program");
    EXPECT_END(RUN("pkft-run", "--", scratch), 126, "Permission denied");
}

Test(run, a_new_run_gets_an_absolute_directory_its_name_and_no_inherited_request)
{
    setenv("PKFT_DIR", "unused", 1);
    setenv("PKFT_NAME", "unused", 1);
    setenv("PKFT_RESUME", "1:2:/m/p", 1);
    cr_expect_str_eq(
        RUN("pkft-run", "--dir", "my logs", "--name", "é 1", "--", actor, "env=PKFT_DIR",
            "env=PKFT_NAME", "env=PKFT_RESUME")
            .out,
        formatted("PKFT_DIR=%s/my logs\nPKFT_NAME=é 1\nPKFT_RESUME=(unset)\n", scratch));
}

Test(run, the_same_line_resumes_under_the_default_name)
{
    char *const *line = WORDS("pkft-run", "--", actor, "log=2", "signal=9");
    char name[RUN_NAME_BYTES];
    catalog_default_name(line + 2, scratch, environ, name);
    EXPECT_END(finish(start(line)), 137, formatted("%s.1 is unfinished", name));
    EXPECT_END(finish(start(line)), 137, formatted("resuming run %s.1 from epoch 2", name));
    EXPECT_NOT_IN(RUN("pkft-run", "--", actor, "log=1").err, "resuming");
}

Test(run, only_status_0_finishes_a_run_and_the_next_one_is_new)
{
    cr_expect_eq(RUN_JOB("log=1", "exit=1").status, 1);
    cr_expect_str_eq(shown("job.1", "state"), "\"unfinished\"");
    EXPECT_END(RUN_JOB("log=1"), 0, "resuming run job.1");
    cr_expect_str_eq(shown("job.1", "state"), "\"finished\"");

    struct result result = RUN_JOB("log=1");
    cr_expect_eq(result.status, 0);
    EXPECT_NOT_IN(result.err, "job.1");
    EXPECT_NOT_IN(result.err, "warning");
    cr_expect_str_eq(shown("job.2", "state"), "\"finished\"");
}

Test(run, a_run_without_an_epoch_is_followed_by_a_new_one_and_left_as_it_was)
{
    make_run("job", 0, WORDS(actor));
    EXPECT_END(RUN_JOB("exit=0"), 0, "starting a new run");
    EXPECT_END(RUN_JOB("log=1", "signal=9"), 137, "job.1 has no restorable epoch");
    EXPECT_END(RUN_JOB("log=1"), 0, "resuming run job.2");
    EXPECT_NOT_IN(RUN_JOB("log=1").err, "job.1");
    cr_expect_str_eq(shown("job.1", "state"), "\"unfinished\"");
}

Test(run, it_finishes_its_own_run_and_no_other_that_began_meanwhile)
{
    const char *script = "until [ -e go ]; do echo waiting 1; sleep 0.02; done; $0 log=1";
    struct process tool =
        start(WORDS("pkft-run", "--name", "job", "--", "sh", "-c", (char *)script, actor));
    await(tool.out_fd, "waiting ");
    make_run("job", 1, WORDS(actor));
    cr_assert_eq(symlink(".", "go"), 0);
    cr_expect_eq(finish(tool).status, 0);
    cr_expect_str_eq(shown("job.1", "state"), "\"unfinished\"");
    cr_expect_str_eq(shown("job.2", "state"), "\"finished\"");
}

Test(run, a_name_is_never_taken_for_another_runs_id)
{
    make_run("llama-3", 1, WORDS(actor));
    EXPECT_NOT_IN(RUN("pkft-run", "--name", "llama-3.1", "--", actor, "log=1").err, "resuming");
    cr_expect_str_eq(shown("llama-3", "state"), "\"unfinished\"");
}

Test(run, it_does_not_start_afresh_over_a_run_that_it_cannot_resume)
{
    const char *member = make_run("job", 2, WORDS(actor));
    EXPECT_END(RUN_JOB("reach=replaying"), 76, "before the cut");
    flip_byte(segment_of(member), 0);
    EXPECT_END(RUN_JOB("exit=0"), 65, "job.1");
    make_run("job", 1, WORDS(actor));
    EXPECT_END(RUN_JOB("exit=0"), 64, "pkft-restore --name");
}
