/* Makes, finds and removes the files that stand for requests. */
#include "logger/request.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/clock.h"
#include "logger/catalog.h"
#include "logger/folder.h"
#include "logger/storage.h"

#define POLL_NS (2 * MILLISECOND)

static const char *const names[] = {
    [REQUEST_CUT] = "cut.request", [REQUEST_PRUNE] = "prune.request"};

/* Opening the folder makes NFS forget that the name was absent. */
bool request_is_pending(const char *member_folder, enum request request)
{
    int folder = open(member_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    bool is_pending = faccessat(folder, names[request], F_OK, 0) == 0;
    close(folder);
    return is_pending;
}

void request_answer(const char *member_folder, enum request request)
{
    char path[PATH_MAX];
    if (path_format(path, NULL, "%s/%s", member_folder, names[request]) == 0)
        storage_remove(storage_pwrite(), path, NULL);
}

static int check_running(const char *member_folder, struct error *error)
{
    struct member_status member;
    int status = catalog_member_status(member_folder, &member, error);
    if (status == 0 && member.state != MEMBER_RUNNING)
        return error_set(error, -ESRCH, "%s is not running", member_folder);
    return status;
}

static int await_answer(const char *member_folder, enum request request, uint64_t timeout_ns,
                        struct error *error)
{
    for (uint64_t start = clock_now_ns();; clock_sleep_ns(POLL_NS)) {
        int status = check_running(member_folder, error);
        if (!request_is_pending(member_folder, request))
            return 0;
        if (status == 0 && clock_now_ns() - start >= timeout_ns)
            status = error_set(error, -ETIMEDOUT, "the pkft-logd of %s has not answered in time",
                               member_folder);
        if (status < 0)
            return status;
    }
}

int request_send(const char *member_folder, enum request request, uint64_t timeout_ns,
                 struct error *error)
{
    char path[PATH_MAX];
    int status = check_running(member_folder, error)
                     ?: path_format(path, error, "%s/%s", member_folder, names[request]);
    if (status < 0)
        return status;
    struct storage *storage = storage_pwrite();
    int fd = storage->create(storage, path);
    if (fd < 0 && fd != -EEXIST)
        return path_error(error, fd, "create", path);
    if (fd >= 0)
        close(fd);
    status = await_answer(member_folder, request, timeout_ns, error);
    if (status == -ESRCH)
        request_answer(member_folder, request);
    return status;
}
