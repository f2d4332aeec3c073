/* The request's way through the environment, and the events' way back through its file. */
#include <criterion/criterion.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/resume.h"

static struct resume resume;
static struct error error;
static int file;

static void offer_two_members(void)
{
    static const struct resume_request request = {.offer_count = 2, .run = "/a:1: b/\n%s=é"};
    static const struct resume_offer offers[] = {{.member = "a-1", .epoch = 7}, {.member = "b-1"}};
    char path[PATH_MAX];
    file = memfd_create("request", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    cr_assert_eq(resume_export(path, &request, offers), 0);
    cr_assert_eq(resume_read(&resume, &error), 0);
}

static void release(void)
{
    resume_release(&resume);
}

TestSuite(resume, .init = offer_two_members, .fini = release, .timeout = 30);

Test(resume, the_request_arrives_whole)
{
    cr_expect_str_eq(resume.request->run, "/a:1: b/\n%s=é");
    cr_expect(resume.offers[0].epoch == 7 && resume.event_count == 0);
    cr_expect_str_eq(resume.offers[1].member, "b-1");
}

Test(resume, no_request_is_told_from_a_bad_one)
{
    resume_release(&resume);
    unsetenv(RESUME_VARIABLE);
    cr_expect_eq(resume_read(&resume, &error), -ENOENT);
    for (const char *const *path = (const char *[]){"", "/", "/proc/self/stat", NULL}; *path;
         path++) {
        resume_release(&resume);
        setenv(RESUME_VARIABLE, *path, 1);
        cr_expect_eq(resume_read(&resume, &error), -EINVAL, "%s", *path);
        cr_expect_not_null(strstr(error.text, RESUME_VARIABLE));
    }
}

Test(resume, a_member_goes_to_the_first_that_takes_it_and_not_to_one_that_only_tries)
{
    struct identity probe = {.pid = 1}, first = {.pid = 2}, second = {.pid = 3};
    resume_report(&resume, &(struct resume_event){0, RESUME_TRYING, 0, probe});
    cr_expect_eq(resume_take(&resume, 0, &first, &error), 0);
    cr_expect_eq(resume_take(&resume, 0, &second, &error), -EBUSY);
    cr_expect_not_null(strstr(error.text, "process 2 has taken member a-1"));
    resume_report(&resume, &(struct resume_event){0, RESUME_TRYING, 0, probe});
    cr_expect_eq(resume_take(&resume, RESUME_NEW_MEMBER, &second, &error), 0);
    cr_expect_eq(resume_stage_of(&resume, 0), RESUME_TAKEN);
    cr_expect_eq(resume_stage_of(&resume, 1), RESUME_NOT_STARTED);
}

Test(resume, a_report_leaves_alone_whatever_has_the_path_of_a_tool_that_has_gone)
{
    cr_assert_eq(dup2(memfd_create("another", 0), file), file);
    resume_report(&resume, &(struct resume_event){.stage = RESUME_LIVE});
    cr_expect_eq(lseek(file, 0, SEEK_END), 0);
    cr_expect_eq(resume_take(&resume, 0, &(struct identity){0}, &error), -EINVAL);
}
