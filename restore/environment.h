/* Prepares this process's environment for the program that it is about to start. The files that the
 * environment names through /proc stay open until this process ends. */
#ifndef PKFT_RESTORE_ENVIRONMENT_H
#define PKFT_RESTORE_ENVIRONMENT_H

#include "common/resume.h"

/* Preloads libpkft.so, says where the run is kept, and drops any inherited resume request. */
int environment_protect(const char *absolute_dir, const char *name, struct error *error);

/* Sets each recorded "NAME=value" that the caller has not set, and checks the outcome. */
int environment_apply_recorded(char *const *settings, struct error *error);

/* Puts the request into a new file, and exports it. */
int environment_request_resume(const struct resume_request *request,
                               const struct resume_offer *offers, struct error *error);

/* Changes the working directory, and PWD with it. */
int environment_enter(const char *directory, struct error *error);

#endif
