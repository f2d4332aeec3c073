/* The request's way through the environment, and progress's way back through its file. */
#include <criterion/criterion.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/resume.h"
#include "common/util.h"

static struct resume_request request;
static struct error error;

TestSuite(resume, .timeout = 30);

static void survives_the_environment(const struct resume_request *sent)
{
    cr_assert_eq(resume_export(sent), 0);
    cr_assert_eq(resume_import(&request, &error), 0);
    cr_expect_eq(request.epoch, sent->epoch);
    cr_expect_str_eq(request.member, sent->member);
    cr_expect_str_eq(request.progress, sent->progress);
}

Test(resume, no_character_of_a_path_is_special)
{
    survives_the_environment(&(struct resume_request){
        .member = "/a:1: b/\n%s=é", .progress = "/7:x y", .epoch = UINT64_MAX});
}

Test(resume, the_longest_paths_fit)
{
    static struct resume_request sent = {.epoch = 1};
    memset(sent.member, 'm', PATH_MAX - 1);
    memset(sent.progress, 'p', PATH_MAX - 1);
    survives_the_environment(&sent);
}

Test(resume, no_request_is_told_from_a_bad_one)
{
    unsetenv(RESUME_VARIABLE);
    cr_expect_eq(resume_import(&request, &error), -ENOENT);

    static const char *const texts[] = {"1", "yes", "1:", "1:2", "1:0:/p", "1:2:/m", "1:-1:/m/p"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        setenv(RESUME_VARIABLE, texts[i], 1);
        cr_expect_eq(resume_import(&request, &error), -EINVAL, "%s", texts[i]);
        cr_expect_not_null(strstr(error.text, RESUME_VARIABLE));
    }
}

Test(resume, the_latest_report_is_read)
{
    snprintf(request.progress, PATH_MAX, "/proc/self/fd/%d", memfd_create("progress", 0));
    cr_expect_eq(resume_read_progress(&request).stage, RESUME_NOT_STARTED);
    resume_report(&request, (struct resume_progress){.stage = RESUME_REPLAYING});
    cr_expect_eq(resume_read_progress(&request).stage, RESUME_REPLAYING);
    resume_report(&request, (struct resume_progress){RESUME_FAILED, 76});
    cr_expect_eq(resume_read_progress(&request).stage, RESUME_FAILED);
    cr_expect_eq(resume_read_progress(&request).exit_code, 76);
}

Test(resume, a_report_to_a_tool_that_has_gone_creates_nothing)
{
    snprintf(request.progress, PATH_MAX, "gone-%d", getpid());
    resume_report(&request, (struct resume_progress){.stage = RESUME_LIVE});
    cr_expect_eq(unlink(request.progress), -1);
    cr_expect_eq(resume_read_progress(&request).stage, RESUME_NOT_STARTED);
}
