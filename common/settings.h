/* The PKFT_ settings, read from the environment. An empty value means the default. */
#ifndef PKFT_COMMON_SETTINGS_H
#define PKFT_COMMON_SETTINGS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

enum {
    RUN_NAME_BYTES = 201 /* with the NUL */
};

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
    const char *dir;              /* may point into this structure, like `name` */
    const char *name;             /* NULL: derived from the command */
    uint64_t interval_ns;         /* the shortest time between cuts */
    uint64_t interval_launches;   /* if not 0, cuts go by this count instead of by time */
    uint64_t interval_safepoints; /* if not 0, a resumable kernel is cut at every nth safepoint */
    uint64_t budget_millionths;
    uint64_t max_interval_ns;
    uint64_t staging_bytes;
    uint64_t keep_epochs;
    uint64_t tape_max_bytes;
    enum mode mode;
    enum track track;
    enum on_loss on_loss;
    char dir_text[PATH_MAX], name_text[RUN_NAME_BYTES];
};

/* Bad values give -EINVAL, and are named along with the accepted forms; the other settings are
 * still read. */
int settings_read(struct settings *settings, struct error *error);

/* Sets `dir` as PKFT_DIR does; false if the text is no path. */
bool settings_read_dir(struct settings *settings, const char *text);

/* It has 1 to 200 bytes, and no slash, control character or leading dot. */
bool settings_is_name(const char *text);

/* The value without the blanks and quotes that a file of variables leaves around it. */
const char *settings_unwrap(const char *typed, size_t *length);

/* Prints a line for each variable that seems meant as a setting and is none, unless the tool that
 * started this process has done so. */
void settings_report_unknown(void);

/* For a tool that has reported them: the processes that it starts will not do so again. */
void settings_mark_reported(void);

#endif
