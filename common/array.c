/* Growth of arrays, by doubling. */
#include "common/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"

int array_reserve(void *items_pointer, size_t *capacity, size_t wanted, size_t item_bytes)
{
    if (wanted <= *capacity)
        return 0;

    void *items;
    memcpy(&items, items_pointer, sizeof items);
    size_t grown = max_u64(max_u64(wanted, *capacity * 2), 8);
    items = reallocarray(items, grown, item_bytes);
    if (!items)
        return -ENOMEM;
    memcpy(items_pointer, &items, sizeof items);
    *capacity = grown;
    return 0;
}
