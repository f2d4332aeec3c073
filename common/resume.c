/* The file is the request, its offers, and then events. Each event is appended by one write, so the
 * file's order settles who was first, and nobody holds a lock. */
#include "common/resume.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"

#define RESUME_MAGIC UINT64_C(0x3273657274666b70) /* "pkftres2" */
#define REHEARSAL_WAIT_NS (60 * SECOND)

struct head {
    uint64_t magic;
    struct resume_request request;
};

static int append(const char *path, const void *bytes, size_t length)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int status = write_all(fd, bytes, length);
    close(fd);
    return status;
}

int resume_export(const char *path, const struct resume_request *request,
                  const struct resume_offer *offers)
{
    struct head head = {RESUME_MAGIC, *request};
    int status = append(path, &head, sizeof head);
    if (status == 0)
        status = append(path, offers, request->offer_count * sizeof *offers);
    return status == 0 && setenv(RESUME_VARIABLE, path, 1) < 0 ? -errno : status;
}

static bool is_request(const struct buffer *content)
{
    const struct head *head = (const struct head *)content->bytes;
    return content->length >= sizeof *head && head->magic == RESUME_MAGIC &&
           head->request.offer_count <=
               (content->length - sizeof *head) / sizeof(struct resume_offer);
}

/* Once the tool has ended, its pid, and so the path, may be another process's pipe or terminal. */
static int read_request(const char *path, struct buffer *content)
{
    struct stat file;
    if (stat(path, &file) < 0 || !S_ISREG(file.st_mode))
        return -EINVAL;
    return buffer_read_file(content, path) == 0 && is_request(content) ? 0 : -EINVAL;
}

int resume_read(struct resume *resume, struct error *error)
{
    const char *named = getenv(RESUME_VARIABLE);
    if (!*resume->path && !named)
        return -ENOENT;
    if (!*resume->path)
        snprintf(resume->path, sizeof resume->path, "%s", named);

    struct buffer content = {0};
    if (read_request(resume->path, &content) < 0) {
        buffer_release(&content);
        return error_set(error, -EINVAL,
                         "the tool that set " RESUME_VARIABLE " has ended or cannot be reached; "
                         "unset it to start a new run");
    }
    buffer_release(&resume->content);
    resume->content = content;
    const struct head *head = (const struct head *)content.bytes;
    resume->request = &head->request;
    resume->offers = (const struct resume_offer *)(head + 1);
    resume->events = (const struct resume_event *)(resume->offers + head->request.offer_count);
    resume->event_count = (size_t)(content.bytes + content.length - (const char *)resume->events) /
                          sizeof *resume->events;
    return 0;
}

void resume_release(struct resume *resume)
{
    buffer_release(&resume->content);
    *resume = (struct resume){0};
}

void resume_report(const struct resume *resume, const struct resume_event *event)
{
    struct buffer content = {0};
    if (read_request(resume->path, &content) == 0)
        append(resume->path, event, sizeof *event);
    buffer_release(&content);
}

int resume_take(struct resume *resume, uint64_t offer, const struct identity *process,
                struct error *error)
{
    resume_report(resume, &(struct resume_event){offer, RESUME_TAKEN, 0, *process});
    int status = resume_read(resume, error);
    if (status < 0 || offer == RESUME_NEW_MEMBER)
        return status;

    for (size_t i = 0; i < resume->event_count; i++) {
        const struct resume_event *event = &resume->events[i];
        if (event->offer != offer || event->stage != RESUME_TAKEN)
            continue;
        if (memcmp(&event->process, process, sizeof *process) == 0)
            return 0;
        return error_set(error, -EBUSY, "process %d has taken member %s, which could be either's",
                         (int)event->process.pid, resume->offers[offer].member);
    }
    return error_set(error, -EIO, "cannot write to %s", resume->path);
}

void resume_end_rehearsal(const struct resume *resume, uint64_t offer,
                          const struct identity *process)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    resume_report(resume, &(struct resume_event){offer, RESUME_LIVE, 0, *process});
    /* Another member may be one that starts only after this one has ended. */
    for (uint64_t start = clock_now_ns(); clock_now_ns() - start < REHEARSAL_WAIT_NS;)
        clock_sleep_ns(SECOND);
    raise(SIGKILL);
    abort();
}

enum resume_stage resume_stage_of(const struct resume *resume, uint64_t offer)
{
    uint32_t stage = RESUME_NOT_STARTED;
    for (size_t i = 0; i < resume->event_count; i++)
        if (resume->events[i].offer == offer && resume->events[i].stage > stage)
            stage = resume->events[i].stage;
    return (enum resume_stage)stage;
}
