/* Probes of what another thread may do while one captures a stream in global mode. */
#include "tests/gpu/probes/mapping.h"

static CUstream other_stream;
static CUevent other_event;

static _Noreturn void conclude_capture(void (*action)(void), CUresult assumed)
{
    CUgraph graph;
    CUstream stream;
    gpu_open();
    CHECK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    other_stream = new_stream();
    other_event = new_event();
    CHECK(cuEventRecord(other_event, other_stream));

    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch(gpu.store, stream, gpu.word, 1);
    in_other_thread(action);
    CUresult result = cuStreamEndCapture(stream, &graph);
    conclude(result == assumed, "ending the capture gave %s", result_name(result));
}

static void relax(void)
{
    CHECK(
        cuThreadExchangeStreamCaptureMode(&(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_RELAXED}));
}

static void allocate(void)
{
    CUdeviceptr address;
    cuMemAlloc(&address, 1);
}

PROBE(capture, allocation, FEARED, "another thread's allocation invalidates a capture")
{
    conclude_capture(allocate, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

static void query_event(void)
{
    cuEventQuery(other_event);
}

PROBE(capture, event_query, FEARED, "another thread's event query invalidates a capture")
{
    conclude_capture(query_event, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

static void synchronise_relaxed(void)
{
    relax();
    cuCtxSynchronize();
}

PROBE(capture, context_sync, FEARED, "cuCtxSynchronize invalidates it in relaxed mode too")
{
    conclude_capture(synchronise_relaxed, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

static void use_legacy_stream_relaxed(void)
{
    relax();
    cuMemsetD8Async(gpu.word, 0, 1, CU_STREAM_LEGACY);
}

PROBE(capture, legacy_stream, FEARED, "using the legacy stream invalidates it in relaxed mode too")
{
    conclude_capture(use_legacy_stream_relaxed, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

static void act_as_pkft(void)
{
    relax();
    CUdeviceptr address = new_mapping(0);
    launch(gpu.store, other_stream, address, 1);
    CHECK(cuEventRecord(other_event, other_stream));
    while (cuStreamQuery(other_stream) == CUDA_ERROR_NOT_READY)
        clock_sleep_ns(100 * MICROSECOND);
    CHECK(cuEventQuery(other_event));
    CHECK(cuMemUnmap(address, GRANULE_BYTES));
}

PROBE(capture, relaxed_thread, RELIED_ON,
      "a relaxed thread may map memory, launch and poll in a non-blocking stream")
{
    conclude_capture(act_as_pkft, CUDA_SUCCESS);
}
