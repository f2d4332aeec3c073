/* Runs and members: their names, their records, and their states. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "logger/catalog.h"
#include "logger/enrol.h"
#include "logger/member.h"
#include "tests/unit/logger/sample.h"

#define LIST(...) ((char *[]){__VA_ARGS__, NULL})

static struct error error;
static struct catalog catalog;
static char member[PATH_MAX];
static char *const none[] = {NULL};

static void teardown(void)
{
    catalog_release(&catalog);
    scratch_teardown();
}

TestSuite(catalog, .init = scratch_setup, .fini = teardown, .timeout = 240);

static const struct catalog_run *read_runs(size_t count)
{
    catalog_release(&catalog);
    assert_ok(catalog_read(scratch, &catalog, &error), error);
    cr_assert_eq(catalog.run_count, count);
    return catalog.runs;
}

Test(catalog, a_run_records_any_bytes_and_only_our_settings)
{
    char **command = LIST("./a b", "", "\xff\xfe\n", "setting=PKFT_X=1");
    fake_run(scratch, "caf\xc3\xa9 1.5", command, "/tmp/\xe9",
             LIST("HF_TOKEN=secret", "CUDA_VISIBLE_DEVICES=1", "PKFT_RESUME=x", "PKFT_DIR=x",
                  "PKFT_NAME=x", "NVIDIA_TF32_OVERRIDE=0", "PKFT_TRACK=audit", "MY_CUDA_X=1",
                  "NVIDIA_API_KEY=nvapi-1", "NVIDIA_NGC=nvapi-2", "CUDA_REPO_TOKEN=3"),
             1, member);
    const struct catalog_run *run = read_runs(1);
    cr_assert_str_eq(run->name, "caf\xc3\xa9 1.5");
    cr_assert_str_eq(run->working_directory, "/tmp/\xe9");
    for (size_t i = 0; i < 4; i++)
        cr_assert_str_eq(run->command[i], command[i]);
    cr_assert_null(run->command[4]);
    cr_assert_str_eq(run->settings[0], "CUDA_VISIBLE_DEVICES=1");
    cr_assert_str_eq(run->settings[1], "NVIDIA_TF32_OVERRIDE=0");
    cr_assert_str_eq(run->settings[2], "PKFT_TRACK=audit");
    cr_assert_null(run->settings[3]);
    cr_assert_str_eq(run->members->name, "a_b-1");
    cr_assert_str_eq(run->members->folder, member);
}

Test(catalog, a_run_tells_whether_the_record_that_was_read_is_private)
{
    fake_run(scratch, "job", LIST("train"), "/", none, 0, member);
    cr_assert(read_runs(1)->record_is_private);
    cr_assert_eq(chmod(in_scratch("job.1/run"), 0620), 0);
    cr_assert_not(read_runs(1)->record_is_private);
    cr_assert_eq(chmod(in_scratch("job.1/run"), 0644), 0);
    bool is_given_away = chown(in_scratch("job.1/run"), geteuid() + 1, (gid_t)-1) == 0;
    cr_assert_eq(read_runs(1)->record_is_private, !is_given_away);
}

Test(catalog, runs_of_one_name_get_ordinals_and_other_things_are_ignored)
{
    for (unsigned i = 0; i < 11; i++)
        fake_run(scratch, "job", LIST("train"), "/", none, 0, member);
    fake_run(scratch, "eval", LIST("eval"), "/", none, 0, member);
    cr_assert(mkdir(in_scratch("cuda-13.1"), S_IRWXU) == 0 &&
              mkdir(in_scratch("cuda-13.1/bin"), S_IRWXU) == 0);
    close(creat(in_scratch("manual.1"), S_IRUSR));

    const struct catalog_run *runs = read_runs(12);
    cr_assert_str_eq(runs[0].name, "eval");
    for (unsigned i = 1; i < 12; i++)
        cr_assert(strcmp(runs[i].name, "job") == 0 && runs[i].ordinal == i);
    catalog_release(&catalog);
    assert_ok(catalog_read(in_scratch("absent"), &catalog, &error), error);
    cr_assert_eq(catalog.run_count, 0);
}

Test(catalog, a_damaged_record_is_that_runs_problem_alone)
{
    fake_run(scratch, "bad", LIST("train", "-x"), "/", LIST("CUDA_X=1"), 1, member);
    fake_run(scratch, "good", LIST("train"), "/", none, 1, member);
    int fd = open(in_scratch("bad.1/run"), O_RDWR);
    char byte;
    for (off_t offset = 0; pread(fd, &byte, 1, offset) == 1; offset++) {
        cr_assert_eq(pwrite(fd, &(char){(char)(byte ^ 2)}, 1, offset), 1);
        const struct catalog_run *runs = read_runs(2);
        cr_assert(runs[0].problem_code == -EBADMSG && !runs[0].command[0] && !runs[1].problem_code);
        assert_says(runs[0].problem.text, "bad.1/run");
        cr_assert_eq(pwrite(fd, &byte, 1, offset), 1);
    }
    close(fd);
    cr_assert_eq(read_runs(2)->problem_code, 0);
    cr_assert_eq(unlink(in_scratch("bad.1/run")), 0);
    cr_assert_eq(read_runs(2)->problem_code, -EBADMSG);
}

Test(catalog, processes_that_enrol_at_once_share_their_leaders_run)
{
    enum {
        PROCESSES = 12
    };
    for (unsigned i = 0; i < PROCESSES; i++) {
        struct run_record run = {1, i % 2 ? "odd" : "even", "/", LIST("mpirun"),
                                 .environment = (char **)none};
        struct enrolment enrolment = {scratch, "job", &run, "rank-0", true, false, false, NULL};
        if (fork() == 0)
            _exit(enrol_member(storage_pwrite(), &enrolment, member, NULL) < 0);
    }
    for (int status, i = 0; i < PROCESSES; i++)
        cr_assert(wait(&status) > 0 && status == 0);

    const struct catalog_run *runs = read_runs(2);
    cr_assert(runs[0].member_count == PROCESSES / 2 && runs[1].member_count == PROCESSES / 2);
    cr_assert_str_eq(runs[0].members[0].name, "rank-0");
    cr_assert_str_eq(runs[0].members[1].name, "rank-0-2");
}

Test(catalog, the_lock_names_its_owner_and_looking_does_not_disturb_it)
{
    fake_run(scratch, "job", LIST("train"), "/", none, 1, member);
    cr_assert_eq(read_runs(1)->state, MEMBER_UNFINISHED);

    pid_t program = fork();
    if (program == 0)
        _exit(pause());
    int lock = member_lock(storage_pwrite(), member, program, &error);
    struct member_status alive = read_runs(1)->members->status;
    kill(program, SIGKILL);
    waitid(P_PID, (id_t)program, &(siginfo_t){0}, WEXITED | WNOWAIT);
    struct member_status dead = read_runs(1)->members->status;
    cr_assert(alive.state == MEMBER_RUNNING && alive.program_pid == program);
    cr_assert(alive.daemon_pid == getpid() && alive.program_alive);
    cr_assert(dead.state == MEMBER_RUNNING && !dead.program_alive);
    waitpid(program, NULL, 0);

    cr_assert_eq(member_lock(storage_pwrite(), member, 1, &error), -EBUSY);
    cr_assert_eq(catalog_mark_finished(member, &error), -EBUSY);
    assert_says(error.text, "in use by process");
    close(lock);
    assert_ok(catalog_mark_finished(member, &error), error);
    assert_ok(catalog_mark_finished(member, &error), error);
    cr_assert_eq(read_runs(1)->state, MEMBER_FINISHED);
}

Test(catalog, a_default_name_follows_the_command_the_directory_and_the_job)
{
    char names[6][RUN_NAME_BYTES], again[RUN_NAME_BYTES];
    catalog_default_name(LIST("/bin/python3", "-u", "x/gen.py"), "/a", none, names[0]);
    catalog_default_name(LIST("/bin/python3", "-u", "x/gen.py"), "/b", none, names[1]);
    catalog_default_name(LIST("/bin/python3", "-u", "x/gen.py", ""), "/a", none, names[2]);
    catalog_default_name(LIST("/bin/python3", "-u", "x/gen.py"), "/a", LIST("SLURM_JOB_ID=7"),
                         names[3]);
    catalog_default_name(LIST("/bin/python3", "-u", "x/gen.py"), "/a",
                         LIST("SLURM_ARRAY_TASK_ID=7"), names[4]);
    catalog_default_name(LIST("/.\n\xff"), "/a", none, names[5]);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_ok(catalog_check_name(names[i], &error), error);
        for (size_t j = 0; j < i; j++)
            cr_assert_str_neq(names[i], names[j]);
    }
    catalog_default_name(LIST("/bin/python3", "-u", "x/gen.py"), "/a", LIST("TERM=vt100"), again);
    cr_assert_str_eq(again, names[0]);
    cr_assert_str_eq(again, "gen.py-6b836c309da7", "a later release must find this one's runs");
}

Test(catalog, a_name_cannot_leave_the_directory)
{
    char long_name[RUN_NAME_BYTES + 1] = "";
    memset(long_name, 'x', RUN_NAME_BYTES);
    const char *const bad[] = {"", "..", ".hidden", "a/b", "a\nb", long_name};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_assert_eq(catalog_check_name(bad[i], &error), -EINVAL, "%s", bad[i]);
    assert_ok(catalog_check_name(long_name + 1, &error), error);
}
