/* Who may write a member. The owner has an empty file, its token, and is fenced once that is gone.
 * This needs no lock, so it holds between hosts that share none. */
#ifndef PKFT_LOGGER_OWNER_H
#define PKFT_LOGGER_OWNER_H

#include <limits.h>

#include "logger/storage.h"

struct token {
    const char *member_folder;
    char path[PATH_MAX]; /* "" while there is none */
};

int token_create(struct token *token, struct storage *storage, const char *member_folder,
                 uint64_t generation, struct error *error);
/* -ESTALE if the owner has been fenced. */
int token_check(const struct token *token, struct error *error);

/* The -ESTALE of an owner that finds this out. */
int owner_was_fenced(const char *member_folder, struct error *error);

/* A new name for a file that an owner has yet to publish, and cannot once it is fenced. */
int owner_name_draft(char path[PATH_MAX], const char *member_folder, uint64_t generation,
                     struct error *error);

/* On return, no owner up to this generation can report a commit as durable or publish a base. */
int owner_fence(struct storage *storage, const char *member_folder, uint64_t generation,
                struct error *error);

/* Fences the owner of this generation though its daemon lives, perhaps stopped, and frees the
 * member's lock. Refresh the log after it: what the owner reported as durable is then all there. */
int owner_evict(const char *member_folder, uint64_t generation, struct error *error);

#endif
