/* Turns stream order into predecessors and hardware queues. */
#include "tests/simgpu/streams/stream.h"

#include <stdlib.h>

#include "tests/simgpu/base/report.h"

enum {
    MAX_PENDING_WORK = 4096
};

static void free_stream(struct stream *stream)
{
    work_hold(&stream->last, NULL);
    free(stream->attributes.items);
    free(stream);
}

/* The legacy stream still waits for a destroyed stream's work, so that stays until it is done. */
static void free_destroyed_streams(struct stream_set *set)
{
    for (size_t i = set->streams.count; i-- > 0;) {
        struct stream *stream = set->streams.items[i];
        if (stream->is_destroyed && !work_is_pending(stream->last)) {
            free_stream(stream);
            set->streams.items[i] = set->streams.items[--set->streams.count];
        }
    }
}

struct stream *stream_new(struct stream_set *set, bool is_blocking, int priority)
{
    static uint64_t last_id;
    struct stream model = {.set = set,
                           .id = ++last_id,
                           .queue = (unsigned)(set->next_queue++ % settings.queues),
                           .priority = priority,
                           .is_blocking = is_blocking};
    struct stream *stream = must_copy(&model, sizeof model);
    must(ARRAY_PUSH(&set->streams, stream));
    return stream;
}

void stream_destroy(struct stream *stream)
{
    stream->is_destroyed = true;
    free_destroyed_streams(stream->set);
}

void stream_set_open(struct stream_set *set)
{
    engine_open(&set->channel);
    set->next_queue = 0;
    set->legacy = stream_new(set, true, 0);
}

void stream_set_close(struct stream_set *set)
{
    engine_close(&set->channel);
    while (set->streams.count > 0)
        free_stream(set->streams.items[--set->streams.count]);
}

void stream_submit_unordered(struct stream *stream, struct work *work)
{
    engine_submit(&stream->set->channel, stream->queue, work);
}

void stream_submit(struct stream *stream, struct work *work)
{
    struct stream_set *set = stream->set;
    if (stream == set->legacy) {
        for (size_t i = 0; i < set->streams.count; i++)
            if (set->streams.items[i]->is_blocking)
                work_follow(work, set->streams.items[i]->last);
    } else {
        work_follow(work, stream->last);
        if (stream->is_blocking)
            work_follow(work, set->legacy->last);
    }
    work_hold(&stream->last, work);
    stream_submit_unordered(stream, work);
}

static bool is_done(const void *work)
{
    return !work_is_pending(work);
}

CUresult wait_for_work(struct work *work)
{
    struct work *held = NULL;
    work_hold(&held, work);
    CUresult result = engine_wait(is_done, held);
    work_hold(&held, NULL);
    return result;
}

CUresult stream_submit_and_wait(struct stream *stream, struct work *work)
{
    stream_submit(stream, work);
    return wait_for_work(work);
}

bool stream_is_idle(const struct stream *stream)
{
    const struct stream_set *set = stream->set;
    for (size_t i = 0; stream == set->legacy && i < set->streams.count; i++)
        if (set->streams.items[i]->is_blocking && work_is_pending(set->streams.items[i]->last))
            return false;
    return !work_is_pending(stream->last);
}

CUresult stream_synchronize(struct stream *stream)
{
    if (stream == stream->set->legacy && !stream_is_idle(stream))
        stream_submit(stream, work_new(WORK_MARK));
    return wait_for_work(stream->last);
}

struct horizon {
    const struct channel *channel;
    uint64_t serial;
};

static bool has_passed(const void *subject)
{
    const struct horizon *horizon = subject;
    const struct work *oldest = TAILQ_FIRST(&horizon->channel->pending);
    return !oldest || oldest->serial > horizon->serial;
}

CUresult stream_set_synchronize(struct stream_set *set)
{
    return engine_wait(has_passed, &(struct horizon){&set->channel, set->channel.last_serial});
}

CUresult stream_set_drain(struct stream_set *set)
{
    set->lock_holders++;
    CUresult result = engine_wait(has_passed, &(struct horizon){&set->channel, UINT64_MAX});
    set->lock_holders--;
    engine_announce();
    return result;
}

static bool is_unlocked(const void *set)
{
    return ((const struct stream_set *)set)->lock_holders == 0;
}

CUresult stream_set_wait_for_lock(struct stream_set *set)
{
    return engine_wait(is_unlocked, set);
}

static bool has_room(const void *channel)
{
    return ((const struct channel *)channel)->pending_count < MAX_PENDING_WORK;
}

CUresult stream_set_wait_for_room(struct stream_set *set)
{
    return engine_wait(has_room, &set->channel);
}
