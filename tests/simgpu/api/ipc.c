/* Shares allocations and events between processes. A handle names a file in memory that its
 * exporter holds open, and that the importer opens again through /proc. */
#include "tests/simgpu/api/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util.h"
#include "tests/simgpu/api/driver.h"
#include "tests/simgpu/api/event.h"
#include "tests/simgpu/api/handles.h"

/* What a handle holds. */
struct ticket {
    uint64_t inode;    /* shows whether the descriptor is still that file */
    struct range part; /* empty for an event */
    int process, fd, physical_device;
};

static CUresult issue_ticket(struct ticket ticket, char handle[CU_IPC_HANDLE_SIZE])
{
    struct stat file;
    if (fstat(ticket.fd, &file) < 0)
        return CUDA_ERROR_MAP_FAILED;
    memset(handle, 0, CU_IPC_HANDLE_SIZE);
    ticket.inode = file.st_ino;
    ticket.process = getpid();
    memcpy(handle, &ticket, offsetof(struct ticket, physical_device) + sizeof(int));
    return CUDA_SUCCESS;
}

/* The caller closes *fd. A process cannot open its own handles. */
static CUresult redeem(const struct ticket *ticket, int *fd, uint64_t *file_bytes)
{
    if (ticket->process == getpid())
        return CUDA_ERROR_INVALID_CONTEXT;
    char path[64];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", ticket->process, ticket->fd);
    if (stat(path, &file) < 0 || file.st_ino != ticket->inode)
        return CUDA_ERROR_INVALID_HANDLE;
    *file_bytes = (uint64_t)file.st_size;
    *fd = open(path, O_RDWR | O_CLOEXEC);
    return *fd < 0 ? CUDA_ERROR_MAP_FAILED : CUDA_SUCCESS;
}

/* Any address within the allocation gives the handle of all of it. */
CUresult api_ipc_export_memory(CUipcMemHandle *handle, CUdeviceptr address)
{
    const struct region *region = space_find(address, 1);
    TRY(valid_if(handle && region && region->kind == REGION_ALLOCATED && !region->is_freed));
    space_lock();
    int shared = backing_share(region->backing);
    space_unlock();
    if (shared < 0)
        return CUDA_ERROR_MAP_FAILED;
    struct ticket ticket = {
        .part = {region_backing_offset(region, region->range.start), region->range.bytes},
        .fd = region->backing->fd,
        .physical_device = settings.physical[region->device]};
    return issue_ticket(ticket, handle->reserved);
}

static struct region *find_opened(const struct ticket *ticket, const struct context *context)
{
    const struct range_table *table = space_regions();
    for (size_t i = 0; i < table->ranges.count; i++) {
        struct region *region = (struct region *)table->ranges.items[i];
        struct stat file;
        if (region->kind == REGION_IMPORTED && region->owner == context &&
            fstat(region->backing->fd, &file) == 0 && file.st_ino == ticket->inode)
            return region;
    }
    return NULL;
}

static CUresult import(const struct ticket *ticket, struct context *context, unsigned flags,
                       struct region **region)
{
    CUdevice device;
    int fd;
    uint64_t file_bytes;
    TRY(device_of_physical(ticket->physical_device, &device));
    if (device != context->device && flags != CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
        return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    TRY(ticket->part.bytes > 0 ? redeem(ticket, &fd, &file_bytes) : CUDA_ERROR_INVALID_HANDLE);
    struct backing *backing = backing_import(device, fd, file_bytes);
    *region = backing ? space_place(REGION_IMPORTED, backing, ticket->part, PAGE_BYTES) : NULL;
    if (!*region)
        return CUDA_ERROR_MAP_FAILED;
    (*region)->owner = context;
    space_set_access(*region, 1U << context->device, 1U << context->device);
    return CUDA_SUCCESS;
}

CUresult api_ipc_open_memory(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    struct context *context;
    struct ticket ticket;
    TRY(context_find(NULL, &context));
    TRY(valid_if(address && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    memcpy(&ticket, handle.reserved, sizeof ticket);
    struct region *region = find_opened(&ticket, context);
    if (!region)
        TRY(import(&ticket, context, flags, &region));
    region->open_count++;
    *address = region->range.start;
    return CUDA_SUCCESS;
}

CUresult api_ipc_close_memory(CUdeviceptr address)
{
    struct region *region = allocation_find(address);
    TRY(valid_if(region && region->kind == REGION_IMPORTED && region->open_count > 0));
    return --region->open_count == 0 ? region_free(region) : CUDA_SUCCESS;
}

/* The mapping is never undone, since queued work may outlive the event. */
static CUresult attach_counts(struct event *event, int fd)
{
    void *counts = mmap(NULL, sizeof *event->shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (counts == MAP_FAILED) {
        close(fd);
        return CUDA_ERROR_MAP_FAILED;
    }
    event->shared = counts;
    event->shared_fd = fd;
    return CUDA_SUCCESS;
}

CUresult event_share(struct event *event)
{
    int fd = memfd_create("simgpu-event", MFD_CLOEXEC);
    if (fd >= 0 && ftruncate(fd, sizeof *event->shared) == 0)
        return attach_counts(event, fd);
    if (fd >= 0)
        close(fd);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult api_ipc_export_event(CUipcEventHandle *handle, CUevent exported)
{
    const struct event *event = handle_find(exported, HANDLE_EVENT);
    TRY(valid_if(handle));
    if (!event || !event->shared)
        return CUDA_ERROR_INVALID_HANDLE;
    return issue_ticket((struct ticket){.fd = event->shared_fd}, handle->reserved);
}

CUresult api_ipc_open_event(CUevent *answer, CUipcEventHandle handle)
{
    struct event event = {0};
    struct ticket ticket;
    int fd;
    uint64_t file_bytes;
    TRY(context_find(NULL, &event.context));
    TRY(valid_if(answer));
    memcpy(&ticket, handle.reserved, sizeof ticket);
    TRY(ticket.part.bytes == 0 ? redeem(&ticket, &fd, &file_bytes) : CUDA_ERROR_INVALID_HANDLE);
    TRY(attach_counts(&event, fd));
    *answer = event_adopt(&event);
    return CUDA_SUCCESS;
}
