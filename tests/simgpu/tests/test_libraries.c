/* Libraries, their kernels, and linking. */
#include "tests/simgpu/tests/fixture.h"

TestSuite(libraries, .init = gpu_open, .timeout = 30);

#define HEADER ".version 8.0\n.target sm_75\n.address_size 64\n"

static CUlibrary load_library(const char *relative)
{
    CUlibrary library;
    OK(cuLibraryLoadFromFile(&library, built_path(relative), NULL, NULL, 0, NULL, NULL, 0));
    return library;
}

static CUkernel library_kernel(const char *name)
{
    CUkernel found;
    OK(cuLibraryGetKernel(&found, load_library("tests/simgpu/tests/kernels.fatbin"), name));
    return found;
}

Test(libraries, a_kernel_runs_in_each_context_with_variables_of_its_own)
{
    CUkernel advance = library_kernel("advance");
    for (int contexts = 0; contexts < 2; contexts++) {
        CUcontext context;
        OK(cuCtxCreate(&context, NULL, 0, 0));
        CUdeviceptr word = zeroed_device_words(1), counter;
        OK(launch((CUfunction)advance, 1, 1, NULL, word, 0, 0));
        cr_assert_eq(device_word(word, 0), 42);
        CUlibrary library;
        OK(cuKernelGetLibrary(&library, advance));
        OK(cuLibraryGetGlobal(&counter, NULL, library, "counter"));
        cr_assert_eq(device_word(counter, 0), 42);
        GIVES(NOT_FOUND, cuLibraryGetManaged(&counter, NULL, library, "counter"));
    }
}

Test(libraries, a_functions_attribute_overrides_its_kernels)
{
    const CUfunction_attribute shared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    CUkernel fill = library_kernel("fill");
    CUfunction function;
    int value;
    GIVES(INVALID_HANDLE, cuFuncGetAttribute(&value, shared, (CUfunction)fill));
    OK(cuKernelGetFunction(&function, fill));
    OK(cuKernelSetAttribute(shared, 70000, fill, 0));
    OK(cuFuncGetAttribute(&value, shared, function));
    cr_assert_eq(value, 70000);
    OK(cuFuncSetAttribute(function, shared, 100));
    OK(cuKernelSetAttribute(shared, 80000, fill, 0));
    OK(cuKernelGetAttribute(&value, shared, fill, 0));
    cr_assert_eq(value, 80000);
    void *arguments[] = {&fill, &fill, &value};
    GIVES(INVALID_VALUE,
          cuLaunchKernel((CUfunction)fill, 1, 1, 1, 1, 1, 1, 101, NULL, arguments, NULL));
}

