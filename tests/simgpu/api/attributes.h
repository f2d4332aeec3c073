/* Launch attributes, as launches, kernel nodes and streams carry them. */
#ifndef PKFT_SIMGPU_ATTRIBUTES_H
#define PKFT_SIMGPU_ATTRIBUTES_H

#include "tests/simgpu/api/context.h"

CUresult attribute_check(CUlaunchAttributeID id);
/* Zeros for one that was never set. */
CUlaunchAttributeValue attribute_get(const attribute_list *list, CUlaunchAttributeID id);
CUresult attribute_set(attribute_list *list, CUlaunchAttributeID id,
                       const CUlaunchAttributeValue *value);
/* Replaces all that `to` holds. */
void attributes_copy(attribute_list *to, const attribute_list *from);

#endif
