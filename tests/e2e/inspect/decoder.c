/* decoder TOKENS [NAME TAG]...
 * Runs the kvcache example's model, and after token N saves its own copy of every layer's cache as
 * the file cache-N. With a name and a tag for each layer it commits them as regions, with the
 * position embedding as an immutable one. With TEST_HOLD it waits at the end. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "examples/kvcache/model.h"
#include "shim/pkft.h"

#define REQUIRE(condition) require(condition, #condition)

enum {
    CACHE_BYTES = sizeof(float) * MAX_TOKENS * ENTRY_WIDTH,
    WAIT_MS = 300000
};

static void require(bool condition, const char *text)
{
    if (condition)
        return;
    fprintf(stderr, "decoder: not so: %s\n", text);
    exit(EXIT_FAILURE);
}

static void protect(struct pkft *run, const struct model *model, char **words)
{
    struct pkft_region region = {.size = sizeof region,
                                 .name = "positions",
                                 .address = model->positions,
                                 .length = sizeof(float) * MAX_TOKENS * WIDTH,
                                 .kind = PKFT_IMMUTABLE};
    REQUIRE(pkft_protect(run, &region) == 0);
    for (size_t i = 0; i < LAYERS; i++) {
        region = (struct pkft_region){.size = sizeof region,
                                      .name = words[2 * i],
                                      .tag = words[2 * i + 1],
                                      .address = model->layers[i].cache,
                                      .length = CACHE_BYTES};
        REQUIRE(pkft_protect(run, &region) == 0);
    }
}

static void save_caches(const struct model *model)
{
    static char bytes[CACHE_BYTES];
    char name[32];
    snprintf(name, sizeof name, "cache-%u", model->length);
    FILE *file = fopen(name, "w");
    REQUIRE(file);
    for (size_t i = 0; i < LAYERS; i++) {
        REQUIRE(cuMemcpyDtoH(bytes, model->layers[i].cache, sizeof bytes) == CUDA_SUCCESS);
        REQUIRE(fwrite(bytes, sizeof bytes, 1, file) == 1);
    }
    REQUIRE(fclose(file) == 0);
}

int main(int argc, char **argv)
{
    struct pkft *run = NULL;
    REQUIRE(argc == 2 || (argc == 2 + 2 * LAYERS && pkft_open(NULL, &run) == 0));

    CUcontext context;
    struct model model;
    struct choice choice;
    REQUIRE(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
    REQUIRE(model_load(&model) == CUDA_SUCCESS);
    if (run)
        protect(run, &model, argv + 2);
    while (model.length < strtoul(argv[1], NULL, 10)) {
        REQUIRE(model_step(&model, &choice) == CUDA_SUCCESS);
        save_caches(&model);
        uint64_t step = UINT64_C(10) * model.length;
        REQUIRE(!run || (!pkft_commit(run, NULL, step, &choice, sizeof choice) &&
                         !pkft_wait(run, step, WAIT_MS)));
    }
    for (size_t i = 0; i < LAYERS; i++)
        printf("%llu\n", model.layers[i].cache);
    fflush(stdout);
    while (getenv("TEST_HOLD"))
        pause();
    REQUIRE(!run || pkft_close(run, PKFT_FINISHED) == 0);
    return 0;
}