Test(libraries, an_image_is_copied_unless_it_is_preserved)
{
    struct buffer image = {0};
    cr_assert_eq(buffer_read_file(&image, built_path("tests/simgpu/tests/kernels.fatbin")), 0);
    CUlibrary copied, preserved;
    CUlibraryOption option = CU_LIBRARY_BINARY_IS_PRESERVED;
    OK(cuLibraryLoadData(&copied, image.bytes, NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryLoadData(&preserved, image.bytes, NULL, NULL, 0, &option, (void *[]){(void *)1},
                         1));
    memset(image.bytes, 'x', image.length);
    CUkernel fill;
    OK(cuLibraryGetKernel(&fill, copied, "fill"));
    GIVES(INVALID_PTX, cuLibraryGetKernel(&fill, preserved, "fill"));
    buffer_release(&image);
}

Test(libraries, managed_variables_are_shared_and_outlive_a_context)
{
    CUlibrary library;
    CUcontext other;
    CUdeviceptr here, there;
    OK(cuLibraryLoadData(&library, HEADER ".global .attribute(.managed) .u32 word = 7;", NULL, NULL,
                         0, NULL, NULL, 0));
    OK(cuCtxCreate(&other, NULL, 0, 0));
    OK(cuLibraryGetManaged(&there, NULL, library, "word"));
    ++*(unsigned *)there;
    OK(cuCtxDestroy(other));
    OK(cuLibraryGetManaged(&here, NULL, library, "word"));
    cr_assert_eq(here, there);
    cr_assert_eq(*(unsigned *)here, 8);
    OK(cuLibraryUnload(library));
}

Test(libraries, its_module_has_the_same_kernels_and_goes_only_with_it)
{
    CUlibrary library = load_library("tests/simgpu/tests/kernels.ptx");
    CUmodule module;
    CUkernel kernels[2];
    CUfunction functions[2], function;
    OK(cuLibraryGetModule(&module, library));
    OK(cuLibraryEnumerateKernels(kernels, 2, library));
    OK(cuModuleEnumerateFunctions(functions, 2, module));
    OK(cuKernelGetFunction(&function, kernels[1]));
    cr_assert_eq(function, functions[1]);
    GIVES(NOT_PERMITTED, cuModuleUnload(module));
    OK(cuLibraryUnload(library));
    GIVES(INVALID_HANDLE, launch(function, 1, 1, NULL, 0, 0, 0));
    GIVES(INVALID_HANDLE, launch((CUfunction)kernels[1], 1, 1, NULL, 0, 0, 0));
}

static CUkernel unloaded;

static void get_function(void)
{
    CUfunction function;
    OK(cuKernelGetFunction(&function, unloaded));
}

Test(libraries, first_use_in_a_context_waits_for_running_kernels)
{
    struct hold hold = hold_prepare();
    hold_start(&hold, new_stream(CU_STREAM_NON_BLOCKING));
    unloaded = library_kernel("fill");
    cr_assert(outlasts(&hold, get_function));
}

/* Each input has a private variable called own. */
static char caller[] = HEADER ".extern .func (.param .b32 r) callee();\n"
                              ".extern .global .u32 theirs;\n"
                              ".global .u32 own = 1;\n"
                              ".visible .entry sum(.param .u64 out) {\n"
                              "  .reg .b32 a, b; .reg .b64 p; .param .b32 r;\n"
                              "  call (r), callee, (); ld.param.b32 a, [r];\n"
                              "  ld.global.u32 b, [own]; add.u32 a, a, b;\n"
                              "  ld.global.u32 b, [theirs]; add.u32 a, a, b;\n"
                              "  ld.param.u64 p, [out]; st.global.u32 [p], a; ret; }\n";
static char callee[] =
    HEADER ".global .u32 own = 20;\n"
           ".visible .global .u32 theirs = 300;\n"
           ".visible .func (.param .b32 r) callee() {\n"
           "  .reg .b32 a; ld.global.u32 a, [own]; st.param.b32 [r], a; ret; }\n";

static char error_log[200];

static CUresult link_texts(char **texts, void **image)
{
    static CUjit_option names[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    static void *values[] = {error_log, NULL};
    values[1] = (void *)sizeof error_log;
    CUlinkState link;
    OK(cuLinkCreate(2, names, values, &link));
    for (; *texts; texts++)
        OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, *texts, strlen(*texts), "text", 0, NULL, NULL));
    return cuLinkComplete(link, image, NULL);
}

Test(libraries, linking_joins_external_names_and_keeps_private_ones_apart)
{
    void *image;
    CUmodule module;
    CUfunction sum;
    OK(link_texts((char *[]){caller, callee, NULL}, &image));
    OK(cuModuleLoadData(&module, image));
    OK(cuModuleGetFunction(&sum, module, "sum"));
    CUdeviceptr word = zeroed_device_words(1);
    OK(launch(sum, 1, 1, NULL, word, 0, 0));
    cr_assert_eq(device_word(word, 0), 321);
}

static int registers_when_linked(uintptr_t limit)
{
    struct buffer text = {0};
    buffer_printf(&text, HEADER ".visible .entry wide() { .reg .u32 v<60>;");
    for (unsigned i = 0; i < 120; i++)
        buffer_printf(&text, i < 60 ? "ld.u32 v%u, [0];" : "st.u32 [0], v%u;", i % 60);
    buffer_printf(&text, "}");
    CUlinkState link;
    CUmodule module;
    CUfunction wide;
    void *image;
    int registers;
    OK(cuLinkCreate(1, (CUjit_option[]){CU_JIT_MAX_REGISTERS}, (void *[]){(void *)limit}, &link));
    OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, text.bytes, text.length, "wide", 0, NULL, NULL));
    buffer_release(&text);
    OK(cuLinkComplete(link, &image, NULL));
    OK(cuModuleLoadData(&module, image));
    OK(cuModuleGetFunction(&wide, module, "wide"));
    OK(cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, wide));
    return registers;
}

Test(libraries, linking_keeps_to_a_limit_on_registers)
{
    cr_assert_eq(registers_when_linked(0), 60);
    cr_assert_eq(registers_when_linked(38), 38);
}

Test(libraries, the_log_names_what_is_undefined_or_defined_twice)
{
    void *image;
    GIVES(UNKNOWN, link_texts((char *[]){caller, NULL}, &image));
    cr_assert_str_eq(error_log, "Undefined reference to 'theirs'");
    GIVES(UNKNOWN, link_texts((char *[]){caller, callee, callee, NULL}, &image));
    cr_assert_str_eq(error_log, "Multiple definition of 'callee'");
}
