/* Wrappers for memsets, and for the stream operations on single words. */
#include "shim/api/copying.h"

CUresult wrap_fill_8(CUdeviceptr to, unsigned char value, size_t count)
{
    struct call call = copying(copy_fill(to, 0, value, sizeof value, count, 1));
    return FORWARD(&call, wrap_fill_8, to, value, count);
}

CUresult wrap_fill_8_async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream)
{
    struct call call = copying_on(stream, copy_fill(to, 0, value, sizeof value, count, 1));
    return FORWARD(&call, wrap_fill_8_async, to, value, count, stream);
}

CUresult wrap_fill_2d_8(CUdeviceptr to, size_t pitch, unsigned char value, size_t count,
                        size_t rows)
{
    struct call call = copying(copy_fill(to, pitch, value, sizeof value, count, rows));
    return FORWARD(&call, wrap_fill_2d_8, to, pitch, value, count, rows);
}

CUresult wrap_fill_2d_8_async(CUdeviceptr to, size_t pitch, unsigned char value, size_t count,
                              size_t rows, CUstream stream)
{
    struct call call = copying_on(stream, copy_fill(to, pitch, value, sizeof value, count, rows));
    return FORWARD(&call, wrap_fill_2d_8_async, to, pitch, value, count, rows, stream);
}

CUresult wrap_fill_16(CUdeviceptr to, unsigned short value, size_t count)
{
    struct call call = copying(copy_fill(to, 0, value, sizeof value, count, 1));
    return FORWARD(&call, wrap_fill_16, to, value, count);
}

CUresult wrap_fill_16_async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream)
{
    struct call call = copying_on(stream, copy_fill(to, 0, value, sizeof value, count, 1));
    return FORWARD(&call, wrap_fill_16_async, to, value, count, stream);
}

CUresult wrap_fill_2d_16(CUdeviceptr to, size_t pitch, unsigned short value, size_t count,
                         size_t rows)
{
    struct call call = copying(copy_fill(to, pitch, value, sizeof value, count, rows));
    return FORWARD(&call, wrap_fill_2d_16, to, pitch, value, count, rows);
}

CUresult wrap_fill_2d_16_async(CUdeviceptr to, size_t pitch, unsigned short value, size_t count,
                               size_t rows, CUstream stream)
{
    struct call call = copying_on(stream, copy_fill(to, pitch, value, sizeof value, count, rows));
    return FORWARD(&call, wrap_fill_2d_16_async, to, pitch, value, count, rows, stream);
}

CUresult wrap_fill_32(CUdeviceptr to, unsigned value, size_t count)
{
    struct call call = copying(copy_fill(to, 0, value, sizeof value, count, 1));
    return FORWARD(&call, wrap_fill_32, to, value, count);
}

CUresult wrap_fill_32_async(CUdeviceptr to, unsigned value, size_t count, CUstream stream)
{
    struct call call = copying_on(stream, copy_fill(to, 0, value, sizeof value, count, 1));
    return FORWARD(&call, wrap_fill_32_async, to, value, count, stream);
}

CUresult wrap_fill_2d_32(CUdeviceptr to, size_t pitch, unsigned value, size_t count, size_t rows)
{
    struct call call = copying(copy_fill(to, pitch, value, sizeof value, count, rows));
    return FORWARD(&call, wrap_fill_2d_32, to, pitch, value, count, rows);
}

CUresult wrap_fill_2d_32_async(CUdeviceptr to, size_t pitch, unsigned value, size_t count,
                               size_t rows, CUstream stream)
{
    struct call call = copying_on(stream, copy_fill(to, pitch, value, sizeof value, count, rows));
    return FORWARD(&call, wrap_fill_2d_32_async, to, pitch, value, count, rows, stream);
}

CUresult wrap_write_value_32(CUstream stream, CUdeviceptr to, cuuint32_t value, unsigned flags)
{
    struct call call = copying_on(stream, copy_fill(to, 0, value, sizeof value, 1, 1));
    return FORWARD(&call, wrap_write_value_32, stream, to, value, flags);
}

CUresult wrap_wait_value_32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags)
{
    struct call call = call_on(&copy_call, stream);
    call.copies.only = (struct step){.kind = STEP_ORDER, .awaited_word = address};
    call.copies.is_asynchronous = true;
    return FORWARD(&call, wrap_wait_value_32, stream, address, value, flags);
}

CUresult wrap_write_value_64(CUstream stream, CUdeviceptr to, cuuint64_t value, unsigned flags)
{
    struct call call = copying_on(stream, copy_fill(to, 0, value, sizeof value, 1, 1));
    return FORWARD(&call, wrap_write_value_64, stream, to, value, flags);
}

CUresult wrap_wait_value_64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags)
{
    struct call call = call_on(&copy_call, stream);
    call.copies.only = (struct step){.kind = STEP_ORDER, .awaited_word = address};
    call.copies.is_asynchronous = true;
    return FORWARD(&call, wrap_wait_value_64, stream, address, value, flags);
}
