/* What the tools share: help, version, usage errors and bad settings. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/unit/restore/harness.h"

TOOL_SUITE(command_line);

static char *const tools[] = {"pkft-run", "pkft-restore", "pkft-inspect", "pkft-ctl"};

Test(command_line, help_and_version_work_whatever_the_settings)
{
    setenv("PKFT_INTERVAL", "soon", 1);
    for (size_t i = 0; i < COUNT_OF(tools); i++) {
        struct result help = RUN(tools[i], "--help");
        cr_expect_eq(help.status, 0);
        EXPECT_IN(help.out, formatted("Usage: %s ", tools[i]));
        EXPECT_IN(help.out, "Examples:");
        cr_expect_str_eq(RUN(tools[i], "--version").out,
                         formatted("%s %s\n", tools[i], PACKAGE_VERSION));
    }
}

Test(command_line, a_mistake_is_named_and_gives_64)
{
    static const struct {
        char *words[5];
        const char *cause;
    } cases[] = {
        {{"pkft-run"}, "give the command"},
        {{"pkft-run", "--"}, "no command follows"},
        {{"pkft-run", "python", "-u"}, "goes after \"--\""},
        {{"pkft-run", "--dir"}, "--dir needs a value"},
        {{"pkft-run", "--dir=", "--", "true"}, "not empty"},
        {{"pkft-run", "--epoch=1", "--", "true"}, "unknown option --epoch"},
        {{"pkft-run", "--restarts=-1", "--", "true"}, "--restarts needs a whole number"},
        {{"pkft-run", "--on-diverge=retry", "--", "true"}, "fail or fresh"},
        {{"pkft-run", "--grace=10", "--", "true"}, "--grace needs a time"},
        {{"pkft-restore", "--follow", "--rehearse"}, "--follow goes with none"},
        {{"pkft-ctl"}, "give cut or prune"},
        {{"pkft-ctl", "cut", "--keep=1"}, "goes with prune"},
        {{"pkft-ctl", "prune", "--keep=0"}, "from 1"},
        {{"pkft-ctl", "cut", "--timeout=soon"}, "needs a time"},
        {{"pkft-restore", "-xy"}, "unknown option -xy"},
        {{"pkft-restore", "--epoch", "0"}, "from 1"},
        {{"pkft-restore", "--epoch", "last"}, "\"last\""},
        {{"pkft-restore", "a", "b"}, "unexpected \"b\""},
        {{"pkft-restore", ""}, "empty"},
        {{"pkft-restore", "--dir=a", "b"}, "not both"},
        {{"pkft-inspect", "shwo"}, "\"shwo\" is not"},
        {{"pkft-inspect", ".", "show"}, "\".\" is not"},
        {{"pkft-inspect", "show", ".", "more"}, "unexpected \"more\""},
        {{"pkft-inspect", "verify", "--epoch=1"}, "goes with show"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct result result = finish(start(cases[i].words));
        EXPECT_END(result, 64, cases[i].cause);
        EXPECT_IN(result.err, formatted("see %s --help", cases[i].words[0]));
        cr_expect_str_empty(result.out);
    }
    EXPECT_END(RUN("pkft-run", "--name", "../up", "--", actor), 64, "name");
    EXPECT_END(RUN("pkft-restore", actor), 64, "is not a directory");
    cr_expect_neq(access(log_dir, F_OK), 0);
}

Test(command_line, a_bad_setting_gives_64_before_anything_starts)
{
    make_run("job", 1, WORDS(actor, "say=started"));
    setenv("PKFT_BUDGET", "lots", 1);
    struct result results[] = {RUN("pkft-run", "--", actor, "say=started"), RUN("pkft-restore"),
                               RUN("pkft-inspect")};
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        EXPECT_END(results[i], 64, "PKFT_BUDGET=\"lots\"");
        cr_expect_str_empty(results[i].out);
    }
}

Test(command_line, the_directory_is_the_given_one_then_pkft_dir_then_the_default)
{
    make_run("job", 1, WORDS(actor));
    EXPECT_IN(RUN("pkft-inspect").out, "job.1");
    setenv("PKFT_DIR", "other", 1);
    EXPECT_END(RUN("pkft-restore"), 66, formatted("%s/other does not exist", scratch));
    EXPECT_END(RUN("pkft-inspect", "show"), 66, "/other does not exist");
    EXPECT_IN(RUN("pkft-inspect", "pkft-log").out, "job.1");
    EXPECT_IN(RUN("pkft-inspect", "list", "--", "pkft-log").out, "job.1");
    EXPECT_END(RUN("pkft-restore", "pkft-log", "--epoch", "1", "--", actor, "reach=live"), 0,
               "job");
}

Test(command_line, every_tool_takes_dir_and_finds_the_home_that_a_shell_leaves_in_it)
{
    make_run("job", 1, WORDS(actor, "reach=live"));
    cr_assert_eq(chdir(prefix), 0);
    setenv("HOME", scratch, 1);
    char *dir = "--dir=~/pkft-log";
    EXPECT_IN(RUN("pkft-inspect", dir).out, "job.1");
    EXPECT_IN(RUN("pkft-ctl", "prune", dir).out, "job.1");
    EXPECT_END(RUN("pkft-run", dir, "--name=job", "--", actor, "reach=live", "exit=3"), 3, "job.1");
    EXPECT_END(RUN("pkft-restore", dir), 0, "job.1");
}

Test(command_line, output_that_cannot_be_written_gives_74)
{
    EXPECT_END(RUN("/bin/sh", "-c", "usr/bin/pkft-inspect --json >/dev/full"), 74,
               "standard output");
}
