/* Plays a protected program, shim included, for the tools' tests. Each argument is one step, as
 * WORD or WORD=VALUE; after the last it exits with 0. */
#include <dlfcn.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/resume.h"
#include "logger/folder.h"
#include "tests/unit/logger/support.h"

static struct fake_program program;
static struct resume resume;
static struct error error;

static void must(int status)
{
    if (status >= 0)
        return;
    fprintf(stderr, "actor: failed with %d: %s\n", status, error.text);
    abort();
}

static int number(const char *value)
{
    return (int)strtol(value, NULL, 10);
}

static void say(const char *value)
{
    printf("<%s>\n", value);
}

static void show_variable(const char *name)
{
    const char *value = getenv(name);
    printf("%s=%s\n", name, value ? value : "(unset)");
}

/* These logs have no identities, so the actor always plays the first member. */
static const char *offered_member(void)
{
    static char folder[PATH_MAX];
    must(resume_read(&resume, &error));
    must(path_format(folder, &error, "%s/%s", resume.request->run, resume.offers->member));
    return folder;
}

static void show(const char *what)
{
    char directory[PATH_MAX];
    if (strcmp(what, "directory") == 0) {
        printf("directory %s\n", getcwd(directory, sizeof directory));
    } else if (strcmp(what, "shim") == 0) {
        printf("shim %s\n", dlsym(RTLD_DEFAULT, "pkft_test_marker") ? "loaded" : "absent");
    } else if (strcmp(what, "daemon") == 0) {
        printf("daemon %d\n", program.daemon);
    } else {
        const char *member = offered_member();
        printf("epoch %" PRIu64 " of %s\n", resume.offers->epoch, member);
    }
}

static void report(enum resume_stage stage, int exit_code)
{
    /* Programs such as Python's subprocess module pass on no open file. */
    closefrom(STDERR_FILENO + 1);
    must(resume_read(&resume, &error));
    resume_report(&resume,
                  &(struct resume_event){.stage = stage, .exit_code = (uint32_t)exit_code});
}

static void reach(const char *stage)
{
    report(strcmp(stage, "live") == 0 ? RESUME_LIVE : RESUME_TAKEN, 0);
}

static void fail(const char *exit_code)
{
    report(RESUME_FAILED, number(exit_code));
}

/* Starts or resumes the run as the environment says, and commits this many epochs. */
static void log_epochs(const char *count)
{
    if (getenv(RESUME_VARIABLE)) {
        const char *member = offered_member();
        must(fake_resume(&program, member, resume.offers->epoch, &error));
        fake_begin(&program);
        resume_report(&resume, &(struct resume_event){.stage = RESUME_LIVE});
    } else {
        must(fake_start(&program, getenv("PKFT_DIR"), getenv("PKFT_NAME"), &error));
        fake_begin(&program);
        fake_allocate(&program, 1, 1);
    }
    for (int i = 0; i < number(count); i++)
        must(fake_commit(&program, &error));
}

/* Leaves one more epoch in the rings, behind a daemon that the test must wake with SIGCONT. */
static void stall_daemon(const char *value)
{
    (void)value;
    kill(program.daemon, SIGSTOP);
    fake_send_commit(&program, program.page_position);
}

static void leave_quietly(int signal_number)
{
    (void)signal_number;
    _exit(0);
}

static void trap(const char *signal_number)
{
    signal(number(signal_number), leave_quietly);
}

static void hang(const char *value)
{
    (void)value;
    printf("waiting %d\n", getpid());
    sleep(100);
}

static void die(const char *signal_number)
{
    raise(number(signal_number));
}

static void leave(const char *status)
{
    _exit(number(status));
}

static const struct {
    const char *word;
    void (*play)(const char *value);
} steps[] = {
    {"say", say},   {"env", show_variable}, {"show", show},          {"reach", reach},
    {"fail", fail}, {"log", log_epochs},    {"stall", stall_daemon}, {"trap", trap},
    {"hang", hang}, {"signal", die},        {"exit", leave},
};

static void play(const char *step)
{
    size_t length = strcspn(step, "=");
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        if (strlen(steps[i].word) == length && strncmp(step, steps[i].word, length) == 0) {
            steps[i].play(step + length + (step[length] == '='));
            return;
        }
    }
    must(error_set(&error, -1, "no such step: %s", step));
}

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    for (int i = 1; i < argc; i++)
        play(argv[i]);
    _exit(0);
}
