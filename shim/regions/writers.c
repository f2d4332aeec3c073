/* A short list, by stream. Threads' default streams share a handle, and so an entry. */
#include "shim/regions/writers.h"

#include <errno.h>

struct writer_stream *writers_get(struct writers *writers, unsigned context, CUstream stream)
{
    for (size_t i = 0; i < writers->list.count; i++)
        if (writers->list.items[i].stream == stream && writers->list.items[i].context == context)
            return &writers->list.items[i];
    if (ARRAY_PUSH(&writers->list, (struct writer_stream){.context = context, .stream = stream}) <
        0)
        return NULL;
    return &writers->list.items[writers->list.count - 1];
}

int writers_add_ranges(struct ranges *to, const struct ranges *from)
{
    int status = 0;
    for (size_t i = 0; i < from->list.count && status == 0; i++)
        status = ranges_add(to, from->list.items[i]);
    return status;
}

/* A stream that has been destroyed has lost its name, and could be any. */
static bool is_busy(const struct streams *streams, CUstream stream)
{
    for (size_t i = 0; streams && i < streams->busy.count; i++) {
        const struct busy_stream *busy = &streams->busy.items[i];
        if (busy->stream && busy->stream != stream)
            continue;
        if ((busy->event ? driver.cuEventQuery(busy->event) : driver.cuStreamQuery(stream)) !=
            CUDA_SUCCESS)
            return true;
    }
    return false;
}

int writers_collect(struct writers *writers, unsigned context, const struct streams *streams,
                    struct write_set *all)
{
    bool is_writing = false;
    for (size_t i = writers->list.count; i-- > 0;) {
        struct writer_stream *writer = &writers->list.items[i];
        if (writer->context != context)
            continue;
        all->cards |= writer->writes.cards;
        all->everything |= writer->writes.everything;
        all->declared_too |= writer->writes.declared_too;
        if (writers_add_ranges(&all->ranges, &writer->writes.ranges) < 0)
            return -ENOMEM;
        if (writer->submissions || is_busy(streams, writer->stream)) {
            is_writing = true;
            continue;
        }
        ranges_release(&writer->writes.ranges);
        *writer = writers->list.items[--writers->list.count];
    }
    return is_writing;
}
