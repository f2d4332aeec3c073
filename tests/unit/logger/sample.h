/* One small history, written with the real writer, and an oracle for what each epoch must hold.
 *
 *   branch 1:  1 - 2 - 3 (revoked)
 *                   \
 *   branch 2:        4 - 5 - 6 (revoked)     under another key
 *
 * The fixture in version-1/ is this history, so it must not change. */
#ifndef PKFT_TESTS_UNIT_LOGGER_SAMPLE_H
#define PKFT_TESTS_UNIT_LOGGER_SAMPLE_H

#include "logger/reader.h"
#include "logger/storage.h"
#include "tests/unit/logger/support.h"

enum {
    SAMPLE_EPOCHS = 6,
    SAMPLE_SEGMENT_BYTES = 15000 /* so that each branch rolls */
};

/* How far the writer had promised, when it finished or first failed. */
struct sample_progress {
    uint64_t durable_epochs;
    unsigned durable_revocations;
};

int sample_write(struct storage *storage, const char *member_folder,
                 struct sample_progress *progress, struct error *error);

/* Reads the epoch's extents, tape and pages. Anything wrong that the reader gives fails the test;
 * what the reader refuses is returned. */
int sample_check_epoch(const struct log *log, const struct log_epoch *epoch, struct error *error);

/* The same for every epoch, and then log_verify(). */
int sample_check_all(const struct log *log, struct error *error);

/* Each test's own folder, made and removed by its suite. */
extern char scratch[PATH_MAX];
void scratch_setup(void);
void scratch_teardown(void);
/* Valid until the fourth call after this one. */
const char *in_scratch(const char *name);

struct log *open_log(const char *member_folder);
/* The only member of the only run. Valid until the next call. */
const char *only_member(const char *dir);

/* By this process. Skips the test where the kernel does not count them. */
uint64_t bytes_read_so_far(void);

#define assert_ok(call, error) cr_assert_eq((call), 0, "%s", (error).text)
#define assert_says(string, part) cr_assert(strstr((string), (part)), "it says: %s", (string))

#endif
