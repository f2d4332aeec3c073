/* A job owns a copy of the steps that involve the host, and their answer. It runs on the driver's
 * callback thread, where CUDA must not be called and the runtime's lock must not be taken. */
#include "shim/tape/late.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "shim/tape/transfers.h"

struct late_job {
    struct steps steps;
    char *answer;
    struct tape_entry entry;

    /* When recording. */
    const struct recorder *recorder;
    struct relays *relays;
    struct late_job *next;
    size_t callbacks_left;
    uint64_t gathered; /* a bit for each download that a relay has taken */

    /* When replaying. */
    char *description;
    void (*on_difference)(const char *description);
};

struct relay {
    struct relays *owner;
    size_t nth;
    CUDA_HOST_NODE_PARAMS callback;
    struct relay *next;
};

struct relays {
    unsigned references;
    struct relay *all;
    struct late_job *jobs; /* of the launches that have not ended, oldest first */
};

static pthread_mutex_t relays_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned undelivered, unchecked_uploads;

struct relays *relays_create(void)
{
    struct relays *relays = calloc(1, sizeof *relays);
    if (relays)
        relays->references = 1;
    return relays;
}

void relays_release(struct relays *relays)
{
    if (!relays || __atomic_sub_fetch(&relays->references, 1, __ATOMIC_SEQ_CST))
        return;
    for (struct relay *next; relays->all; relays->all = next) {
        next = relays->all->next;
        free(relays->all);
    }
    free(relays);
}

/* Takes those of the `wanted` downloads that have not been taken; any beyond the mask's width go
 * only with all. */
static void gather(struct late_job *job, uint64_t wanted)
{
    char *part = job->answer;
    for (size_t i = 0, nth = 0; i < job->steps.count; i++) {
        const struct step *step = &job->steps.items[i];
        if (!step_is_download(step))
            continue;
        if (nth < MAX_DOWNLOADS_BEFORE_CALLBACKS ? (wanted & ~job->gathered) >> nth & 1
                                                 : wanted == UINT64_MAX)
            transfer_gather(step, part);
        part += transfer_answer_bytes(step);
        nth++;
    }
    job->gathered |= wanted;
}

static uint64_t downloads_before(const struct late_job *job, size_t nth_callback)
{
    for (size_t i = 0; i < job->steps.count; i++)
        if (job->steps.items[i].kind == STEP_CALLBACK && nth_callback-- == 0)
            return job->steps.items[i].callback.after_downloads;
    return 0;
}

/* Launches of one graph never overlap, so this belongs to the oldest that has callbacks left. */
static void CUDA_CB run_relay(void *argument)
{
    const struct relay *relay = argument;
    pthread_mutex_lock(&relays_lock);
    struct late_job *job = relay->owner->jobs;
    while (job && !job->callbacks_left)
        job = job->next;
    if (job) {
        job->callbacks_left--;
        gather(job, downloads_before(job, relay->nth));
    }
    pthread_mutex_unlock(&relays_lock);
    relay->callback.fn(relay->callback.userData);
}

int relays_wrap(struct relays *relays, size_t nth, CUDA_HOST_NODE_PARAMS *callback)
{
    struct relay *relay = relays->all;
    while (relay && (relay->nth != nth || relay->callback.fn != callback->fn ||
                     relay->callback.userData != callback->userData))
        relay = relay->next;
    if (!relay) {
        relay = malloc(sizeof *relay);
        if (!relay)
            return -ENOMEM;
        *relay = (struct relay){relays, nth, *callback, relays->all};
        relays->all = relay;
    }
    *callback = (CUDA_HOST_NODE_PARAMS){run_relay, relay};
    return 0;
}

static struct late_job **link_to(struct relays *relays, const struct late_job *job)
{
    struct late_job **link = &relays->jobs;
    while (*link != job)
        link = &(*link)->next;
    return link;
}

