/* Holds what a reader gives against what a story wrote and was promised. */
#ifndef PKFT_TESTS_UNIT_DISK_JUDGE_H
#define PKFT_TESTS_UNIT_DISK_JUDGE_H

#include <errno.h>

#include "tests/unit/disk/story.h"

/* No reader gives this. */
#define BROKEN_PROMISE (-ENOTRECOVERABLE)

/* Reads all that a restore would. 0 if it is exact, BROKEN_PROMISE if not, or the reader's refusal.
 */
int judge_epoch(const struct story *story, const struct log *log, const struct log_epoch *epoch,
                struct error *error);

/* 0 if the copy of the story's folder at `root` is sound and keeps every promise. */
int judge_promises(const struct story *story, const char *root, struct error *error);

#endif
