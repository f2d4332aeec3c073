/* Prepares this process's environment for the program that it is about to start. The files that the
 * environment names through /proc stay open until it is reset. */
#ifndef PKFT_RESTORE_ENVIRONMENT_H
#define PKFT_RESTORE_ENVIRONMENT_H

#include "common/board.h"
#include "common/resume.h"

/* Goes back to the variables that there were at its first call. */
int environment_reset(void);

/* Preloads libpkft.so, says where the run is kept, and drops any inherited resume request. */
int environment_protect(const char *absolute_dir, const char *name, struct error *error);

/* Sets each recorded "NAME=value" that the caller has not set, and checks the outcome. */
int environment_apply_recorded(char *const *settings, struct error *error);

/* Puts the request into a new file, and exports it. */
int environment_request_resume(const struct resume_request *request,
                               const struct resume_offer *offers, struct error *error);

/* Makes a new board, and exports it. The caller closes it. */
int environment_offer_board(struct board **board, struct error *error);

/* Changes the working directory, and PWD with it. */
int environment_enter(const char *directory, struct error *error);

#endif
