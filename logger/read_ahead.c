/* Uses Linux's older asynchronous I/O, since this runs inside the program: it needs no library and
 * no thread, containers allow it, and closing an io_uring can interrupt a later system call. */
#include "logger/read_ahead.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "logger/storage.h"

#define SLOT_BYTES ((size_t)MAX_PAGE_ENTRIES * PAGE_BYTES)

void read_ahead_start(struct read_ahead *ahead)
{
    *ahead = (struct read_ahead){.buffers = storage_allocate_bulk(READ_AHEAD_SLOTS * SLOT_BYTES)};
    if (ahead->buffers)
        syscall(SYS_io_setup, READ_AHEAD_SLOTS, &ahead->context);
}

/* The kernel waits for what is in flight. */
void read_ahead_release(struct read_ahead *ahead)
{
    if (ahead->context)
        syscall(SYS_io_destroy, ahead->context);
    free(ahead->buffers);
}

bool read_ahead_is_full(const struct read_ahead *ahead)
{
    return ahead->added - ahead->taken == READ_AHEAD_SLOTS;
}

/* Other threads may be reading through the segment's own descriptor, so its flags stay. */
static int reopen_direct(const struct segment *segment)
{
    char held[32];
    snprintf(held, sizeof held, "/proc/self/fd/%d", segment->fd);
    return open(segment->fd < 0 ? segment->path : held,
                O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_DIRECT);
}

bool read_ahead_add(struct read_ahead *ahead, const struct record *record)
{
    uint32_t bytes = record->header.payload_bytes;
    bool suits = ahead->context && bytes >= SLOT_BYTES / 4 && bytes <= SLOT_BYTES;
    int fd = suits ? reopen_direct(record->segment) : -1;
    if (fd < 0)
        return false;
    uint64_t slot = ahead->added % READ_AHEAD_SLOTS;
    struct iocb read = {.aio_data = slot,
                        .aio_lio_opcode = IOCB_CMD_PREAD,
                        .aio_fildes = (uint32_t)fd,
                        .aio_buf = (uintptr_t)(ahead->buffers + slot * SLOT_BYTES),
                        .aio_nbytes = bytes,
                        .aio_offset =
                            (int64_t)record_payload_offset(&record->header, record->offset)};
    bool is_started = syscall(SYS_io_submit, ahead->context, 1, (struct iocb *[]){&read}) == 1;
    close(fd);
    ahead->slots[slot] = (struct read_slot){.record = record};
    ahead->added += is_started;
    return is_started;
}

const char *read_ahead_take(struct read_ahead *ahead, const struct record *record)
{
    uint64_t slot = ahead->taken % READ_AHEAD_SLOTS;
    if (ahead->taken == ahead->added || ahead->slots[slot].record != record)
        return NULL;
    while (!ahead->slots[slot].is_done) {
        struct io_event event = {0};
        if (syscall(SYS_io_getevents, ahead->context, 1, 1, &event, NULL) != 1) {
            if (errno != EINTR)
                return NULL; /* the slot stays in use, and so all later records miss */
            continue;
        }
        struct read_slot *done = &ahead->slots[event.data];
        done->is_done = true;
        done->is_whole = event.res == done->record->header.payload_bytes;
    }
    ahead->taken++;
    return ahead->slots[slot].is_whole ? ahead->buffers + slot * SLOT_BYTES : NULL;
}
