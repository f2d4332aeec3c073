/* Counts references to user objects. A graph lists an object once for each reference that it holds.
 * The destructor runs on a thread of its own, after the last launch of a graph that held it. */
#include "tests/simgpu/api/user_object.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include "tests/simgpu/api/driver.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/base/report.h"

struct user_object {
    CUuserObject handle;
    CUhostFn destroy;
    void *data;
    uint64_t references;
    struct work *last_launch;
};

static void *destroy_when_unused(void *argument)
{
    struct user_object *object = argument;
    if (call_enter("a user object's destructor", NEEDS_INIT, false) == CUDA_SUCCESS) {
        if (object->last_launch)
            wait_for_work(object->last_launch);
        work_hold(&object->last_launch, NULL);
        call_leave(NEEDS_INIT, CUDA_SUCCESS);
        object->destroy(object->data);
    }
    free(object);
    return NULL;
}

static void release(struct user_object *object, unsigned count)
{
    object->references -= count;
    if (object->references)
        return;
    handle_destroy(object->handle);
    pthread_t thread;
    must(-pthread_create(&thread, NULL, destroy_when_unused, object));
    pthread_detach(thread);
}

static CUresult find(CUuserObject handle, unsigned count, struct user_object **object)
{
    *object = handle_find(handle, HANDLE_USER_OBJECT);
    return valid_if(*object && count > 0 && count <= INT_MAX);
}

CUresult api_user_object_create(CUuserObject *handle, void *data, CUhostFn destroy, unsigned count,
                                unsigned flags)
{
    TRY(valid_if(handle && destroy && count > 0 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    struct user_object *object = must_allocate(sizeof *object);
    *object = (struct user_object){.destroy = destroy, .data = data, .references = count};
    *handle = object->handle = handle_new(HANDLE_USER_OBJECT, object, NULL, NULL);
    return CUDA_SUCCESS;
}

CUresult api_user_object_retain(CUuserObject handle, unsigned count)
{
    struct user_object *object;
    TRY(find(handle, count, &object));
    object->references += count;
    return CUDA_SUCCESS;
}

CUresult api_user_object_release(CUuserObject handle, unsigned count)
{
    struct user_object *object;
    TRY(find(handle, count, &object));
    TRY(valid_if(count <= object->references));
    release(object, count);
    return CUDA_SUCCESS;
}

CUresult api_graph_retain_object(CUgraph graph_handle, CUuserObject handle, unsigned count,
                                 unsigned flags)
{
    struct graph *graph;
    struct user_object *object;
    TRY(graph_find(graph_handle, &graph));
    TRY(find(handle, count, &object));
    TRY(valid_if(flags <= CU_GRAPH_USER_OBJECT_MOVE));
    if (flags != CU_GRAPH_USER_OBJECT_MOVE)
        object->references += count;
    for (unsigned i = 0; i < count; i++)
        must(ARRAY_PUSH(&graph->user_objects, object));
    return CUDA_SUCCESS;
}

CUresult api_graph_release_object(CUgraph graph_handle, CUuserObject handle, unsigned count)
{
    struct graph *graph;
    struct user_object *object;
    TRY(graph_find(graph_handle, &graph));
    TRY(find(handle, count, &object));
    unsigned dropped = 0;
    for (size_t i = graph->user_objects.count; i-- > 0 && dropped < count;) {
        if (graph->user_objects.items[i] != object)
            continue;
        graph->user_objects.items[i] = graph->user_objects.items[--graph->user_objects.count];
        dropped++;
    }
    release(object, dropped);
    return valid_if(dropped == count);
}

void user_objects_share(const struct graph *graph, struct graph *copy)
{
    for (size_t i = 0; i < graph->user_objects.count; i++) {
        graph->user_objects.items[i]->references++;
        must(ARRAY_PUSH(&copy->user_objects, graph->user_objects.items[i]));
    }
}

void user_objects_release(struct graph *graph)
{
    for (size_t i = 0; i < graph->user_objects.count; i++)
        release(graph->user_objects.items[i], 1);
    free(graph->user_objects.items);
}

void user_objects_keep_until(const struct graph *graph, struct work *end)
{
    for (size_t i = 0; i < graph->user_objects.count; i++)
        work_hold(&graph->user_objects.items[i]->last_launch, end);
}
