/* A libcuda.so.1 that does nothing, as fast as it can, so that only the shim's time is left.
 * It has one device without memory pools, and its addresses lead nowhere. One thread only. */
#include <cuda.h>
#include <stdio.h>

#include "idle_driver.h"

#define CAPACITY ((size_t)80 << 30)

static CUdeviceptr next_address = (CUdeviceptr)1 << 40;
static unsigned long allocations;

unsigned long idle_driver_allocations(void) {
    return allocations;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    *address = next_address;
    next_address += (size + 511) & ~(size_t)511;
    allocations++;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    return address ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

#define ANSWER(function, parameters, ...) \
    CUresult function parameters {        \
        __VA_ARGS__;                      \
        return CUDA_SUCCESS;              \
    }

/* clang-format off */
ANSWER(cuCtxSynchronize, (void), (void)0)
ANSWER(cuCtxGetCurrent, (CUcontext *context), *context = (CUcontext)&allocations)
ANSWER(cuCtxGetId, (CUcontext context, unsigned long long *id), (void)context, *id = 1)
ANSWER(cuCtxGetDevice, (CUdevice *device), *device = 0)
ANSWER(cuCtxSetCurrent, (CUcontext context), (void)context)
ANSWER(cuCtxPushCurrent, (CUcontext context), (void)context)
ANSWER(cuCtxPopCurrent, (CUcontext *context), (void)context)
ANSWER(cuDeviceGet, (CUdevice *device, int ordinal), *device = ordinal)
ANSWER(cuDeviceGetName, (char *name, int size, CUdevice device),
       (void)device, snprintf(name, (size_t)size, "idle driver"))
ANSWER(cuDeviceGetAttribute, (int *value, CUdevice_attribute attribute, CUdevice device),
       (void)device, *value = attribute == CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)
ANSWER(cuDeviceTotalMem, (size_t *total, CUdevice device), (void)device, *total = CAPACITY)
ANSWER(cuMemGetInfo, (size_t *unused, size_t *total), *unused = *total = CAPACITY)
ANSWER(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *mode), (void)mode)
ANSWER(cuStreamCreate, (CUstream *stream, unsigned flags),
       (void)flags, *stream = (CUstream)&allocations)
ANSWER(cuStreamSynchronize, (CUstream stream), (void)stream)
ANSWER(cuEventCreate, (CUevent *event, unsigned flags), (void)flags, *event = (CUevent)&allocations)
/* clang-format on */
