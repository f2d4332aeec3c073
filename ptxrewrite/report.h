/* A survey, written for a person. */
#ifndef PKFT_PTXREWRITE_REPORT_H
#define PKFT_PTXREWRITE_REPORT_H

#include "ptxrewrite/survey.h"

/* Appends a heading and the kernels, each with its reasons. 0 or -ENOMEM. */
int report_write(const struct survey *survey, struct buffer *out);

#endif
