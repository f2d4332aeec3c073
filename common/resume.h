/* What a restoring tool and the shims in the restarted command tell each other. The tool offers the
 * run's members in a file outside the log, and each process appends what it does with one. The
 * file's name travels in the environment, so it passes through wrapper scripts. */
#ifndef PKFT_COMMON_RESUME_H
#define PKFT_COMMON_RESUME_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"
#include "common/error.h"

#define RESUME_VARIABLE "PKFT_RESUME"
#define RESUME_NEW_MEMBER UINT64_MAX

/* A digest of what a process is, and its place, from 1, in the order in which the command's
 * processes with that digest were started. */
struct likeness {
    uint64_t digest, place;
};

/* Tells a process from the others of its command. Logs hold it; all zeros is unknown. */
struct identity {
    uint64_t rank;             /* plus 1, or 0 if it has none */
    struct likeness arguments; /* of its rank and all of its arguments */
    struct likeness label;     /* of its rank and the name of its program or script */
    uint64_t start_ticks, pid; /* these hold for one start of the command only */
};

enum resume_flag {
    /* A replay lets arguments and uploads differ. */
    RESUME_RELAXED = 1 << 0,
    /* No lock is taken and nothing is written, so the owner may be alive. A process that has
     * verified its pages calls resume_end_rehearsal(). */
    RESUME_REHEARSE = 1 << 1,
    /* Regions mode: a standby. It takes no lock until the owner has died. */
    RESUME_FOLLOW = 1 << 2,
    /* The user chose the offered epoch. Without this, ranks in regions mode agree on their own. */
    RESUME_GIVEN_EPOCH = 1 << 3,
};

struct resume_request {
    uint64_t flags;         /* enum resume_flag */
    uint64_t tool;          /* the pid from which all of the command's processes descend */
    uint64_t other_command; /* 1 if the command is not the recorded one */
    uint64_t offer_count;
    char run[PATH_MAX]; /* its folder, absolute */
};

struct resume_offer {
    char member[NAME_MAX + 1]; /* its folder in the run's */
    uint64_t epoch;            /* 0 if it is to run afresh */
    struct identity identity;
};

/* A member has reached the highest stage that any process has reported for it. */
enum resume_stage {
    RESUME_NOT_STARTED,
    RESUME_TRYING,   /* a process follows its tape, but has given no work and may be only a probe */
    RESUME_TAKEN,    /* a process has it, for good */
    RESUME_LIVE,     /* the pages are applied and verified */
    RESUME_NEEDLESS, /* a standby's owner has finished the run, so the standby ends */
    /* The shim has printed why, and ended its process with `exit_code`; in regions mode it has
     * told the program, which ends as it likes. */
    RESUME_FAILED,
};

struct resume_event {
    uint64_t offer; /* an index, or RESUME_NEW_MEMBER */
    uint32_t stage; /* enum resume_stage */
    uint32_t exit_code;
    struct identity process;
};

/* The file as it was last read. Zeroed before use. */
struct resume {
    char path[PATH_MAX];
    struct buffer content;
    const struct resume_request *request;
    const struct resume_offer *offers;
    const struct resume_event *events; /* oldest first */
    size_t event_count;
};

/* Fills an empty file, and names it in this process's environment. */
int resume_export(const char *path, const struct resume_request *request,
                  const struct resume_offer *offers);

/* Reads the file that the environment names; -ENOENT if it names none. */
int resume_read(struct resume *resume, struct error *error);
void resume_release(struct resume *resume);

/* If the tool has gone, there is nobody to tell. */
void resume_report(const struct resume *resume, const struct resume_event *event);

/* Reports RESUME_TAKEN and reads the file again. -EBUSY if another process was first. */
int resume_take(struct resume *resume, uint64_t offer, const struct identity *process,
                struct error *error);

/* Reports RESUME_LIVE, and waits for the tool to end the command once every member has. The program
 * must not go on, and a wrapper must not think that it has succeeded. */
void resume_end_rehearsal(const struct resume *resume, uint64_t offer,
                          const struct identity *process) __attribute__((noreturn));

enum resume_stage resume_stage_of(const struct resume *resume, uint64_t offer);

#endif
