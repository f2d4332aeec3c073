/* What a restored program is started with: command, directory, settings and preloads; and when the
 * record of them is not trusted. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/restore/harness.h"

TOOL_SUITE(environment);

static const char *make_run_with(const char *directory, char *const *settings, char *const *command)
{
    char member[PATH_MAX];
    fake_run(log_dir, "job", command, directory, settings, 1, member);
    return formatted("%s", member);
}

Test(environment, the_recorded_command_is_printed_whole_and_run_without_a_shell)
{
    char *long_word = formatted("say=%05000d", 7);
    make_run("job", 1, WORDS(actor, "say=$HOME; a  b", long_word, "say=\033[2J", "reach=live"));
    struct result result = RUN("pkft-restore");
    EXPECT_END(result, 0,
               formatted(" 'say=$HOME; a  b' %s $'say=\\x1b[2J' reach=live\n", long_word));
    cr_expect_str_eq(result.out, formatted("<$HOME; a  b>\n<%05000d>\n<\033[2J>\n", 7));
}

Test(environment, only_the_recorded_command_runs_in_the_recorded_directory)
{
    const char *work = formatted("%s/my work", scratch);
    mkdir(work, 0755);
    make_run_with(work, WORDS("TERM=dumb"),
                  WORDS(actor, "show=directory", "env=PWD", "env=PKFT_DIR", "env=PKFT_NAME"));
    cr_expect_str_eq(
        RUN("pkft-restore", "pkft-log").out,
        formatted("directory %s\nPWD=%s\nPKFT_DIR=%s\nPKFT_NAME=job\n", work, work, log_dir));

    rmdir(work);
    EXPECT_END(RUN("pkft-restore"), 69, "cannot enter the recorded working directory");
    cr_expect_str_eq(RUN("pkft-restore", "--", actor, "show=directory").out,
                     formatted("directory %s\n", scratch));
}

Test(environment, the_callers_settings_win_over_recorded_ones)
{
    make_run_with(
        scratch, WORDS("PKFT_TRACK=audit", "PKFT_INTERVAL=5s", "CUDA_VISIBLE_DEVICES=1", "KEY=x"),
        WORDS(actor, "env=PKFT_TRACK", "env=PKFT_INTERVAL", "env=CUDA_VISIBLE_DEVICES", "env=KEY"));
    setenv("PKFT_INTERVAL", "2s", 1);
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    cr_expect_str_eq(RUN("pkft-restore").out,
                     "PKFT_TRACK=audit\nPKFT_INTERVAL=2s\nCUDA_VISIBLE_DEVICES=\nKEY=(unset)\n");
}

Test(environment, a_bad_recorded_setting_gives_64_until_it_is_overridden)
{
    make_run_with(scratch, WORDS("PKFT_TRACK=future"), WORDS(actor, "reach=live"));
    EXPECT_END(RUN("pkft-restore"), 64, "recorded PKFT_TRACK");
    setenv("PKFT_TRACK", "auto", 1);
    EXPECT_END(RUN("pkft-restore"), 0, "resuming");
}

static void expect_distrust(const char *cause)
{
    struct result result = RUN("pkft-restore");
    EXPECT_END(result, 69, cause);
    cr_expect_str_empty(result.out);

    result = RUN("pkft-restore", "--", actor, "env=CUDA_INJECTION64_PATH", "reach=live", "exit=3");
    EXPECT_END(result, 3, "not applying the recorded settings");
    cr_expect_str_eq(result.out, "CUDA_INJECTION64_PATH=(unset)\n");
}

static const char *make_run_that_needs_trust(void)
{
    return make_run_with(scratch, WORDS("CUDA_INJECTION64_PATH=library.so"),
                         WORDS(actor, "say=ran", "reach=live"));
}

Test(environment, a_log_that_others_can_write_supplies_neither_command_nor_settings)
{
    const char *segment = segment_of(make_run_that_needs_trust());
    const char *paths[] = {log_dir, formatted("%s/job.1", log_dir), segment};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        chmod(paths[i], i % 2 ? 0720 : 0702);
        expect_distrust(formatted("other users can write %s ", paths[i]));
        chmod(paths[i], 0700);
    }
    chmod(log_dir, 01777);
    cr_expect_str_eq(RUN("pkft-restore").out, "<ran>\n");
}

Test(environment, nor_does_a_log_behind_a_link)
{
    make_run_that_needs_trust();
    cr_assert(rename("pkft-log/job.1", "moved") == 0 && symlink("../moved", "pkft-log/job.1") == 0);
    expect_distrust("symbolic link");
}

Test(environment, nor_does_a_log_that_another_user_owns)
{
    make_run_that_needs_trust();
    if (chown(formatted("%s/job.1", log_dir), geteuid() + 1, (gid_t)-1) < 0)
        cr_skip_test("only root can give a folder away");
    expect_distrust("belongs to another user");
}

Test(environment, the_shim_is_preloaded_once_and_after_a_sanitizer)
{
    const char *shim = formatted("%s/usr/lib/libpkft.so", scratch);
    cr_expect_str_eq(RUN("pkft-run", "--", actor, "env=LD_PRELOAD", "show=shim").out,
                     formatted("LD_PRELOAD=%s\nshim loaded\n", shim));

    /* The loader warns of the libraries that are missing, and goes on. */
    setenv("LD_PRELOAD", formatted("/no/libasan.so.8 /no/a.so::%s /no/libpkft.so:/no/b.so", shim),
           1);
    cr_expect_str_eq(RUN("pkft-run", "--", actor, "env=LD_PRELOAD").out,
                     formatted("LD_PRELOAD=/no/libasan.so.8:%s:/no/a.so:/no/b.so\n", shim));
}

Test(environment, an_installation_works_under_any_folder_name)
{
    static const char *const names[] = {"my tools", "a:b", "$LIB"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        cr_assert_eq(rename(prefix, names[i]), 0);
        prefix = names[i];
        struct result result = RUN("pkft-run", "--", actor, "show=shim");
        cr_expect_str_eq(result.out, "shim loaded\n");
        EXPECT_NOT_IN(result.err, "cannot");
    }
}

Test(environment, a_missing_shim_gives_69)
{
    if (access(PKFT_LIBDIR "/libpkft.so", F_OK) == 0)
        cr_skip_test("an installed libpkft.so would be found");
    unlink("usr/lib/libpkft.so");
    EXPECT_END(RUN("pkft-run", "--", actor), 69, "libpkft.so");
}
