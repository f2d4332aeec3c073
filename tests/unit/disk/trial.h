/* A story on a simulated disk, whose promises are judged after each loss of power that it meets. */
#ifndef PKFT_TESTS_UNIT_DISK_TRIAL_H
#define PKFT_TESTS_UNIT_DISK_TRIAL_H

#include "tests/unit/disk/disk.h"
#include "tests/unit/disk/judge.h"

/* What the trials of one test share. */
struct sweep {
    char scratch[PATH_MAX];
    struct storage *real;
    unsigned seeds;           /* for each fate that has one */
    unsigned recovery_period; /* every so many outcomes get a recovery, or none if 0 */
    uint64_t seed;
    uint64_t cuts, outcomes, recoveries, broken;
    struct error first_broken;
};

struct trial {
    struct disk disk;
    struct story story;
    struct sweep *sweep;
    bool is_recovery;
    char context[200]; /* for the report of a broken promise */
    struct map judged; /* outcomes, by checksum */
};

void trial_start(struct trial *trial, struct sweep *sweep);
void trial_end(struct trial *trial);

/* Judges what each fate would leave of the disk. The story goes on as if power had lasted. */
void trial_cut_power(struct trial *trial);
void trial_cut_before_each_operation(struct trial *trial);

/* Tells one of the scripts that may follow a crash, which must succeed. Any number will do. */
void trial_recover(struct trial *trial, uint64_t choice);

enum {
    RECOVERY_SCRIPTS = 3
};

void trial_report(struct trial *trial, const char *problem);

#endif
