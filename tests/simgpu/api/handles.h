/* The handles that programs get. They look like heap addresses but point at nothing, differ between
 * runs, and come back for the next object of their kind, as a real driver's often do. */
#ifndef PKFT_SIMGPU_HANDLES_H
#define PKFT_SIMGPU_HANDLES_H

#include <stdint.h>

enum handle_kind {
    HANDLE_CONTEXT,
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_MODULE,
    HANDLE_FUNCTION,
    HANDLE_LIBRARY,
    HANDLE_KERNEL,
    HANDLE_LINK,
    HANDLE_PHYSICAL,
    HANDLE_POOL,
    HANDLE_ARRAY,
    HANDLE_TEXTURE,
    HANDLE_SURFACE,
    HANDLE_GRAPH,
    HANDLE_NODE,
    HANDLE_EXECUTABLE,
    HANDLE_USER_OBJECT,
    HANDLE_KIND_COUNT
};

/* `owner` is the context with which the object goes, or NULL. `destroy` may be NULL. */
void *handle_new(enum handle_kind kind, void *object, const void *owner, void (*destroy)(void *));
/* The object, or NULL if this is no live handle of that kind. */
void *handle_find(const void *handle, enum handle_kind kind);
/* Never the same for two objects, although their handles may be; 0 for a dead handle. */
uint64_t handle_id(const void *handle);
void handle_destroy(const void *handle);
void handle_destroy_owned(const void *owner);

#endif
