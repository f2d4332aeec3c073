/* How the software GPU is set up: SIMGPU_* variables, which pkft-sim sets, and those of CUDA's own
 * variables that change what waits for what. */
#ifndef PKFT_SIMGPU_SETTINGS_H
#define PKFT_SIMGPU_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

enum {
    MAX_DEVICES = 8,
    MAX_QUEUES = 32
};

/* Followed by the digit of the device's number in the machine. */
#define UUID_BYTES_PREFIX "pkft simulated "
#define UUID_TEXT_PREFIX "GPU-706b6674-2073-696d-756c-61746564203"

struct settings {
    uint64_t devices, memory_bytes, seed; /* the first counts only the visible ones */
    int physical[MAX_DEVICES];            /* each visible device's number in the machine */
    uint64_t capability;                  /* 8.0 is 80 */
    uint64_t patience_ns;                 /* a wait this long without progress is a deadlock */
    uint64_t watchdog_ns;                 /* 0 for none */
    char *trace_path, *snapshot_kernel;
    uint64_t queues;
    bool traces_regions, launch_blocking, eager_loading;
};

/* Constant once settings_read() has returned. */
extern struct settings settings;

/* 0, or -EINVAL with the variable and its accepted forms. */
int settings_read(struct error *error);

struct number_setting {
    const char *variable;
    int (*parse)(const char *text, uint64_t *value);
    uint64_t *value, least, most;
    const char *forms;
};

/* The same for one number, which stays as it is if its variable is not set. */
int settings_read_number(const struct number_setting *number, struct error *error);
/* A copy, or NULL if the variable is empty or not set. */
char *settings_read_text(const char *variable);

#endif
