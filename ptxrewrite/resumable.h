/* Decides which kernels can be paused and resumed, and builds a second twin for each that can. */
#ifndef PKFT_PTXREWRITE_RESUMABLE_H
#define PKFT_PTXREWRITE_RESUMABLE_H

#include "ptxrewrite/survey.h"

/* Fills `resumption` for each kernel of a survey of `image` whose twins have not been built yet. 0
 * or -ENOMEM. */
int resumable_survey(struct survey *survey, const struct image *image,
                     const struct card_table *table);

#endif
