/* Takes note of each fatbin as the program starts, without touching the driver, and loads it as a
 * library when one of its kernels or variables is first used. */
#include "tests/simgpu/cudart/registry.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/map.h"
#include "common/message.h"
#include "tests/simgpu/cudart/compiler.h"

struct image {
    void *fatbin; /* first, because nvcc's handle is a pointer to this */
    CUlibrary library;
    struct symbol *symbols;
};

struct symbol {
    struct symbol *next;
    struct image *image;
    const void *host;
    const char *name;
    bool is_kernel;
    CUkernel kernel;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map symbols;

/* Registration has no way to report a failure. */
static void require_memory(bool has_memory)
{
    if (has_memory)
        return;
    message("libcudart has no memory to register the program's device code");
    abort();
}

void **__cudaRegisterFatBinary(void *fatbin)
{
    struct image *image = calloc(1, sizeof *image);
    require_memory(image);
    image->fatbin = fatbin;
    return (void **)image;
}

void __cudaRegisterFatBinaryEnd(void **handle)
{
    (void)handle;
}

static void add(void **handle, const void *host, const char *name, bool is_kernel)
{
    struct image *image = (struct image *)handle;
    struct symbol *symbol = malloc(sizeof *symbol);
    require_memory(symbol);
    *symbol = (struct symbol){image->symbols, image, host, name, is_kernel, NULL};
    image->symbols = symbol;

    pthread_mutex_lock(&lock);
    require_memory(map_put(&symbols, (uintptr_t)host, symbol) == 0);
    pthread_mutex_unlock(&lock);
}

void __cudaRegisterFunction(void **handle, const void *host, const char *alias, const char *name)
{
    (void)alias;
    add(handle, host, name, true);
}

void __cudaRegisterVar(void **handle, const void *host, const char *alias, const char *name)
{
    (void)alias;
    add(handle, host, name, false);
}

void __cudaUnregisterFatBinary(void **handle)
{
    struct image *image = (struct image *)handle;
    pthread_mutex_lock(&lock);
    while (image->symbols) {
        struct symbol *symbol = image->symbols;
        image->symbols = symbol->next;
        /* Several fatbins may register one instance of a template. */
        if (map_get(&symbols, (uintptr_t)symbol->host) == symbol)
            map_remove(&symbols, (uintptr_t)symbol->host);
        free(symbol);
    }
    pthread_mutex_unlock(&lock);

    if (image->library) /* at exit the driver may be gone already, and refuses */
        driver_entries()->cuLibraryUnload_entry(image->library);
    free(image);
}

static cudaError_t load(struct image *image)
{
    CUlibraryOption option = CU_LIBRARY_BINARY_IS_PRESERVED;
    void *yes = (void *)1;
    if (image->library)
        return cudaSuccess;
    return DRIVER(cuLibraryLoadData, &image->library, image->fatbin, NULL, NULL, 0, &option, &yes,
                  1);
}

char __cudaInitModule(void **handle)
{
    pthread_mutex_lock(&lock);
    cudaError_t result = load((struct image *)handle);
    pthread_mutex_unlock(&lock);
    return result == cudaSuccess ? 1 : 0;
}

static cudaError_t find_locked(const void *host, bool is_kernel, struct symbol **found)
{
    struct symbol *symbol = host ? map_get(&symbols, (uintptr_t)host) : NULL;
    if (!symbol || symbol->is_kernel != is_kernel)
        return is_kernel ? cudaErrorInvalidDeviceFunction : cudaErrorInvalidSymbol;
    TRY(load(symbol->image));
    if (is_kernel && !symbol->kernel)
        TRY(DRIVER(cuLibraryGetKernel, &symbol->kernel, symbol->image->library, symbol->name));
    *found = symbol;
    return cudaSuccess;
}

static cudaError_t find(const void *host, bool is_kernel, struct symbol **found)
{
    TRY(context_enter());
    pthread_mutex_lock(&lock);
    cudaError_t result = find_locked(host, is_kernel, found);
    pthread_mutex_unlock(&lock);
    return result;
}

cudaError_t registry_kernel(const void *host, CUkernel *kernel)
{
    struct symbol *symbol = NULL;
    TRY(find(host, true, &symbol));
    *kernel = symbol->kernel;
    return cudaSuccess;
}

cudaError_t registry_variable(const void *host, CUdeviceptr *address, size_t *bytes)
{
    struct symbol *symbol = NULL;
    TRY(find(host, false, &symbol));
    return DRIVER(cuLibraryGetGlobal, address, bytes, symbol->image->library, symbol->name);
}

cudaError_t cudaGetSymbolAddress(void **devPtr, const void *symbol)
{
    TRY(valid_if(devPtr));
    return registry_variable(symbol, (CUdeviceptr *)devPtr, NULL);
}

cudaError_t cudaGetSymbolSize(size_t *size, const void *symbol)
{
    TRY(valid_if(size));
    return registry_variable(symbol, NULL, size);
}
