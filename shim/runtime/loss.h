/* The failure policy. The lock is held. */
#ifndef PKFT_SHIM_RUNTIME_LOSS_H
#define PKFT_SHIM_RUNTIME_LOSS_H

#include <stdbool.h>

#include "common/error.h"

/* Ends protection, and says so once; `code` is a negative errno. The epochs so far stay restorable.
 * It ends the process during a replay, or under PKFT_ON_LOSS=exit. */
void lose_protection(int code, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* True if `status` is no failure; otherwise protection is lost, or for -ENOTCONN interrupted. */
bool keep_protection(int status, const struct error *error);
/* The same, for a `status` that can only be -ENOMEM. */
bool keep_protection_if_stored(int status);

/* `who` has done `what`, which a replay cannot bring back. */
void lose_to_unrestorable(const char *who, const char *what);

#endif
