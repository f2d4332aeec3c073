/* A digest of code that leaves out the names of its source files. PyCUDA and cuda.core compile from
 * temporary files, so with line information their images differ in every run. */
#ifndef PKFT_PTXREWRITE_IDENTITY_H
#define PKFT_PTXREWRITE_IDENTITY_H

#include "ptxrewrite/survey.h"

/* Of the part that is loaded; 0 if it names no source file. Returns 0, -EBADMSG or -ENOMEM. */
int identity_of(const struct survey *survey, uint64_t *identity, struct error *error);

#endif
