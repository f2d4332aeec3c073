/* Exports and imports arena memory. A handle names an abstract Unix socket and a random ticket; a
 * thread answers a known ticket from the same user with the file descriptor. */
#include "shim/memory/ipc.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/thread.h"
#include "shim/memory/mapping.h"

#define HANDLE_MAGIC UINT64_C(0x3163706974666b70) /* "pkftipc1" */

enum {
    SOCKET_TIMEOUT_SECONDS = 10
};

struct handle {
    uint64_t magic, server, ticket;
    uint64_t mapping_bytes, offset, size;
};
_Static_assert(sizeof(struct handle) <= sizeof(CUipcMemHandle), "the handle must fit");

struct offer {
    struct handle handle;
    uint64_t address;
    int fd;
};

struct import {
    struct handle handle;
    uint64_t mapping;
    unsigned opened;
};

/* Two locks, since the peer that an import waits for may be waiting for this process's answer. */
static struct {
    pthread_mutex_t export_lock;
    uint64_t server; /* 0 until the first export */
    int listener;
    ARRAY(struct offer) exports;

    pthread_mutex_t import_lock;
    ARRAY(struct import) imports;
} ipc = {.export_lock = PTHREAD_MUTEX_INITIALIZER, .import_lock = PTHREAD_MUTEX_INITIALIZER};

/* One byte, with room for one file descriptor. */
struct fd_message {
    struct msghdr header;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    char byte;
};

static void fd_message_init(struct fd_message *message)
{
    memset(message, 0, sizeof *message);
    message->data = (struct iovec){&message->byte, 1};
    message->header = (struct msghdr){.msg_iov = &message->data,
                                      .msg_iovlen = 1,
                                      .msg_control = message->control,
                                      .msg_controllen = sizeof message->control};
}

static struct sockaddr_un address_of(uint64_t server)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "pkft-ipc-%016" PRIx64, server);
    return address;
}

static void limit_waits(int connection)
{
    struct timeval limit = {.tv_sec = SOCKET_TIMEOUT_SECONDS};
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

static bool is_same_user(int connection)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
           peer.uid == geteuid();
}

static void send_fd(int connection, int fd)
{
    struct fd_message message;
    fd_message_init(&message);
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message.header);
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    sendmsg(connection, &message.header, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void answer(int connection)
{
    uint64_t ticket;
    limit_waits(connection);
    if (!is_same_user(connection) || recv(connection, &ticket, sizeof ticket, 0) != sizeof ticket)
        return;
    pthread_mutex_lock(&ipc.export_lock);
    for (size_t i = 0; i < ipc.exports.count; i++)
        if (ipc.exports.items[i].handle.ticket == ticket)
            send_fd(connection, ipc.exports.items[i].fd);
    pthread_mutex_unlock(&ipc.export_lock);
}

static void *serve(void *unused)
{
    for (int connection; (connection = accept4(ipc.listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        answer(connection);
        close(connection);
    }
    return unused;
}

static int start_server(struct error *error)
{
    uint64_t server;
    if (getentropy(&server, sizeof server) < 0)
        return error_set(error, -errno, "no random numbers: %m");

    struct sockaddr_un address = address_of(server);
    ipc.listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (ipc.listener < 0)
        return error_set(error, -errno, "cannot make a socket: %m");
    int status = 0;
    if (bind(ipc.listener, &address, sizeof address) < 0 || listen(ipc.listener, SOMAXCONN) < 0)
        status = -errno;
    status = status ?: thread_start_quiet(serve, NULL, "pkft-ipc");
    if (status < 0) {
        close(ipc.listener);
        return error_set(error, status, "cannot serve memory handles: %s", strerror(-status));
    }
    ipc.server = server;
    return 0;
}

static int add_export(struct range mapping, struct range allocation, struct handle *handle,
                      struct error *error)
{
    for (size_t i = 0; i < ipc.exports.count; i++)
        if (ipc.exports.items[i].address == allocation.start) {
            *handle = ipc.exports.items[i].handle;
            return 0;
        }

    int status = ipc.server ? 0 : start_server(error);
    if (status < 0)
        return status;
    *handle = (struct handle){HANDLE_MAGIC,
                              ipc.server,
                              0,
                              mapping.end - mapping.start,
                              allocation.start - mapping.start,
                              allocation.end - allocation.start};
    if (getentropy(&handle->ticket, sizeof handle->ticket) < 0)
        return error_set(error, -errno, "no random numbers: %m");
    if (ARRAY_RESERVE(&ipc.exports, ipc.exports.count + 1) < 0)
        return error_no_memory(error);

    struct offer offer = {*handle, allocation.start, -1};
    return mapping_export(mapping.start, &offer.fd, error) ?: ARRAY_PUSH(&ipc.exports, offer);
}

int ipc_export(struct range mapping, struct range allocation, CUipcMemHandle *handle,
               struct error *error)
{
    struct handle own = {0};
    pthread_mutex_lock(&ipc.export_lock);
    int status = add_export(mapping, allocation, &own, error);
    pthread_mutex_unlock(&ipc.export_lock);
    memset(handle, 0, sizeof *handle);
    memcpy(handle, &own, sizeof own);
    return status;
}

void ipc_withdraw(uint64_t address)
{
    pthread_mutex_lock(&ipc.export_lock);
    for (size_t i = ipc.exports.count; i-- > 0;)
        if (ipc.exports.items[i].address == address) {
            close(ipc.exports.items[i].fd);
            ipc.exports.items[i] = ipc.exports.items[--ipc.exports.count];
        }
    pthread_mutex_unlock(&ipc.export_lock);
}

static struct handle decode(const CUipcMemHandle *handle)
{
    struct handle own;
    memcpy(&own, handle, sizeof own);
    return own;
}

bool ipc_is_own_handle(const CUipcMemHandle *handle)
{
    return decode(handle).magic == HANDLE_MAGIC;
}

/* A socket call with a timeout is not restarted after a signal, whatever the handler's flags. */
#define RETRY_UNTIL(deadline_ns, call)                                                             \
    ({                                                                                             \
        ssize_t result_;                                                                           \
        do                                                                                         \
            result_ = (call);                                                                      \
        while (result_ < 0 && errno == EINTR && clock_now_ns() < (deadline_ns));                   \
        result_;                                                                                   \
    })

static int fetch_fd(const struct handle *handle)
{
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return -1;

    struct sockaddr_un address = address_of(handle->server);
    struct fd_message message;
    fd_message_init(&message);
    limit_waits(connection);
    int fd = -1;
    uint64_t deadline = clock_now_ns() + SOCKET_TIMEOUT_SECONDS * SECOND;
    if (RETRY_UNTIL(deadline, connect(connection, &address, sizeof address)) == 0 &&
        is_same_user(connection) &&
        send(connection, &handle->ticket, sizeof handle->ticket, MSG_NOSIGNAL) > 0 &&
        RETRY_UNTIL(deadline, recvmsg(connection, &message.header, MSG_CMSG_CLOEXEC)) > 0 &&
        CMSG_FIRSTHDR(&message.header))
        memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&message.header)), sizeof fd);
    close(connection);
    return fd;
}

