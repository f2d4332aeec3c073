/* Tells the processes of one command apart by what stays the same each time that it is started:
 * their ranks, their arguments, and the order in which like ones are started. Which of them reaches
 * the GPU first does not count. */
#ifndef PKFT_LOGGER_IDENTITY_H
#define PKFT_LOGGER_IDENTITY_H

#include <sys/types.h>

#include "common/array.h"
#include "common/resume.h"

typedef ARRAY(struct identity) identities;

/* A process among its relatives. Zeroed before use. */
struct family {
    struct identity self;
    identities others; /* alive, and not known to be members */
};

/* From a list of "NAME=value"; as struct identity has it. */
uint64_t identity_rank(char *const *environment);

/* Reads `program`, and `root` with all of its descendants. */
int family_read(struct family *family, pid_t program, pid_t root, struct error *error);
void family_release(struct family *family);

/* Tells of a process that has become a member in this start of the command. Members are read after
 * the family, so that one which ends meanwhile is still counted. */
void family_count_member(struct family *family, const struct identity *member);

/* The offer that is meant for the process, or RESUME_NEW_MEMBER. Fills in `self`, and
 * reads `resume` again. */
int identity_find_offer(struct resume *resume, pid_t program, struct identity *self,
                        uint64_t *offer, struct error *error);

/* The rule by which that is chosen. */
uint64_t family_choose_offer(const struct family *family, const struct resume *resume);

#endif
