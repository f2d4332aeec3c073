/* The host's side of copies: the bytes that were uploaded, and the bytes that were downloaded. An
 * answer is the rows of each enabled download, one after another. */
#ifndef PKFT_SHIM_TAPE_TRANSFERS_H
#define PKFT_SHIM_TAPE_TRANSFERS_H

#include "shim/objects/steps.h"

/* 0 if nothing is uploaded. */
uint64_t transfers_digest_uploads(const struct steps *steps);

/* The size of one step's part of the answer, and of the whole. */
size_t transfer_answer_bytes(const struct step *step);
size_t transfers_answer_bytes(const struct steps *steps);

/* From the program's memory into its part of the answer. */
void transfer_gather(const struct step *step, char *part);
void transfers_gather(const struct steps *steps, char *answer);

/* Does on the host what the steps did: fills each download and calls each callback, in order. */
void transfers_deliver(const struct steps *steps, const char *answer);

/* Whether a small upload holds a word that `matches`. Large ones are not searched. */
bool transfers_upload_word(const struct steps *steps, bool (*matches)(uint64_t word));

#endif
