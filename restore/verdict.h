/* What the end of a restored command means, given how far each of its members got. */
#ifndef PKFT_RESTORE_VERDICT_H
#define PKFT_RESTORE_VERDICT_H

#include "common/resume.h"
#include "restore/child.h"

/* Names the members that were never reached, and gives the status that the tool should end with; 0
 * means that the run is finished. Fails with -ENODEV if the command failed before it reached a CUDA
 * driver, and -EILSEQ if it, or a member, ended before the cut. */
int verdict_on_resume(const struct resume *resume, const struct child_end *end, int *exit_status,
                      struct error *error);

#endif
