/* The two rotating audits, and what they vouch for. Each cut checks a slice of the pages that have
 * no promise; the executor checks those of immutable and declared extents in the background. */
#ifndef PKFT_SHIM_EPOCH_AUDIT_H
#define PKFT_SHIM_EPOCH_AUDIT_H

#include "shim/epoch/epochs.h"

/* For a cut's first pass: starts a rotation if none is under way, and gives a tracker its part. */
void audit_begin_cut(struct epochs *epochs);
struct audit_slice audit_next_slice(const struct epochs *epochs, struct tracker *tracker);
/* The cut has left no miss and no suspect. If it `closes` the epoch, that is about to be committed.
 * Gives how many of the newest epochs, with that one, may yet be revoked. */
uint64_t audit_end_cut(struct epochs *epochs, bool closes);

/* Gives the executors their next slice, unless they have one or every commit has been audited. */
void audit_post_slice(struct epochs *epochs);
bool audit_has_slice(struct epochs *epochs);
/* Starts a lease for it, if there is nothing else to do. */
int audit_advance(struct epochs *epochs, struct error *error);

/* Takes the fingerprints of an immutable extent that has none, and gives their digest. The first
 * commit that will rest on them is the next, or else (`is_resumed`) one in the log. */
int audit_seal(struct epochs *epochs, struct extent *extent, bool is_resumed, struct digest *digest,
               struct error *error);

/* The extent has broken its promise, and loses it. */
int audit_demote(struct epochs *epochs, struct extent *extent, struct error *error);

#endif
