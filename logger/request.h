/* Requests from a tool to a member's daemon. Each is an empty file in the member's folder, so it
 * reaches other pid namespaces and hosts. The daemon removes the file as its answer. */
#ifndef PKFT_LOGGER_REQUEST_H
#define PKFT_LOGGER_REQUEST_H

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

enum request {
    REQUEST_CUT,   /* answered once the program has been asked for an epoch */
    REQUEST_PRUNE, /* answered once the log has been compacted */
};

/* Waits for the answer. -ESRCH if the member is not running or ends first, or -ETIMEDOUT. */
int request_send(const char *member_folder, enum request request, uint64_t timeout_ns,
                 struct error *error);

bool request_is_pending(const char *member_folder, enum request request);
void request_answer(const char *member_folder, enum request request);

#endif
