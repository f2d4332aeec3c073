/* Finds the member, the epoch and the extent that a request means, or says what to type instead. */
#ifndef PKFT_RESTORE_INSPECT_PICK_H
#define PKFT_RESTORE_INSPECT_PICK_H

#include "restore/inspect/request.h"
#include "restore/inspect/view.h"

/* Its log is open and has an epoch. */
int pick_member(const struct run_view *run, const struct request *request,
                const struct member_view **member, struct error *error);

/* For 0, the epoch that a restore would take, or else the newest. It may be unrestorable. */
int pick_epoch(const struct member_view *member, uint64_t number, const struct log_epoch **epoch,
               struct error *error);

/* Reads each member's contents: at the epoch that --epoch or --step names, where it has that. */
int pick_details(struct run_view *run, const struct request *request, struct error *error);

/* What --epoch or --step names, with pick_epoch()'s default. */
int pick_asked_epoch(const struct member_view *member, const struct request *request,
                     const struct log_epoch **epoch, struct error *error);

/* What --extent or --region names; NULL if neither was given. */
int pick_extent(const struct contents *contents, const struct request *request,
                const struct log_extent **extent, struct error *error);

#endif
