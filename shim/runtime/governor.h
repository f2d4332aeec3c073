/* Decides when to cut. By time, it stretches the interval so that cuts take no more than the
 * budget, and prefers the places where the program synchronises. By count, it does neither. */
#ifndef PKFT_SHIM_RUNTIME_GOVERNOR_H
#define PKFT_SHIM_RUNTIME_GOVERNOR_H

#include <stdbool.h>

#include "common/settings.h"

enum occasion {
    AFTER_LAUNCH,
    AT_SYNC,       /* the program has just waited for the GPU */
    IN_BACKGROUND, /* it may not be calling CUDA at all */
};

/* Where the program stands. */
struct moment {
    uint64_t now_ns, launches;
};

struct governor {
    const struct settings *settings;
    struct moment due;
    uint64_t last_epoch_ns;
    bool owes_cut; /* one by count was skipped */
};

void governor_start(struct governor *governor, const struct settings *settings,
                    struct moment moment);

bool governor_wants_cut(const struct governor *governor, enum occasion occasion,
                        struct moment moment);
/* By count: how many more launches need not ask. */
uint64_t governor_launches_before_cut(const struct governor *governor, uint64_t launches);
/* The last epoch is older than PKFT_MAX_INTERVAL. */
bool governor_is_overdue(const struct governor *governor, uint64_t now_ns);

/* `cost_ns` is how long the program was held. */
void governor_note_epoch(struct governor *governor, struct moment moment, uint64_t cost_ns);
void governor_note_skip(struct governor *governor, struct moment moment, uint64_t cost_ns);

#endif
