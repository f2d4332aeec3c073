/* Gives a new member its folder, in the run that its leader already has or else in a new one. */
#ifndef PKFT_LOGGER_ENROL_H
#define PKFT_LOGGER_ENROL_H

#include <limits.h>
#include <stdbool.h>

#include "logger/identity.h"
#include "logger/run_record.h"

struct enrolment {
    const char *dir; /* absolute; created if need be */
    const char *run_name;
    const struct run_record *run;
    const char *member_name;
    bool ranked; /* the name alone will do if it is free; otherwise it always gets an ordinal */
    bool name_is_derived;   /* the leader's run is then joined under any name: an exec changes it */
    bool is_new_run;        /* even if the leader has one */
    const char *run_folder; /* NULL, or the run to join; the first three fields are then unused */
};

/* Makes a directory and its parents, durably. */
int enrol_make_folders(struct storage *storage, const char *dir, struct error *error);

/* Any number of processes may do this at once. The folder is durable on return. */
int enrol_member(struct storage *storage, const struct enrolment *enrolment,
                 char member_folder[PATH_MAX], struct error *error);

/* Tells the family of the members beside this one. For the first start of a command only. */
int enrol_count_members(const char *member_folder, struct family *family, struct error *error);

#endif
