/* What `pkft-ptx report` says: each module's kernels on each GPU, then totals by GPU and reason.
 * docs/rewriting.md describes the JSON, from which the text is also made. */
#ifndef PKFT_PTXREWRITE_REPORT_H
#define PKFT_PTXREWRITE_REPORT_H

#include <jansson.h>

#include "ptxrewrite/host_file.h"
#include "ptxrewrite/survey.h"

/* A zeroed report is empty. Running out of memory is remembered until it is written. */
struct report {
    json_t *modules;
    ARRAY(struct report_total) totals; /* by GPU, in order */
    size_t without_code;               /* fatbins that have nothing for the GPU */
    bool failed;
};

/* `place` is NULL unless the module lies in a host file. */
void report_add(struct report *report, const struct host_fatbin *place,
                const struct survey *survey);
void report_add_failure(struct report *report, const struct host_fatbin *place,
                        uint32_t architecture, const char *reason);

/* Appends it as JSON or as text. 0 or -ENOMEM. */
int report_write(const struct report *report, bool as_json, struct buffer *out);
void report_release(struct report *report);

/* report_text.c */
void report_write_text(const json_t *document, struct buffer *out);

#endif
