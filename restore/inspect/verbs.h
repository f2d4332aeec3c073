/* The verbs that have a file of their own. Each prints its result on stdout. */
#ifndef PKFT_RESTORE_INSPECT_VERBS_H
#define PKFT_RESTORE_INSPECT_VERBS_H

#include "restore/inspect/request.h"
#include "restore/inspect/view.h"

int status_print(const struct view *view, const struct request *request, bool *is_good);

/* The member's log is open, and has an epoch. */
typedef int member_verb(const struct member_view *member, const struct request *request,
                        struct error *error);
member_verb diff_member, dump_member, map_member;

#endif
