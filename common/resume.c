/* Encodes a request as "EPOCH:LENGTH:" followed by the member's path, of that length, and the
 * progress file's. No character is special, so any path works. */
#include "common/resume.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/buffer.h"

int resume_export(const struct resume_request *request)
{
    struct buffer text = {0};
    int status = buffer_printf(&text, "%" PRIu64 ":%zu:%s%s", request->epoch,
                               strlen(request->member), request->member, request->progress);
    if (status == 0 && setenv(RESUME_VARIABLE, text.bytes, 1) < 0)
        status = -errno;
    buffer_release(&text);
    return status;
}

int resume_import(struct resume_request *request, struct error *error)
{
    const char *text = getenv(RESUME_VARIABLE);
    if (!text)
        return -ENOENT;

    char *rest;
    request->epoch = strtoull(text, &rest, 10);
    size_t length = *rest == ':' ? strtoull(rest + 1, &rest, 10) : 0;
    if (length == 0 || length >= PATH_MAX || *rest != ':' || strlen(rest + 1) <= length)
        return error_set(error, -EINVAL, RESUME_VARIABLE " is for pkft-restore to set; unset it");
    snprintf(request->member, sizeof request->member, "%.*s", (int)length, rest + 1);
    snprintf(request->progress, sizeof request->progress, "%s", rest + 1 + length);
    return 0;
}

void resume_report(const struct resume_request *request, struct resume_progress progress)
{
    /* If the tool has gone, there is nobody to tell. */
    int fd = open(request->progress, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    write_all(fd, &progress, sizeof progress);
    close(fd);
}

struct resume_progress resume_read_progress(const struct resume_request *request)
{
    struct resume_progress progress = {.stage = RESUME_NOT_STARTED};
    struct buffer file = {0};
    if (buffer_read_file(&file, request->progress) == 0 && file.length == sizeof progress)
        memcpy(&progress, file.bytes, sizeof progress);
    buffer_release(&file);
    return progress;
}
