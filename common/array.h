/* Growable arrays of any type. A zeroed ARRAY is empty; free(array.items) releases it. */
#ifndef PKFT_COMMON_ARRAY_H
#define PKFT_COMMON_ARRAY_H

#include <stddef.h>

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `wanted` items in all; 0 or -ENOMEM. */
#define ARRAY_RESERVE(array, wanted)                                                               \
    array_reserve(&(array)->items, &(array)->capacity, (wanted),                                   \
                  sizeof(__typeof__(*(array)->items)))

/* Appends a value; 0 or -ENOMEM. */
#define ARRAY_PUSH(array, ...)                                                                     \
    ({                                                                                             \
        int pushed_ = ARRAY_RESERVE(array, (array)->count + 1);                                    \
        if (pushed_ == 0)                                                                          \
            (array)->items[(array)->count++] = (__VA_ARGS__);                                      \
        pushed_;                                                                                   \
    })

/* `items_pointer` is the address of the array's pointer, whatever its type. */
int array_reserve(void *items_pointer, size_t *capacity, size_t wanted, size_t item_bytes);

#endif
