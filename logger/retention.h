/* Decides which epochs may go. */
#ifndef PKFT_LOGGER_RETENTION_H
#define PKFT_LOGGER_RETENTION_H

#include "logger/reader.h"

/* An epoch may go if either number lets it. */
struct retention {
    uint64_t keep;          /* how many of the newest restorable epochs stay, or 0 for all */
    uint64_t released_step; /* epochs with lower steps may go */
    bool disregards_audit;  /* none is running; this counts only where there are no other ranks */
};

/* The oldest epoch of the current line that stays, or NULL if all do. It is restorable and durable,
 * and never newer than the newest step that every rank has and that no audit can revoke. */
const struct log_epoch *retention_choose_base(const struct log *log, struct retention retention);

#endif
