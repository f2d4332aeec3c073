/* The linking calls. Their inputs must hold PTX, and their output is a fatbin of PTX. */
#include "tests/simgpu/api/module.h"

#include <stdlib.h>

#include "ptxrewrite/parser.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/api/jit.h"
#include "tests/simgpu/base/report.h"
#include "tests/simgpu/linker/linker.h"

struct link {
    struct jit_logs logs;
    struct ptx_tuning register_limit; /* without a value if there is none */
    ARRAY(struct ptx_module *) inputs;
    bool is_complete;
    struct buffer output; /* empty if linking failed */
};

static void destroy(void *object)
{
    struct link *link = object;
    for (size_t i = 0; i < link->inputs.count; i++)
        ptx_module_release(link->inputs.items[i]);
    free(link->inputs.items);
    buffer_release(&link->output);
    free(link);
}

static CUresult find_link(CUlinkState handle, struct link **link)
{
    *link = handle_find(handle, HANDLE_LINK);
    return *link ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult api_link_create(unsigned count, CUjit_option *names, void **values, CUlinkState *handle)
{
    struct link link = {0};
    TRY(valid_if(handle));
    TRY(jit_read_options(count, names, values, &link.logs));
    for (unsigned i = 0; i < count; i++)
        if (names[i] == CU_JIT_MAX_REGISTERS && (unsigned)(uintptr_t)values[i])
            link.register_limit = (struct ptx_tuning){
                .name = "maxnreg", .value_count = 1, .values = {(unsigned)(uintptr_t)values[i]}};
    *handle = handle_new(HANDLE_LINK, must_copy(&link, sizeof link), NULL, destroy);
    return CUDA_SUCCESS;
}

CUresult api_link_destroy(CUlinkState handle)
{
    struct link *link;
    TRY(find_link(handle, &link));
    handle_destroy(handle);
    return CUDA_SUCCESS;
}

/* A kernel's own bounds outrank the option. */
static void limit_registers(struct ptx_module *input, struct ptx_tuning *limit)
{
    for (struct ptx_statement *each = input->statements; each; each = each->next)
        if (each->kind == PTX_STATEMENT_FUNCTION && each->function->is_kernel &&
            !each->function->tunings)
            each->function->tunings = limit;
}

static CUresult add_input(struct link *link, CUjitInputType type, const void *image, size_t length,
                          struct error *error)
{
    if (type > CU_JIT_INPUT_FATBINARY) {
        error_set(error, 0, "the simulated GPU links only PTX, cubins and fatbins");
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    struct buffer ptx = {0};
    struct ptx_module *input;
    CUresult result = module_extract_ptx(image, length, &ptx, error);
    if (result == CUDA_SUCCESS && ptx_parse(ptx.bytes, ptx.length, &input, error) < 0)
        result = CUDA_ERROR_INVALID_PTX;
    buffer_release(&ptx);
    TRY(result);
    if (link->register_limit.value_count)
        limit_registers(input, &link->register_limit);
    must(ARRAY_PUSH(&link->inputs, input));
    return CUDA_SUCCESS;
}

CUresult api_link_add(CUlinkState handle, CUjitInputType type, void *image, size_t length,
                      const char *name, unsigned count, CUjit_option *names, void **values)
{
    struct link *link;
    struct jit_logs unused;
    TRY(find_link(handle, &link));
    TRY(jit_read_options(count, names, values, &unused));
    TRY(valid_if(image && length > 0 && type < CU_JIT_NUM_INPUT_TYPES && !link->is_complete));
    struct error error = {""};
    CUresult result = add_input(link, type, image, length, &error);
    error_set(&error, 0, "%s: %s", name ? name : "input", error.text);
    return jit_conclude(&link->logs, result, error.text);
}

CUresult api_link_add_file(CUlinkState handle, CUjitInputType type, const char *path,
                           unsigned count, CUjit_option *names, void **values)
{
    TRY(valid_if(path));
    struct buffer file = {0};
    CUresult result =
        buffer_read_file(&file, path) < 0
            ? CUDA_ERROR_FILE_NOT_FOUND
            : api_link_add(handle, type, file.bytes, file.length, path, count, names, values);
    buffer_release(&file);
    return result;
}

/* The image goes with the link's state. */
CUresult api_link_complete(CUlinkState handle, void **image, size_t *length)
{
    struct link *link;
    TRY(find_link(handle, &link));
    TRY(valid_if(image && link->inputs.count > 0));
    struct error error = {"an earlier attempt failed"};
    if (!link->is_complete)
        link_modules(link->inputs.items, link->inputs.count, &link->output, &error);
    link->is_complete = true;
    *image = link->output.bytes;
    if (length)
        *length = link->output.length;
    return jit_conclude(&link->logs, *image ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN, error.text);
}
