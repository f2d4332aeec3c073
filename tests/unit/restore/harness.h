/* Runs the built tools as a user would. Each test gets a scratch folder as its working directory,
 * with an installation of its own whose libpkft.so is only a marker. */
#ifndef PKFT_TESTS_UNIT_RESTORE_HARNESS_H
#define PKFT_TESTS_UNIT_RESTORE_HARNESS_H

#include <criterion/criterion.h>
#include <jansson.h>
#include <string.h>

#include "tests/unit/logger/support.h"

#define TOOL_SUITE(name) TestSuite(name, .init = harness_begin, .fini = harness_end, .timeout = 60)
#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})

extern char scratch[PATH_MAX];
extern char log_dir[PATH_MAX]; /* the default one, which does not exist yet */
extern char actor[PATH_MAX];
extern const char *prefix; /* of the installation, within the scratch folder */

void harness_begin(void);
void harness_end(void);

/* Valid until the test ends, as are the texts and documents below. */
char *formatted(const char *format, ...) __attribute__((format(printf, 1, 2)));

struct process {
    pid_t pid;
    int out_fd, err_fd;
};

struct result {
    int status; /* the exit code, or minus the signal */
    const char *out, *err;
};

/* The first word is one of the tools, or an absolute path. */
struct process start(char *const *words);
struct result finish(struct process process);
#define RUN(...) finish(start(WORDS(__VA_ARGS__)))

/* Waits until the text appears in the file, and gives the number that follows it. */
int await(int fd, const char *text);

#define EXPECT_PRESENCE(text, part, wanted)                                                        \
    do {                                                                                           \
        const char *whole = (text), *sought = (part);                                              \
        cr_expect_eq(strstr(whole, sought) != NULL, wanted, "\"%s\" in:\n%s", sought, whole);      \
    } while (0)
#define EXPECT_IN(text, part) EXPECT_PRESENCE(text, part, true)
#define EXPECT_NOT_IN(text, part) EXPECT_PRESENCE(text, part, false)

/* Checks the status, and that stderr has the text. */
#define EXPECT_END(outcome, wanted, part)                                                          \
    do {                                                                                           \
        struct result ended = (outcome);                                                           \
        cr_expect_eq(ended.status, wanted, "status %d, after:\n%s", ended.status, ended.err);      \
        EXPECT_IN(ended.err, part);                                                                \
    } while (0)

/* An unfinished run in log_dir, recorded in the scratch folder. Gives its member's folder. */
const char *make_run(const char *name, unsigned epochs, char *const *command);

json_t *parsed(const char *text);
/* The value at a path such as "runs/0/name", as compact JSON; or "absent". */
const char *at(json_t *document, const char *path);
/* A field of the run with this name or id, from pkft-inspect show, as compact JSON. */
const char *shown(const char *name, const char *path);

/* The largest file in a member's folder, which is its segment. */
const char *segment_of(const char *member);
void flip_byte(const char *path, off_t offset);
/* Changes whenever a file in log_dir is made, removed or written. */
uint64_t log_dir_signature(void);

#endif
