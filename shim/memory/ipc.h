/* Inter-process handles for arena memory, which the driver's own cannot describe. The exporter
 * hands out the mapping's file descriptor over a private socket; the importer, which must have the
 * shim too, maps it. */
#ifndef PKFT_SHIM_MEMORY_IPC_H
#define PKFT_SHIM_MEMORY_IPC_H

#include "common/ranges.h"
#include "shim/driver/driver.h"

/* `mapping` is the whole mapping that holds the allocation. */
int ipc_export(struct range mapping, struct range allocation, CUipcMemHandle *handle,
               struct error *error);
/* For an allocation that is being freed. */
void ipc_withdraw(uint64_t address);

bool ipc_is_own_handle(const CUipcMemHandle *handle);

/* Maps the allocation for `device`. */
CUresult ipc_open(const CUipcMemHandle *handle, CUdevice device, CUdeviceptr *address);
/* The opened allocation that holds an address, or an empty range. */
struct range ipc_find_opened(uint64_t address);
/* No kernel may still be using it. */
void ipc_close(uint64_t address);

#endif
