/* What pkft.h's calls do, once their arguments have been checked, and the state that they share.
 * The lock is held, but all that wait let go of it meanwhile. A process has one handle at a time.
 */
#ifndef PKFT_SHIM_RUNTIME_REGIONS_H
#define PKFT_SHIM_RUNTIME_REGIONS_H

#include "common/resume.h"
#include "shim/regions/ranks.h"
#include "shim/regions/steps.h"
#include "shim/regions/table.h"
#include "shim/regions/writers.h"
#include "shim/runtime/state.h"

enum standing {
    STANDING_CLOSED,
    STANDING_REHEARSAL, /* it has no daemon, and only reads */
    STANDING_STANDBY,
    STANDING_OWNER, /* its daemon holds the member's lock */
    STANDING_LIVE,  /* and has a branch */
};

struct pkft {
    enum standing standing;
    bool is_claimed;    /* by a call that needs the regions and the log to itself */
    bool is_committing; /* and has taken the touches and discards before it */

    char member_folder[PATH_MAX];
    struct rank rank;
    struct agreement agreement; /* with more than one rank */
    struct log *log;
    uint64_t held_epoch, held_wall_ns; /* during a resume, the one that the regions hold; or 0 */

    /* The epoch that pkft_read() has used last, which a first commit follows; or 0. */
    uint64_t read_epoch, read_step;
    struct fingerprint_key read_key;

    /* The tool that started the program, if its request is for this run. */
    struct resume resume;
    uint64_t offer;

    struct region_table table;
    struct ranges touched, discarded;
    uint64_t next_step;    /* the lowest that may be committed */
    uint64_t durable_step; /* plus 1, of the step that was resumed; or 0 */
};

extern struct regions_state {
    struct pkft handle;
    struct writers writers;
    struct presence presence;
    unsigned context_syncs; /* under way */
    uint64_t audited_ns;    /* when the last slice was posted */
    int loss_code;          /* once protection has ended */
    struct error loss;
} regions;

#define UNLOCKED(expression)                                                                       \
    ({                                                                                             \
        runtime_unlock();                                                                          \
        int status_ = (expression);                                                                \
        runtime_lock();                                                                            \
        status_;                                                                                   \
    })

/* regions_mode.c */

/* Takes the epochs off the daemon, until a branch begins. */
void regions_mode_idle(void);
/* Gathers what the streams have written into the epochs' write set, and gives whether all of them
 * are idle. */
bool regions_collect_writes(void);

/* regions_waits.c */
/* 0, or why protection has ended. */
int regions_check_protection(struct error *error);
/* Passes a status on, after telling the failure policy of one that the GPU or the daemon caused. */
int regions_judge(int status, struct error *error);
/* Waits until `poll` gives anything but -EINPROGRESS. No call that waits for kernels, and no stream
 * capture, is under way as it runs. `what` is for the message after a timeout. */
int regions_await(int (*poll)(void *context, struct error *error), void *context, uint64_t limit_ns,
                  const char *what, struct error *error);
int regions_await_driver(struct error *error);
/* Until the executor has left memory that is no longer protected. */
void regions_await_lease_end(void);
int regions_claim(struct error *error);
void regions_unclaim(void);

/* regions_member.c */
int regions_open(const struct pkft_options *options, struct error *error);
int regions_close(uint64_t flags, struct error *error);
/* Starts another daemon for one that has died before the branch began. */
int regions_rejoin_if_lost(struct error *error);
/* The daemon has just taken the member's lock. */
int regions_become_owner(struct error *error);
void regions_begin_branch(uint64_t parent_epoch);
void regions_report(enum resume_stage stage, int status);
uint64_t regions_tool_flags(void);
void regions_end_rehearsal(void) __attribute__((noreturn));

/* regions_memory.c */
int regions_protect(const struct pkft_region *region, struct error *error);
int regions_unprotect(const char *name, struct error *error);
int regions_touch(struct range range, struct error *error);
int regions_discard(struct range range, struct error *error);
/* The range is written after whatever has been discarded. 0 or -ENOMEM. */
int regions_undiscard(struct range range);
/* The context that can reach the range, which must be device memory. */
int regions_find_context(struct range range, struct context **context, struct error *error);

/* regions_commit.c */
int regions_commit(CUstream stream, uint64_t step, const void *blob, size_t blob_bytes,
                   struct error *error);
/* A default stream stands for that of each context, so the thread needs no current one. */
int regions_await_stream(CUstream stream, struct error *error);
int regions_wait(uint64_t step, uint64_t limit_ns, struct error *error);
int regions_release(uint64_t step, struct error *error);

/* regions_resume.c */
int regions_refresh_log(struct error *error);
int regions_steps(struct step_list *steps, struct error *error);
/* The caller frees them. */
int regions_saved(uint64_t step, struct log_region **saved, size_t *count, struct error *error);
int regions_resume(uint64_t *step, struct buffer *blob, struct error *error);
int regions_read(uint64_t step, const char *name, struct range part, uint64_t destination,
                 struct error *error);
/* regions_refill(), once the executor is free to run. */
int regions_apply(const struct log_epoch *epoch, struct error *error);

/* standby.c */
/* Returns once this process is the owner. */
int standby_follow(struct error *error);
/* Ends the process if `status` says that the owner has finished. */
void standby_end_if_needless(int status);

#endif
