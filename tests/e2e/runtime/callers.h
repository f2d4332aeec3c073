/* For each of the driver's symbols, a generated function that calls a pointer with that symbol's
 * signature. Each argument has a value of its own, which is the same in every run. */
#ifndef PKFT_TESTS_E2E_RUNTIME_CALLERS_H
#define PKFT_TESTS_E2E_RUNTIME_CALLERS_H

#include <stdbool.h>
#include <stddef.h>

struct caller {
    const char *symbol;
    int (*call)(void *callee);
};

/* Ends with a null symbol. */
extern const struct caller callers[];

/* Gives the bytes of a small number, or of a pointer to zeroed memory. */
const void *probe_argument(unsigned place, bool is_pointer);
#define ARGUMENT(type, place)                                                                      \
    (*(type *)probe_argument(place, __builtin_classify_type(*(type *)NULL) ==                      \
                                        __builtin_classify_type((void *)0)))

#endif
