/* Keeps lists of launch attributes, and offers those of streams. */
#include "tests/simgpu/api/attributes.h"

#include <stdlib.h>

#include "tests/simgpu/base/report.h"

CUresult attribute_check(CUlaunchAttributeID id)
{
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    /* The rest only permit or hint. */
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
    case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

static CUlaunchAttribute *find(const attribute_list *list, CUlaunchAttributeID id)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].id == id)
            return &list->items[i];
    return NULL;
}

CUlaunchAttributeValue attribute_get(const attribute_list *list, CUlaunchAttributeID id)
{
    const CUlaunchAttribute *found = find(list, id);
    return found ? found->value : (CUlaunchAttributeValue){0};
}

CUresult attribute_set(attribute_list *list, CUlaunchAttributeID id,
                       const CUlaunchAttributeValue *value)
{
    TRY(attribute_check(id));
    TRY(valid_if(value));
    CUlaunchAttribute *found = find(list, id);
    if (found)
        found->value = *value;
    else
        must(ARRAY_PUSH(list, (CUlaunchAttribute){.id = id, .value = *value}));
    return CUDA_SUCCESS;
}

void attributes_copy(attribute_list *to, const attribute_list *from)
{
    attribute_list copy = {0};
    for (size_t i = 0; i < from->count; i++)
        must(ARRAY_PUSH(&copy, from->items[i]));
    free(to->items);
    *to = copy;
}

CUresult api_stream_get_attribute(CUstream handle, CUstreamAttrID id, CUstreamAttrValue *value)
{
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    TRY(attribute_check(id));
    if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
        return ANSWER(value, (CUstreamAttrValue){.priority = stream->priority});
    return ANSWER(value, attribute_get(&stream->attributes, id));
}

CUresult api_stream_set_attribute(CUstream handle, CUstreamAttrID id,
                                  const CUstreamAttrValue *value)
{
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    TRY(valid_if(value && id != CU_LAUNCH_ATTRIBUTE_COOPERATIVE));
    if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
        stream->priority = clamp_priority(value->priority);
    return attribute_set(&stream->attributes, id, value);
}

CUresult api_stream_copy_attributes(CUstream to_handle, CUstream from_handle)
{
    struct stream *to, *from;
    TRY(stream_find(to_handle, &to));
    TRY(stream_find(from_handle, &from));
    TRY(valid_if(to->set == from->set));
    attributes_copy(&to->attributes, &from->attributes);
    to->priority = from->priority;
    return CUDA_SUCCESS;
}