void late_cancel(struct late_job *job)
{
    if (!job)
        return;
    if (job->relays) {
        pthread_mutex_lock(&relays_lock);
        *link_to(job->relays, job) = job->next;
        pthread_mutex_unlock(&relays_lock);
        relays_release(job->relays);
    }
    free(job->steps.items);
    free(job->answer);
    free(job->description);
    free(job);
}

struct late_job *late_prepare(const struct steps *steps, struct relays *relays)
{
    struct late_job *job = calloc(1, sizeof *job);
    if (!job)
        return NULL;
    job->entry =
        (struct tape_entry){.type = TAPE_LATE, .payload_bytes = transfers_answer_bytes(steps)};
    job->answer = malloc(job->entry.payload_bytes + 1);
    int status = job->answer ? 0 : -ENOMEM;
    for (size_t i = 0; i < steps->count && status == 0; i++) {
        job->callbacks_left += steps->items[i].kind == STEP_CALLBACK;
        if (step_involves_host(&steps->items[i]))
            status = ARRAY_PUSH(&job->steps, steps->items[i]);
    }
    if (status < 0) {
        late_cancel(job);
        return NULL;
    }

    if (relays) {
        __atomic_add_fetch(&relays->references, 1, __ATOMIC_SEQ_CST);
        job->relays = relays;
        pthread_mutex_lock(&relays_lock);
        *link_to(relays, NULL) = job;
        pthread_mutex_unlock(&relays_lock);
    }
    return job;
}

static void CUDA_CB run_recording(void *argument)
{
    struct late_job *job = argument;
    gather(job, UINT64_MAX);
    job->entry.data = transfers_digest_uploads(&job->steps);
    recorder_write(job->recorder, &job->entry, job->answer);
    late_cancel(job);
}

int late_record(struct late_job *job, const struct recorder *recorder, uint64_t thread,
                uint64_t ordinal, CUstream stream, struct error *error)
{
    job->recorder = recorder;
    job->entry.thread = thread;
    job->entry.address = ordinal;
    int status = DRIVER(error, cuLaunchHostFunc, stream, run_recording, job);
    if (status < 0)
        late_cancel(job);
    return status;
}

static void CUDA_CB run_replay(void *argument)
{
    struct late_job *job = argument;
    transfers_deliver(&job->steps, job->answer);
    if (transfers_digest_uploads(&job->steps) != job->entry.data)
        job->on_difference(job->description);
    if (job->entry.data)
        __atomic_sub_fetch(&unchecked_uploads, 1, __ATOMIC_SEQ_CST);
    __atomic_sub_fetch(&undelivered, 1, __ATOMIC_SEQ_CST);
    late_cancel(job);
}

int late_replay(const struct steps *steps, const struct taped *late, CUstream stream,
                const char *description, void (*on_difference)(const char *description),
                struct error *error)
{
    if (late->entry.payload_bytes != transfers_answer_bytes(steps))
        return error_set(error, -EBADMSG, "the tape's answer to %s has the wrong size",
                         description);

    struct late_job *job = late_prepare(steps, NULL);
    if (!job || !(job->description = strdup(description))) {
        late_cancel(job);
        return error_no_memory(error);
    }
    memcpy(job->answer, late->payload, late->entry.payload_bytes);
    job->entry.data = late->entry.data;
    job->on_difference = on_difference;
    __atomic_add_fetch(&undelivered, 1, __ATOMIC_SEQ_CST);
    if (job->entry.data)
        __atomic_add_fetch(&unchecked_uploads, 1, __ATOMIC_SEQ_CST);

    int status = DRIVER(error, cuLaunchHostFunc, stream, run_replay, job);
    if (status < 0)
        late_cancel(job);
    return status;
}

bool late_has_undelivered(void)
{
    return __atomic_load_n(&undelivered, __ATOMIC_SEQ_CST) != 0;
}

bool late_has_unchecked_uploads(void)
{
    return __atomic_load_n(&unchecked_uploads, __ATOMIC_SEQ_CST) != 0;
}
