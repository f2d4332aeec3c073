/* Gives a new member its folder, in the run that its leader already has or else in a new one. */
#ifndef PKFT_LOGGER_ENROL_H
#define PKFT_LOGGER_ENROL_H

#include <limits.h>
#include <stdbool.h>

#include "logger/run_record.h"

struct enrolment {
    const char *dir; /* absolute; created if need be */
    const char *run_name;
    const struct run_record *run;
    const char *member_name;
    bool ranked; /* the name alone will do if it is free; otherwise it always gets an ordinal */
};

/* Any number of processes may do this at once. The folder is durable on return. */
int enrol_member(struct storage *storage, const struct enrolment *enrolment,
                 char member_folder[PATH_MAX], struct error *error);

#endif