static CUresult open_handle(const struct handle *handle, CUdevice device, CUdeviceptr *address)
{
    for (size_t i = 0; i < ipc.imports.count; i++) {
        struct import *import = &ipc.imports.items[i];
        if (import->handle.ticket == handle->ticket) {
            import->opened++;
            *address = import->mapping + handle->offset;
            return mapping_set_access(import->mapping, handle->mapping_bytes, device,
                                      CU_MEM_ACCESS_FLAGS_PROT_READWRITE, NULL) < 0
                       ? CUDA_ERROR_MAP_FAILED
                       : CUDA_SUCCESS;
        }
    }
    if (ARRAY_RESERVE(&ipc.imports, ipc.imports.count + 1) < 0)
        return CUDA_ERROR_OUT_OF_MEMORY;

    int fd = fetch_fd(handle);
    if (fd < 0)
        return CUDA_ERROR_INVALID_HANDLE;
    struct import import = {.handle = *handle, .opened = 1};
    int status = mapping_import(fd, handle->mapping_bytes, device, &import.mapping);
    close(fd);
    if (status < 0)
        return CUDA_ERROR_MAP_FAILED;
    ipc.imports.items[ipc.imports.count++] = import;
    *address = import.mapping + handle->offset;
    return CUDA_SUCCESS;
}

CUresult ipc_open(const CUipcMemHandle *handle, CUdevice device, CUdeviceptr *address)
{
    struct handle own = decode(handle);
    pthread_mutex_lock(&ipc.export_lock);
    bool is_exported_here = own.server == ipc.server;
    pthread_mutex_unlock(&ipc.export_lock);
    if (is_exported_here)
        return CUDA_ERROR_INVALID_CONTEXT; /* as the driver answers for a process's own handle */

    pthread_mutex_lock(&ipc.import_lock);
    CUresult result = open_handle(&own, device, address);
    pthread_mutex_unlock(&ipc.import_lock);
    return result;
}

static struct import *import_at(uint64_t address)
{
    for (size_t i = 0; i < ipc.imports.count; i++) {
        struct import *import = &ipc.imports.items[i];
        if (address - import->mapping - import->handle.offset < import->handle.size)
            return import;
    }
    return NULL;
}

struct range ipc_find_opened(uint64_t address)
{
    struct range range = {0, 0};
    pthread_mutex_lock(&ipc.import_lock);
    const struct import *import = import_at(address);
    if (import) {
        range.start = import->mapping + import->handle.offset;
        range.end = range.start + import->handle.size;
    }
    pthread_mutex_unlock(&ipc.import_lock);
    return range;
}

void ipc_close(uint64_t address)
{
    pthread_mutex_lock(&ipc.import_lock);
    struct import *import = import_at(address);
    if (import && --import->opened == 0) {
        mapping_destroy(import->mapping, import->handle.mapping_bytes);
        driver.cuMemAddressFree(import->mapping, import->handle.mapping_bytes);
        *import = ipc.imports.items[--ipc.imports.count];
    }
    pthread_mutex_unlock(&ipc.import_lock);
}
