/* Tokens and drafts are named GENERATION-ID, with a random id. Fencing removes the tokens and then
 * the drafts. An owner makes a draft before it checks its token, so it either fails that check or
 * loses the draft; and it checks its token after each commit, so its heir sees all that it
 * reported.
 */
#include "logger/owner.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "logger/folder.h"

#define TOKEN_SUFFIX ".owner"
#define DRAFT_SUFFIX ".draft"

static int name_file(char path[PATH_MAX], const char *member_folder, uint64_t generation,
                     const char *suffix, struct error *error)
{
    uint64_t id;
    return draw_random_id(&id, error)
               ?: path_format(path, error, "%s/%06" PRIu64 "-%016" PRIx64 "%s", member_folder,
                              generation, id, suffix);
}

int owner_name_draft(char path[PATH_MAX], const char *member_folder, uint64_t generation,
                     struct error *error)
{
    return name_file(path, member_folder, generation, DRAFT_SUFFIX, error);
}

int token_create(struct token *token, struct storage *storage, const char *member_folder,
                 uint64_t generation, struct error *error)
{
    token->member_folder = member_folder;
    int status = name_file(token->path, member_folder, generation, TOKEN_SUFFIX, error);
    if (status < 0)
        return status;
    int fd = storage->create(storage, token->path);
    if (fd < 0)
        return path_error(error, fd, "create", token->path);
    close(fd);
    return 0;
}

int owner_was_fenced(const char *member_folder, struct error *error)
{
    return error_set(error, -ESTALE, "another process has taken over %s, or removed it",
                     member_folder);
}

/* NFS asks its server when a file is opened, and answers access() from a cache. */
int token_check(const struct token *token, struct error *error)
{
    int fd = open(token->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0)
        close(fd);
    else if (errno == ENOENT || errno == ESTALE)
        return owner_was_fenced(token->member_folder, error);
    return fd < 0 ? path_error(error, -errno, "open", token->path) : 0;
}

struct removal {
    struct storage *storage;
    const char *folder, *suffix;
    uint64_t generation;
    unsigned count;
};

static int remove_if_fenced(void *context, const char *name, struct error *error)
{
    struct removal *removal = context;
    const char *suffix = strrchr(name, '.');
    if (!suffix || strcmp(suffix, removal->suffix) != 0 ||
        strtoull(name, NULL, 10) > removal->generation)
        return 0;
    char path[PATH_MAX];
    removal->count++;
    return path_format(path, error, "%s/%s", removal->folder, name)
               ?: storage_remove(removal->storage, path, error);
}

/* Returns how many owners there were. */
static int fence(struct storage *storage, const char *member_folder, uint64_t generation,
                 struct error *error)
{
    struct removal tokens = {storage, member_folder, TOKEN_SUFFIX, generation, 0};
    struct removal drafts = {storage, member_folder, DRAFT_SUFFIX, generation, 0};
    return folder_visit(member_folder, remove_if_fenced, &tokens, error)
               ?: folder_visit(member_folder, remove_if_fenced, &drafts, error)
                  ?: (int)tokens.count;
}

int owner_fence(struct storage *storage, const char *member_folder, uint64_t generation,
                struct error *error)
{
    int status = fence(storage, member_folder, generation, error);
    return status < 0 ? status : 0;
}

/* The daemon is left with a lock on a file that has no name. */
int owner_evict(const char *member_folder, uint64_t generation, struct error *error)
{
    char path[PATH_MAX];
    int owners = fence(storage_pwrite(), member_folder, generation, error);
    if (owners <= 0)
        return owners;
    return path_format(path, error, "%s/" LOCK_FILE, member_folder)
               ?: storage_remove(storage_pwrite(), path, error);
}
