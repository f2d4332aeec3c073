/* Which run and epoch pkft-restore takes, and each reason for which it takes none. */
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "logger/catalog.h"
#include "tests/unit/restore/harness.h"

TOOL_SUITE(choosing);

#define TELLS_REQUEST WORDS(actor, "show=request", "reach=live", "exit=3")

static struct error error;

static void expect_request(struct result result, unsigned epoch, const char *member)
{
    EXPECT_END(result, 3, formatted("from epoch %u", epoch));
    cr_expect_str_eq(result.out, formatted("epoch %u of %s\n", epoch, member));
}

Test(choosing, the_newest_epoch_of_the_one_unfinished_run)
{
    cr_assert_eq(catalog_mark_finished(make_run("done", 5, TELLS_REQUEST), &error), 0);
    const char *member = make_run("job", 3, TELLS_REQUEST);
    expect_request(RUN("pkft-restore"), 3, member);
    expect_request(RUN("pkft-restore", "--epoch", "2"), 2, member);
    EXPECT_END(RUN("pkft-restore", "--epoch", "4"), 66, "no such restorable epoch");
}

Test(choosing, each_kind_of_nothing_gives_66_in_its_own_words)
{
    EXPECT_END(RUN("pkft-restore"), 66, "does not exist");
    cr_expect_neq(access(log_dir, F_OK), 0);
    mkdir(log_dir, 0700);
    EXPECT_END(RUN("pkft-restore"), 66, "holds no run");
    cr_assert_eq(catalog_mark_finished(make_run("done", 1, TELLS_REQUEST), &error), 0);
    EXPECT_END(RUN("pkft-restore"), 66, "done.1 has finished");
    EXPECT_END(RUN("pkft-restore", "--name", "other"), 66, "no run named other");
    EXPECT_END(RUN("pkft-restore", "pkft-log/done.1/"), 66, "and --name done.1");
    make_run("young", 0, TELLS_REQUEST);
    EXPECT_END(RUN("pkft-restore"), 66, "young.1 has no restorable epoch");
}

Test(choosing, a_revoked_epoch_is_passed_over_and_said_so)
{
    const char *member = make_run("job", 2, TELLS_REQUEST);
    struct fake_program program;
    cr_assert_eq(fake_resume(&program, member, 2, &error), 0, "%s", error.text);
    fake_begin(&program);
    cr_assert_eq(fake_commit(&program, &error), 0);
    fake_revoke(&program, 1, "a page was missed");
    fake_stop(&program, false);

    struct result result = RUN("pkft-restore");
    expect_request(result, 2, member);
    EXPECT_IN(result.err, "a page was missed");
    EXPECT_END(RUN("pkft-restore", "--epoch", "3"), 66, "a page was missed");
}

Test(choosing, several_runs_are_listed_and_refused_until_one_is_named)
{
    const char *first = make_run("job", 1, TELLS_REQUEST);
    const char *second = make_run("job", 2, TELLS_REQUEST);
    const char *other = make_run("other", 3, TELLS_REQUEST);

    struct result result = RUN("pkft-restore");
    EXPECT_END(result, 64, "other.1");
    EXPECT_IN(result.err, "job.1");
    cr_expect_str_empty(result.out);
    result = RUN("pkft-restore", "--name", "job");
    EXPECT_END(result, 64, "job.2");
    EXPECT_NOT_IN(result.err, "other.1");

    expect_request(RUN("pkft-restore", "--name", "job.1"), 1, first);
    setenv("PKFT_NAME", "other", 1);
    expect_request(RUN("pkft-restore"), 3, other);
    expect_request(RUN("pkft-restore", "--name", "job.2"), 2, second);
}

Test(choosing, a_name_that_is_another_runs_id_is_never_guessed)
{
    const char *three = make_run("llama-3", 1, TELLS_REQUEST);
    const char *three_one = make_run("llama-3.1", 2, TELLS_REQUEST);
    EXPECT_END(RUN("pkft-restore", "--name", "llama-3.1"), 64, "llama-3.1/ ");
    expect_request(RUN("pkft-restore", "--name", "llama-3.1/"), 1, three);
    expect_request(RUN("pkft-restore", "--name", "llama-3.1.1"), 2, three_one);
}

Test(choosing, a_run_without_an_epoch_gives_way_to_its_successor)
{
    make_run("job", 0, TELLS_REQUEST);
    const char *member = make_run("job", 1, TELLS_REQUEST);
    expect_request(RUN("pkft-restore"), 1, member);
    EXPECT_END(RUN("pkft-restore", "--name", "job.1"), 66, "no restorable epoch");
}

Test(choosing, a_damaged_log_gives_65_and_names_the_file)
{
    const char *segment = segment_of(make_run("job", 3, TELLS_REQUEST));
    flip_byte(segment, 0);
    struct result result = RUN("pkft-restore");
    EXPECT_END(result, 65, basename(segment));
    cr_expect_str_empty(result.out);
}

Test(choosing, several_members_of_unknown_identity_give_69)
{
    const char *member = make_run("job", 1, TELLS_REQUEST);
    cr_assert_eq(RUN("/bin/cp", "-a", (char *)member, formatted("%s2", member)).status, 0);
    EXPECT_END(RUN("pkft-restore"), 69, "2 of its members");
    EXPECT_END(RUN("pkft-restore", "--epoch", "1"), 64, "--epoch needs one unfinished member");
}

Test(choosing, a_damaged_identity_gives_65)
{
    struct fake_program program;
    cr_assert_eq(fake_start(&program, log_dir, "job", &error), 0, "%s", error.text);
    fake_begin(&program);
    cr_assert_eq(fake_commit(&program, &error), 0);
    fake_stop(&program, false);
    json_t *paths = parsed(formatted("[%s]", shown("job", "members/0/path")));
    flip_byte(formatted("%s/identity", json_string_value(json_array_get(paths, 0))), 20);
    EXPECT_END(RUN("pkft-restore", "--", actor), 65, "identity is damaged");
}

Test(choosing, a_run_whose_program_lives_gives_75)
{
    struct fake_program program;
    cr_assert_eq(fake_start(&program, log_dir, "job", &error), 0, "%s", error.text);
    fake_begin(&program);
    cr_assert_eq(fake_commit(&program, &error), 0);
    struct process restore = start(WORDS("pkft-restore", "--", actor));
    struct process run = start(WORDS("pkft-run", "--name", "job", "--", actor));
    EXPECT_END(finish(restore), 75, formatted("(pid %d) is running", getpid()));
    EXPECT_END(finish(run), 75, "in use");
    fake_stop(&program, false);
}

Test(choosing, the_log_is_read_only_after_a_dead_programs_daemon_has_drained)
{
    setenv("PKFT_DIR", log_dir, 1);
    setenv("PKFT_NAME", "job", 1);
    struct process program = start(WORDS(actor, "log=1", "stall", "show=daemon", "signal=9"));
    pid_t daemon = await(program.out_fd, "daemon ");
    finish(program);

    struct process restore = start(WORDS("pkft-restore", "--", actor, "reach=live"));
    await(restore.err_fd, "waiting for pkft-logd");
    kill(daemon, SIGCONT);
    EXPECT_END(finish(restore), 0, "from epoch 2");
}
