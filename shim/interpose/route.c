/* Looks rows up, and sends each call that comes through a thunk to its wrapper or to the driver. */
#include "shim/interpose/route.h"

#include <stdio.h>
#include <string.h>

#include "shim/interpose/thunks.h"

/* A slot is taken by storing `real`. */
static struct spare {
    void *real;
    char name[64];
} spares[SPARE_THUNKS];

enum row row_of_symbol(const char *symbol)
{
    enum row row = 0;
    while (row < ROW_COUNT && strcmp(row_symbol(row), symbol) != 0)
        row++;
    return row;
}

/* A per-thread variant beats any other, and then the newest wins. */
enum row row_of_request(const char *name, int version, bool per_thread)
{
    enum row best = ROW_COUNT;
    int best_rank = -1;
    size_t length = strlen(name);
    for (enum row row = 0; row < ROW_COUNT; row++) {
        if (strncmp(row_symbol(row), name, length) != 0)
            continue;
        const struct row_info *info = row_info(row);
        int rank = info->version + (info->is_per_thread ? 1000000 : 0);
        if (row_name_length(row) == length && info->version <= version &&
            (per_thread || !info->is_per_thread) && rank > best_rank) {
            best = row;
            best_rank = rank;
        }
    }
    return best;
}

static void *spare_thunk(const char *name, void *real)
{
    for (unsigned i = 0; i < SPARE_THUNKS; i++) {
        void *holder = NULL;
        if (!__atomic_compare_exchange_n(&spares[i].real, &holder, real, false, __ATOMIC_SEQ_CST,
                                         __ATOMIC_SEQ_CST) &&
            holder != real)
            continue;
        if (!holder)
            snprintf(spares[i].name, sizeof spares[i].name, "%s", name);
        return thunk_address(ROW_COUNT + i);
    }
    runtime_unsupported(name, "is one unknown function too many");
    return real;
}

void *route_to(enum row row, const char *name, void *real)
{
    if (row == ROW_COUNT)
        return spare_thunk(name, real);
    return row_info(row)->policy == POLICY_PASS ? real : thunk_address(row);
}

entry_point interpose_route(unsigned number)
{
    driver_load();
    if (number >= ROW_COUNT) {
        const struct spare *spare = &spares[number - ROW_COUNT];
        if (runtime_should_intercept())
            runtime_unsupported(spare->name,
                                "does something that this release of pkft does not know");
        return (entry_point)spare->real;
    }

    if (!runtime_should_intercept())
        return driver.rows[number];
    const struct row_info *info = row_info(number);
    if (info->unsupported) {
        runtime_unsupported(info->symbol, info->unsupported);
        return driver.rows[number];
    }
    current_row = number;
    return info->wrapper;
}
