/* pkft-sim: runs a command on the software GPU. It puts the options into the environment, puts the
 * library first on the loader's path, and becomes the command. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/install.h"
#include "common/message.h"
#include "common/units.h"
#include "tests/simgpu/base/faults.h"
#include "tests/simgpu/base/settings.h"

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NO_SUCH_COMMAND = 127
};

static const char usage[] =
    "Usage: pkft-sim [OPTION]... -- COMMAND [ARGUMENT]...\n"
    "Run a CUDA Driver API program on a simulated GPU.\n"
    "\n"
    "  --devices N           0 to 8 (default 1)\n"
    "  --memory SIZE         of each device (default 8GiB)\n"
    "  --capability X.Y      compute capability (default 8.0)\n"
    "  --seed S              decides orders and delays (default: random)\n"
    "  --watchdog TIME       end longer kernels with error 702 (default: never)\n"
    "  --patience TIME       call a wait without progress a deadlock (default 10s)\n"
    "  --trace FILE          append a line for each kernel, copy and memset\n"
    "  --snapshot-at KERNEL  before each such kernel, trace the pages that changed\n"
    "  --trace-regions       also list all device memory in each snapshot\n"
    "  --fault KIND          end a kernel with an error that needs a new process:\n"
    "                        sticky (700), ecc (214), or lost (719; the device stays gone)\n"
    "  --fault-at N          which of a process's kernels (default 1)\n"
    "  --fault-kernel NAME   count only kernels of this name\n"
    "  --fault-device D      count only kernels on this device\n"
    "  --fault-times K       in how many processes at most (default 1)\n"
    "  --fault-record FILE   remember the faults there, for later commands\n"
    "  --quiet               do not say that the GPU is simulated\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  pkft-sim --seed 7 --trace gpu.trace -- python3 generate.py\n"
    "  pkft-sim --devices 2 --fault ecc --fault-at 500 -- pkft-run -- ./train\n";

/* The options that take a value come first, in the order of `variables`. */
static const struct option options[] = {
    {"devices", required_argument, NULL, 's'},
    {"memory", required_argument, NULL, 's'},
    {"capability", required_argument, NULL, 's'},
    {"seed", required_argument, NULL, 's'},
    {"watchdog", required_argument, NULL, 's'},
    {"patience", required_argument, NULL, 's'},
    {"trace", required_argument, NULL, 's'},
    {"snapshot-at", required_argument, NULL, 's'},
    {"fault", required_argument, NULL, 's'},
    {"fault-at", required_argument, NULL, 's'},
    {"fault-kernel", required_argument, NULL, 's'},
    {"fault-device", required_argument, NULL, 's'},
    {"fault-times", required_argument, NULL, 's'},
    {"fault-record", required_argument, NULL, 's'},
    {"trace-regions", no_argument, NULL, 'r'},
    {"quiet", no_argument, NULL, 'q'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},
    {0},
};

static const char *const variables[] = {
    "SIMGPU_DEVICES",     "SIMGPU_MEMORY",       "SIMGPU_CAPABILITY",   "SIMGPU_SEED",
    "SIMGPU_WATCHDOG",    "SIMGPU_PATIENCE",     "SIMGPU_TRACE",        "SIMGPU_SNAPSHOT_AT",
    "SIMGPU_FAULT",       "SIMGPU_FAULT_AT",     "SIMGPU_FAULT_KERNEL", "SIMGPU_FAULT_DEVICE",
    "SIMGPU_FAULT_TIMES", FAULT_RECORD_VARIABLE,
};

/* Returns 1 if the request has been answered and there is nothing to run. */
static int read_options(int argc, char **argv, bool *is_quiet, struct error *error)
{
    opterr = 0;
    for (int index; optind < argc;) {
        const char *word = argv[optind];
        int letter = getopt_long(argc, argv, "+:", options, &index);
        if (letter == -1)
            break;
        switch (letter) {
        case 's':
            setenv(variables[index], optarg, 1);
            break;
        case 'r':
            setenv("SIMGPU_TRACE_REGIONS", "1", 1);
            break;
        case 'q':
            *is_quiet = true;
            break;
        case 'h':
        case 'v':
            fputs(letter == 'h' ? usage : "pkft-sim " PACKAGE_VERSION "\n", stdout);
            return 1;
        case ':':
            return error_set(error, -EINVAL, "%s needs a value; try --help", word);
        default:
            return error_set(error, -EINVAL, "unknown option %s; try --help", word);
        }
    }
    return optind < argc ? 0 : error_set(error, -EINVAL, "no command given; try --help");
}

/* The command may change its directory before it opens the file. */
static int anchor(const char *variable, const char *what, struct error *error)
{
    char path[PATH_MAX];
    const char *given = getenv(variable);
    int fd = open(given ?: "", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_set(error, -EIO, "cannot open %s %s: %s", what, given, strerror(errno));
    close(fd);
    if (realpath(given, path))
        setenv(variable, path, 1);
    return 0;
}

/* Unless one is given, it is a file that stays open in the command, and goes with it. */
static int provide_fault_record(struct error *error)
{
    if (getenv(FAULT_RECORD_VARIABLE))
        return anchor(FAULT_RECORD_VARIABLE, "the record of faults", error);
    if (!faults_are_planned())
        return 0;
    int fd = memfd_create("simgpu-faults", 0);
    if (fd < 0)
        return error_set(error, -EIO, "cannot create the record of faults: %m");
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), fd);
    setenv(FAULT_RECORD_VARIABLE, path, 1);
    return 0;
}

static int put_library_first(struct error *error)
{
    char folder[PATH_MAX];
    int result = install_find_library("pkft/sim/libcuda.so.1", folder, error);
    if (result < 0)
        return result;
    *strrchr(folder, '/') = '\0';
    if (strpbrk(folder, ":;"))
        return error_set(error, -ENOTSUP, "the loader cannot search %s: it has a ':' or ';'",
                         folder);

    const char *others = getenv("LD_LIBRARY_PATH");
    struct buffer path = {0};
    result = others && *others ? buffer_printf(&path, "%s:%s", folder, others)
                               : buffer_printf(&path, "%s", folder);
    if (result == 0)
        setenv("LD_LIBRARY_PATH", path.bytes, 1);
    buffer_release(&path);
    return result < 0 ? error_set(error, result, "out of memory") : 0;
}

static int prepare_environment(struct error *error)
{
    int result = settings_read(error);
    if (result == 0 && settings.trace_path)
        result = anchor("SIMGPU_TRACE", "the trace", error);
    if (result == 0)
        result = provide_fault_record(error);
    if (result < 0)
        return result;
    /* One seed serves all of the command's processes. */
    char seed[24];
    snprintf(seed, sizeof seed, "%" PRIu64, settings.seed);
    setenv("SIMGPU_SEED", seed, 1);
    return put_library_first(error);
}

int main(int argc, char **argv)
{
    message_set_program("pkft-sim");
    struct error error;
    bool is_quiet = false;
    int result = read_options(argc, argv, &is_quiet, &error);
    if (result > 0)
        return EXIT_SUCCESS;
    if (result == 0)
        result = prepare_environment(&error);
    if (result < 0) {
        message("%s", error.text);
        return exit_code_for(result);
    }

    if (!is_quiet)
        message("the GPU is simulated (%" PRIu64 " x %s, seed %" PRIu64 ")", settings.devices,
                format_size(settings.memory_bytes).text, settings.seed);
    execvp(argv[optind], argv + optind);
    message("cannot run %s: %s", argv[optind], strerror(errno));
    return errno == ENOENT ? EXIT_NO_SUCH_COMMAND : EXIT_CANNOT_RUN;
}
