/* kvcache: decodes tokens with a toy transformer, and prints a line for each. Each line depends on
 * the whole KV cache, so a wrong value on the GPU shows in the output. */
#include <getopt.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>
#include <time.h>

#include "model.h"

enum {
    DEFAULT_TOKENS = 32,
    MAX_DELAY_MS = 60000
};

struct options {
    unsigned tokens, delay_ms;
    bool help;
};

static void print_usage(FILE *stream)
{
    fprintf(stream,
            "usage: kvcache [--tokens N] [--delay MS]\n"
            "Decode tokens with a toy transformer on the first GPU.\n"
            "  --tokens N   how many, up to %d (default %d)\n"
            "  --delay MS   milliseconds to sleep after each (default 0)\n",
            MAX_TOKENS, DEFAULT_TOKENS);
}

static bool parse_number(const char *option, const char *text, long limit, unsigned *number)
{
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < 0 || value > limit) {
        fprintf(stderr, "kvcache: %s takes a number from 0 to %ld, not '%s'\n", option, limit,
                text);
        return false;
    }
    *number = (unsigned)value;
    return true;
}

static bool parse_option(int letter, const char *value, struct options *options)
{
    switch (letter) {
    case 't':
        return parse_number("--tokens", value, MAX_TOKENS, &options->tokens);
    case 'd':
        return parse_number("--delay", value, MAX_DELAY_MS, &options->delay_ms);
    case 'h':
        options->help = true;
        return true;
    default:
        return false;
    }
}

static bool parse_options(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {{"tokens", required_argument, NULL, 't'},
                                          {"delay", required_argument, NULL, 'd'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    for (int letter; (letter = getopt_long(argc, argv, "h", known, NULL)) != -1;)
        if (!parse_option(letter, optarg, options))
            return false;
    if (optind < argc)
        fprintf(stderr, "kvcache: unexpected argument '%s'\n", argv[optind]);
    return optind == argc;
}

static CUresult decode(const struct options *options)
{
    const struct timespec delay = {options->delay_ms / 1000, options->delay_ms % 1000 * 1000000L};
    struct model model;
    TRY(model_load(&model));

    for (unsigned i = 0; i < options->tokens; i++) {
        struct choice choice;
        TRY(model_step(&model, &choice));
        /* Nine digits show every bit of a float. */
        printf("%3u  token %3u  score %#.9g\n", i, choice.token, choice.score);
        fflush(stdout);
        nanosleep(&delay, NULL);
    }

    uint64_t checksum;
    TRY(model_cache_checksum(&model, &checksum));
    printf("cache checksum %016" PRIx64 "\n", checksum);
    return CUDA_SUCCESS;
}

static CUresult decode_on_first_device(const struct options *options)
{
    CUdevice device;
    char name[256];
    TRY(cuInit(0));
    TRY(cuDeviceGet(&device, 0));
    TRY(cuDeviceGetName(name, sizeof name, device));
    fprintf(stderr, "kvcache: running on %s\n", name);

    CUcontext context;
    TRY(cuDevicePrimaryCtxRetain(&context, device));
    TRY(cuCtxSetCurrent(context));
    TRY(decode(options));
    return cuDevicePrimaryCtxRelease(device);
}

int main(int argc, char **argv)
{
    struct options options = {.tokens = DEFAULT_TOKENS};
    if (!parse_options(argc, argv, &options)) {
        print_usage(stderr);
        return EX_USAGE;
    }
    if (options.help) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }

    CUresult result = decode_on_first_device(&options);
    if (result == CUDA_SUCCESS)
        return EXIT_SUCCESS;
    const char *reason = NULL;
    cuGetErrorString(result, &reason);
    fprintf(stderr, "kvcache: CUDA error %d: %s\n", result, reason ? reason : "unknown");
    return EXIT_FAILURE;
}
