/* Counts kernels up to the chosen one. The record has a line for each fault, "KIND DEVICE", and is
 * locked while a process decides whether there is one more. */
#include "tests/simgpu/base/faults.h"

#include <cuda.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/units.h"
#include "common/util.h"
#include "tests/simgpu/base/report.h"
#include "tests/simgpu/base/settings.h"

#define ANY UINT64_MAX

/* Which kernels pkft launches varies with timing, so they are not counted unless one is named. */
#define UNCOUNTED_PREFIX "pkft_"

static const struct kind {
    const char *word, *description;
    CUresult error;
} kinds[] = {
    {"sticky", "an illegal address", CUDA_ERROR_ILLEGAL_ADDRESS},
    {"ecc", "an uncorrectable memory error", CUDA_ERROR_ECC_UNCORRECTABLE},
    {"lost", "the loss of the device", CUDA_ERROR_LAUNCH_FAILED},
};

static struct {
    const struct kind *kind; /* NULL if no fault is planned */
    char *kernel, *record;   /* each may be NULL */
    uint64_t launch, device, times;
    uint64_t launches_so_far;
} plan;

static int read_kind(struct error *error)
{
    const char *text = getenv("SIMGPU_FAULT");
    for (size_t i = 0; text && i < COUNT_OF(kinds); i++)
        if (spells_word(text, kinds[i].word))
            plan.kind = &kinds[i];
    return !text || plan.kind
               ? 0
               : error_set(error, -EINVAL, "SIMGPU_FAULT is '%s'; give sticky, ecc or lost", text);
}

static int check_has_fault(const char *variable, struct error *error)
{
    return getenv(variable) && !plan.kind
               ? error_set(error, -EINVAL, "%s needs a fault; give --fault KIND too", variable)
               : 0;
}

int faults_read(struct error *error)
{
    const struct number_setting numbers[] = {
        {"SIMGPU_FAULT_AT", parse_count, &plan.launch, 1, ANY, "a launch's number, from 1"},
        {"SIMGPU_FAULT_TIMES", parse_count, &plan.times, 1, ANY, "a count from 1"},
        {"SIMGPU_FAULT_DEVICE", parse_count, &plan.device, 0, settings.devices - 1,
         "the number of one of the devices, from 0"},
    };
    plan.kernel = settings_read_text("SIMGPU_FAULT_KERNEL");
    plan.record = settings_read_text(FAULT_RECORD_VARIABLE);
    plan.launch = plan.times = 1;
    plan.device = ANY;

    int result = read_kind(error) ?: check_has_fault("SIMGPU_FAULT_KERNEL", error);
    for (size_t i = 0; i < COUNT_OF(numbers) && result == 0; i++)
        result =
            check_has_fault(numbers[i].variable, error) ?: settings_read_number(&numbers[i], error);
    return result;
}

bool faults_are_planned(void)
{
    return plan.kind != NULL;
}

/* In the record; with "\n", how many faults there have been. */
static uint64_t count_occurrences(const char *text)
{
    struct buffer record = {0};
    uint64_t count = 0;
    if (plan.record && buffer_read_file(&record, plan.record) == 0)
        for (size_t at = 0; at + strlen(text) <= record.length; at++)
            count += memcmp(record.bytes + at, text, strlen(text)) == 0;
    buffer_release(&record);
    return count;
}

bool faults_have_lost(int device)
{
    char line[32];
    snprintf(line, sizeof line, "lost %d\n", device);
    return count_occurrences(line) > 0;
}

/* False if there have been enough. Without a record, each process has its fault. */
static bool record_fault(int device)
{
    int fd = plan.record ? open(plan.record, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
    if (fd < 0)
        return true;
    flock(fd, LOCK_EX);
    bool is_due = count_occurrences("\n") < plan.times;
    if (is_due)
        dprintf(fd, "%s %d\n", plan.kind->word, device);
    close(fd);
    return is_due;
}

static bool is_counted(const char *kernel, int device)
{
    if (plan.device != ANY && plan.device != (uint64_t)device)
        return false;
    return plan.kernel ? strcmp(kernel, plan.kernel) == 0
                       : strncmp(kernel, UNCOUNTED_PREFIX, strlen(UNCOUNTED_PREFIX)) != 0;
}

int faults_meet_kernel(const char *kernel, int device)
{
    if (!plan.kind || !is_counted(kernel, device) || ++plan.launches_so_far != plan.launch ||
        !record_fault(device))
        return 0;
    report("error %d: injected %s into launch %" PRIu64 ", kernel %s, on device %d",
           plan.kind->error, plan.kind->description, plan.launch, kernel, device);
    return (int)plan.kind->error;
}
