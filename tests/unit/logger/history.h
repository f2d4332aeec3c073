/* Writes histories of any length with the real writer. Each commit carries the digest of a model,
 * and its tape, blob and region follow from its step, so any epoch can be checked by itself. */
#ifndef PKFT_TESTS_UNIT_LOGGER_HISTORY_H
#define PKFT_TESTS_UNIT_LOGGER_HISTORY_H

#include "logger/writer.h"
#include "tests/unit/logger/sample.h"

enum {
    HISTORY_PAGES = 48,       /* of extent 1 */
    HISTORY_TAPE_BYTES = 600, /* for each step */
    HISTORY_SEGMENT_BYTES = 40000
};

struct history {
    struct writer *writer;
    struct log_branch_info info;
    struct log_cut cut;
    uint64_t seeds[HISTORY_PAGES];
    uint64_t random;
};

/* Begins a branch. It fills in the storage and the segments' size if the options lack them, and
 * takes the model from the parent. */
void history_begin(struct history *history, struct writer_options options, uint64_t ranks,
                   uint64_t history_id);
void history_write(struct history *history, uint32_t page, uint64_t seed);
void history_write_all(struct history *history);
int history_commit(struct history *history, struct error *failure);
/* Each changes `pages` random pages, of which some become zeros. */
void history_add_steps(struct history *history, unsigned steps, unsigned pages);
/* Returns the bytes that it copied. */
uint64_t history_compact(struct history *history);

/* A page visitor that keeps each page's seed, in an array of HISTORY_PAGES. */
int history_learn_page(void *seeds, const struct log_page *page);
void history_check_seeds(const struct log_epoch *epoch, const uint64_t *seeds);
/* Checks every epoch, and that they are numbered as in the list, such as "3 4 7". */
void history_check_log(const struct log *log, const char *numbers);
void history_check_folder(const char *member_folder, const char *numbers);

/* Of the files whose names end so. */
unsigned count_files(const char *folder, const char *suffix);
uint64_t count_file_bytes(const char *folder, const char *suffix);

#endif
