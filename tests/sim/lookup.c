/* cuGetProcAddress: the newest variant of a name that the caller's version knows. */
#include "tests/sim/driver.h"

typedef void (*entry_point)(void);

#define ENTRY(name, suffix, since) \
    { #name, since, (entry_point)name##suffix, NULL }
#define PER_THREAD(name, suffix, since) \
    { #name, since, (entry_point)name##suffix, (entry_point)name##suffix##_ptsz }

/* A name's variants are in order of age. */
static const struct {
    const char *name;
    int since;
    entry_point legacy, per_thread;
} entries[] = {
    ENTRY(cuArray3DCreate, _v2, 3020),
    ENTRY(cuArrayCreate, _v2, 3020),
    ENTRY(cuArrayDestroy, , 2000),
    ENTRY(cuCtxCreate, _v2, 3020),
    ENTRY(cuCtxCreate, _v3, 11040),
    ENTRY(cuCtxCreate, _v4, 12050),
    ENTRY(cuCtxDestroy, , 2000),
    ENTRY(cuCtxDestroy, _v2, 4000),
    ENTRY(cuCtxDetach, , 2000),
    ENTRY(cuCtxDisablePeerAccess, , 4000),
    ENTRY(cuCtxEnablePeerAccess, , 4000),
    ENTRY(cuCtxGetCurrent, , 4000),
    ENTRY(cuCtxGetDevice, , 2000),
    ENTRY(cuCtxGetDevice, _v2, 13000),
    ENTRY(cuCtxGetId, , 12000),
    ENTRY(cuCtxPopCurrent, _v2, 4000),
    ENTRY(cuCtxPushCurrent, _v2, 4000),
    ENTRY(cuCtxRecordEvent, , 12050),
    ENTRY(cuCtxSetCurrent, , 4000),
    ENTRY(cuCtxSynchronize, , 2000),
    ENTRY(cuCtxSynchronize, _v2, 13000),
    ENTRY(cuCtxWaitEvent, , 12050),
    ENTRY(cuDeviceCanAccessPeer, , 4000),
    ENTRY(cuDeviceGet, , 2000),
    ENTRY(cuDeviceGetAttribute, , 2000),
    ENTRY(cuDeviceGetCount, , 2000),
    ENTRY(cuDeviceGetDefaultMemPool, , 11020),
    ENTRY(cuDeviceGetName, , 2000),
    ENTRY(cuDeviceGetUuid, _v2, 11040),
    ENTRY(cuDevicePrimaryCtxGetState, , 7000),
    ENTRY(cuDevicePrimaryCtxRelease, , 7000),
    ENTRY(cuDevicePrimaryCtxRelease, _v2, 11000),
    ENTRY(cuDevicePrimaryCtxReset, , 7000),
    ENTRY(cuDevicePrimaryCtxReset, _v2, 11000),
    ENTRY(cuDevicePrimaryCtxRetain, , 7000),
    ENTRY(cuDeviceTotalMem, _v2, 3020),
    ENTRY(cuDriverGetVersion, , 2020),
    ENTRY(cuEventCreate, , 2000),
    ENTRY(cuEventDestroy, _v2, 4000),
    ENTRY(cuEventQuery, , 2000),
    PER_THREAD(cuEventRecord, , 2000),
    ENTRY(cuEventSynchronize, , 2000),
    ENTRY(cuGetProcAddress, , 11030),
    ENTRY(cuGetProcAddress, _v2, 12000),
    ENTRY(cuGraphCreate, , 10000),
    ENTRY(cuGraphDestroy, , 10000),
    ENTRY(cuGraphExecDestroy, , 10000),
    ENTRY(cuGraphInstantiateWithFlags, , 11040),
    PER_THREAD(cuGraphLaunch, , 10000),
    ENTRY(cuInit, , 2000),
    ENTRY(cuIpcCloseMemHandle, , 4010),
    ENTRY(cuIpcGetMemHandle, , 4010),
    ENTRY(cuIpcOpenMemHandle, , 4010),
    ENTRY(cuIpcOpenMemHandle, _v2, 11000),
    PER_THREAD(cuLaunchKernel, , 4000),
    ENTRY(cuMemAddressFree, , 10020),
    ENTRY(cuMemAddressReserve, , 10020),
    ENTRY(cuMemAlloc, , 2000),
    PER_THREAD(cuMemAllocAsync, , 11020),
    PER_THREAD(cuMemAllocFromPoolAsync, , 11020),
    ENTRY(cuMemAllocHost, _v2, 3020),
    ENTRY(cuMemAllocManaged, , 6000),
    ENTRY(cuMemAllocPitch, _v2, 3020),
    ENTRY(cuMemAlloc, _v2, 3020),
    ENTRY(cuMemCreate, , 10020),
    ENTRY(cuMemFree, , 2000),
    PER_THREAD(cuMemFreeAsync, , 11020),
    ENTRY(cuMemFreeHost, , 2000),
    ENTRY(cuMemFree, _v2, 3020),
    ENTRY(cuMemGetAddressRange, _v2, 3020),
    ENTRY(cuMemGetInfo, _v2, 3020),
    ENTRY(cuMemHostAlloc, , 2020),
    ENTRY(cuMemHostGetDevicePointer, _v2, 3020),
    ENTRY(cuMemHostGetFlags, , 2030),
    ENTRY(cuMemHostRegister, _v2, 6050),
    ENTRY(cuMemMap, , 10020),
    ENTRY(cuMemPoolCreate, , 11020),
    ENTRY(cuMemPoolDestroy, , 11020),
    ENTRY(cuMemPoolExportPointer, , 11020),
    ENTRY(cuMemPoolExportToShareableHandle, , 11020),
    ENTRY(cuMemPoolGetAttribute, , 11020),
    ENTRY(cuMemPoolImportFromShareableHandle, , 11020),
    ENTRY(cuMemPoolImportPointer, , 11020),
    ENTRY(cuMemPoolSetAccess, , 11020),
    ENTRY(cuMemPoolSetAttribute, , 11020),
    ENTRY(cuMemPoolTrimTo, , 11020),
    ENTRY(cuMemRelease, , 10020),
    ENTRY(cuMemUnmap, , 10020),
    ENTRY(cuMemcpyDtoD, _v2, 3020),
    PER_THREAD(cuMemcpyDtoHAsync, _v2, 3020),
    ENTRY(cuMemcpyDtoH, _v2, 3020),
    PER_THREAD(cuMemcpyHtoDAsync, _v2, 3020),
    ENTRY(cuMemcpyHtoD, _v2, 3020),
    PER_THREAD(cuMemsetD8Async, , 3020),
    ENTRY(cuMemsetD8, _v2, 3020),
    ENTRY(cuMipmappedArrayCreate, , 5000),
    ENTRY(cuMipmappedArrayDestroy, , 5000),
    ENTRY(cuModuleGetFunction, , 2000),
    ENTRY(cuModuleGetGlobal, _v2, 3020),
    ENTRY(cuModuleLoadData, , 2000),
    ENTRY(cuModuleLoadDataEx, , 2010),
    ENTRY(cuModuleUnload, , 2000),
    ENTRY(cuPointerGetAttribute, , 4000),
    ENTRY(cuPointerGetAttributes, , 7000),
    ENTRY(cuPointerSetAttribute, , 6000),
    PER_THREAD(cuStreamBeginCapture, , 10000),
    PER_THREAD(cuStreamBeginCaptureToGraph, , 12030),
    PER_THREAD(cuStreamBeginCapture, _v2, 10010),
    ENTRY(cuStreamCreate, , 2000),
    ENTRY(cuStreamDestroy, _v2, 4000),
    PER_THREAD(cuStreamEndCapture, , 10000),
    PER_THREAD(cuStreamGetCtx, , 9020),
    PER_THREAD(cuStreamIsCapturing, , 10000),
    PER_THREAD(cuStreamQuery, , 2000),
    PER_THREAD(cuStreamSynchronize, , 2000),
    PER_THREAD(cuStreamWaitEvent, , 3020),
    ENTRY(cuThreadExchangeStreamCaptureMode, , 10010),
};

/* clang-format off */
#define PROFILED_CALLS(X) \
    X(cuGetProcAddress_v2, (const char *a, void **b, int c, cuuint64_t d, \
                            CUdriverProcAddressQueryResult *e), (a, b, c, d, e)) \
    X(cuMemAlloc_v2, (CUdeviceptr *a, size_t b), (a, b)) \
    X(cuMemFree_v2, (CUdeviceptr a), (a)) \
    X(cuMemHostAlloc, (void **a, size_t b, unsigned c), (a, b, c)) \
    X(cuMemFreeHost, (void *a), (a)) \
    X(cuMemAllocAsync, (CUdeviceptr *a, size_t b, CUstream c), (a, b, c)) \
    X(cuMemAllocAsync_ptsz, (CUdeviceptr *a, size_t b, CUstream c), (a, b, c)) \
    X(cuMemFreeAsync, (CUdeviceptr a, CUstream b), (a, b)) \
    X(cuMemFreeAsync_ptsz, (CUdeviceptr a, CUstream b), (a, b)) \
    X(cuDevicePrimaryCtxReset, (CUdevice a), (a))
/* clang-format on */

#define DEFINE_DETOUR(name, parameters, arguments) \
    static CUresult detour_##name parameters {     \
        return name arguments;                     \
    }
PROFILED_CALLS(DEFINE_DETOUR)

static entry_point detour_if_profiled(entry_point exported) {
#define DETOUR_ROW(name, parameters, arguments) {(entry_point)name, (entry_point)detour_##name},
    static const entry_point detours[][2] = {PROFILED_CALLS(DETOUR_ROW)};
    const char *profiled = getenv("SIM_PROFILED");
    for (size_t i = 0; profiled && *profiled == '1' && i < sizeof detours / sizeof *detours; i++)
        if (detours[i][0] == exported)
            return detours[i][1];
    return exported;
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *result) {
    VALID(name && function && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    VALID(version <= DRIVER_VERSION);
    CUdriverProcAddressQueryResult outcome = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    entry_point found = NULL;
    bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
        if (strcmp(name, entries[i].name) != 0)
            continue;
        outcome = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        if (entries[i].since <= version)
            found = per_thread && entries[i].per_thread ? entries[i].per_thread : entries[i].legacy;
    }
    found = detour_if_profiled(found);
    memcpy(function, &found, sizeof found);
    if (result)
        *result = found ? CU_GET_PROC_ADDRESS_SUCCESS : outcome;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags) {
    TRY(cuGetProcAddress_v2(name, function, version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
