/* What a restoring tool and the shim in the restarted program tell each other. The request travels
 * in the environment, so it passes through wrapper scripts; progress comes back through a file. */
#ifndef PKFT_COMMON_RESUME_H
#define PKFT_COMMON_RESUME_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

#define RESUME_VARIABLE "PKFT_RESUME"

struct resume_request {
    char member[PATH_MAX];   /* the member's folder, absolute */
    char progress[PATH_MAX]; /* an empty file of the tool's, outside the log */
    uint64_t epoch;
};

enum resume_stage {
    RESUME_NOT_STARTED, /* no process has reached the CUDA driver */
    RESUME_REPLAYING,
    RESUME_LIVE,   /* the pages are applied and verified */
    RESUME_FAILED, /* the shim has printed why, and ended its process with `exit_code` */
};

struct resume_progress {
    uint32_t stage; /* enum resume_stage */
    uint32_t exit_code;
};

/* Puts the request into this process's environment. */
int resume_export(const struct resume_request *request);
/* 0, -ENOENT if there is no request, or -EINVAL. */
int resume_import(struct resume_request *request, struct error *error);

void resume_report(const struct resume_request *request, struct resume_progress progress);
struct resume_progress resume_read_progress(const struct resume_request *request);

#endif
