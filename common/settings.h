/* The PKFT_ settings, read from the environment. An empty value means the default. */
#ifndef PKFT_COMMON_SETTINGS_H
#define PKFT_COMMON_SETTINGS_H

#include <stdint.h>

#include "common/error.h"

#define SETTINGS_DEFAULT_DIR "pkft-log"

enum mode {
    MODE_REPLAY,
    MODE_REGIONS
};
enum track {
    TRACK_AUTO,
    TRACK_SCAN,
    TRACK_AUDIT
};
enum on_loss {
    ON_LOSS_WARN,
    ON_LOSS_EXIT
};

struct settings {
    const char *dir;            /* points into the environment, like `name` */
    const char *name;           /* NULL: derived from the command */
    uint64_t interval_ns;       /* the shortest time between cuts */
    uint64_t interval_launches; /* if not 0, cuts go by this count instead of by time */
    uint64_t budget_millionths;
    uint64_t max_interval_ns;
    uint64_t staging_bytes;
    uint64_t keep_epochs;
    uint64_t tape_max_bytes;
    enum mode mode;
    enum track track;
    enum on_loss on_loss;
};

/* A bad value gives -EINVAL, named along with the accepted forms; the other settings are still
 * read. */
int settings_read(struct settings *settings, struct error *error);

#endif
