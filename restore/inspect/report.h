/* pkft-inspect's output on stdout: each of its commands, for people and for programs. */
#ifndef PKFT_RESTORE_INSPECT_REPORT_H
#define PKFT_RESTORE_INSPECT_REPORT_H

#include "restore/inspect/view.h"

/* Each returns 0 or -ENOMEM. */
struct report_format {
    int (*list)(const struct view *view);
    int (*show)(const struct run_view *run);
    int (*verify)(const struct view *view);
};

extern const struct report_format report_text, report_json;

#endif
