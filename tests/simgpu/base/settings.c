/* Reads the settings from the environment. */
#include "tests/simgpu/base/settings.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/units.h"
#include "common/util.h"
#include "tests/simgpu/base/faults.h"
#include "tests/simgpu/base/random.h"

struct settings settings;

static int parse_capability(const char *text, uint64_t *capability)
{
    char *rest;
    unsigned long major = strtoul(text, &rest, 10);
    if (major > 99 || rest[0] != '.' || !isdigit((unsigned char)rest[1]) || rest[2])
        return -EINVAL;
    *capability = major * 10 + (uint64_t)(rest[1] - '0');
    return 0;
}

static const struct number_setting numbers[] = {
    {"SIMGPU_DEVICES", parse_count, &settings.devices, 0, MAX_DEVICES, "a count from 0 to 8"},
    {"SIMGPU_MEMORY", parse_size, &settings.memory_bytes, 4 * MIB, 1024 * GIB,
     "a size from 4MiB to 1024GiB"},
    {"SIMGPU_SEED", parse_count, &settings.seed, 0, UINT64_MAX, "a whole number"},
    {"SIMGPU_CAPABILITY", parse_capability, &settings.capability, 75, 129,
     "a compute capability from 7.5 to 12.9"},
    {"SIMGPU_PATIENCE", parse_duration, &settings.patience_ns, MILLISECOND, UINT64_MAX,
     "a duration of 1ms or more, such as 10s"},
    {"SIMGPU_WATCHDOG", parse_duration, &settings.watchdog_ns, 0, UINT64_MAX,
     "a duration, such as 2s"},
};

int settings_read_number(const struct number_setting *number, struct error *error)
{
    const char *text = getenv(number->variable);
    if (text && (number->parse(text, number->value) < 0 || *number->value < number->least ||
                 *number->value > number->most))
        return error_set(error, -EINVAL, "%s is '%s'; give %s", number->variable, text,
                         number->forms);
    return 0;
}

char *settings_read_text(const char *variable)
{
    const char *text = getenv(variable);
    return text && *text ? strdup(text) : NULL;
}

static bool has_value(const char *variable, const char *value)
{
    const char *text = getenv(variable);
    return text && strcmp(text, value) == 0;
}

static uint64_t read_queue_count(void)
{
    const char *text = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
    uint64_t count;
    return text && parse_count(text, &count) == 0 && count > 0 ? min_u64(count, MAX_QUEUES) : 8;
}

/* As in CUDA, the list ends before the first entry that names no further device. */
static void read_visible_devices(void)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    uint64_t present = settings.devices, seen = 0;
    settings.devices = 0;
    for (int i = 0; i < (int)present; i++)
        if (!faults_have_lost(i))
            settings.physical[settings.devices++] = i;
    if (!list)
        return;
    for (settings.devices = 0;; list++) {
        if (strncmp(list, UUID_TEXT_PREFIX, strlen(UUID_TEXT_PREFIX)) == 0)
            list += strlen(UUID_TEXT_PREFIX);
        char *rest;
        uint64_t number = strtoul(list, &rest, 10);
        if (rest == list || number >= present || seen & 1U << number ||
            faults_have_lost((int)number))
            return;
        seen |= 1U << number;
        settings.physical[settings.devices++] = (int)number;
        list = rest;
        if (*list != ',')
            return;
    }
}

int settings_read(struct error *error)
{
    settings = (struct settings){
        .devices = 1,
        .memory_bytes = 8 * GIB,
        .seed = (uint32_t)entropy(),
        .capability = 80,
        .patience_ns = 10 * SECOND,
        .trace_path = settings_read_text("SIMGPU_TRACE"),
        .snapshot_kernel = settings_read_text("SIMGPU_SNAPSHOT_AT"),
        .traces_regions = has_value("SIMGPU_TRACE_REGIONS", "1"),
        .queues = read_queue_count(),
        .launch_blocking = has_value("CUDA_LAUNCH_BLOCKING", "1"),
        .eager_loading = has_value("CUDA_MODULE_LOADING", "EAGER"),
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (settings_read_number(&numbers[i], error) < 0)
            return -EINVAL;
    if (faults_read(error) < 0)
        return -EINVAL;
    read_visible_devices();
    if (settings.snapshot_kernel && !settings.trace_path)
        return error_set(error, -EINVAL, "snapshots go to the trace; give --trace FILE too");
    return 0;
}
