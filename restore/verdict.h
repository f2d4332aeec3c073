/* What the end of a restored command means, given how far each of its members got. */
#ifndef PKFT_RESTORE_VERDICT_H
#define PKFT_RESTORE_VERDICT_H

#include "common/resume.h"
#include "restore/attempt.h"

struct verdict {
    int exit_status;   /* what the tool should end with */
    bool has_diverged; /* as a shim has reported */
    bool was_onlooker; /* it never owned the run, whose state is another's business */
};

/* Names the members that were never reached. Fails with -ENODEV if the command failed before it
 * reached a CUDA driver, and -EILSEQ if it, or a member, ended before the cut. */
int verdict_on_resume(const struct resume *resume, const struct attempt *attempt,
                      struct verdict *verdict, struct error *error);

/* These are for a command that is running, and read the request that this process has exported. */
bool verdict_has_failure(void);
/* Every member has passed, or one has failed. */
bool verdict_rehearsal_is_over(void);
/* No process has anything new to cut yet. */
bool verdict_is_all_in_replay(void);

#endif
