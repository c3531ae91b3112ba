/* Every driver function that the shim wraps or calls, by its exported name.
 * Signatures are spelt out so that one build serves drivers older and newer than its headers. */
#ifndef POOLSHIM_FUNCTIONS_H
#define POOLSHIM_FUNCTIONS_H

#include <cuda.h>

#if CUDA_VERSION < 12000
#error "poolshim needs the headers of CUDA 12.0 or newer"
#endif

/* cuda.h points these at their successors, but programs and runtimes still ask for the originals.
 */
#undef cuCtxDestroy
#undef cuDevicePrimaryCtxRelease
#undef cuDevicePrimaryCtxReset
#undef cuGetProcAddress
#undef cuGraphInstantiate
#undef cuIpcOpenMemHandle
#undef cuStreamBeginCapture
#undef cuStreamDestroy

/* clang-format off */

/* Each has a hand-written hook. */
#define HOOKED_FUNCTIONS(X) \
    X(cuInit, (unsigned)) \
    X(cuGetProcAddress, (const char *, void **, int, cuuint64_t)) \
    X(cuGetProcAddress_v2, (const char *, void **, int, cuuint64_t, void *)) \
    X(cuMemAlloc_v2, (CUdeviceptr *, size_t)) \
    X(cuMemAllocPitch_v2, (CUdeviceptr *, size_t *, size_t, size_t, unsigned)) \
    X(cuMemFree_v2, (CUdeviceptr)) \
    X(cuMemHostAlloc, (void **, size_t, unsigned)) \
    X(cuMemAllocHost_v2, (void **, size_t)) \
    X(cuMemFreeHost, (void *)) \
    X(cuMemAllocManaged, (CUdeviceptr *, size_t, unsigned)) \
    X(cuMemAllocAsync, (CUdeviceptr *, size_t, CUstream)) \
    X(cuMemAllocAsync_ptsz, (CUdeviceptr *, size_t, CUstream)) \
    X(cuMemAllocFromPoolAsync, (CUdeviceptr *, size_t, CUmemoryPool, CUstream)) \
    X(cuMemAllocFromPoolAsync_ptsz, (CUdeviceptr *, size_t, CUmemoryPool, CUstream)) \
    X(cuMemFreeAsync, (CUdeviceptr, CUstream)) \
    X(cuMemFreeAsync_ptsz, (CUdeviceptr, CUstream)) \
    X(cuMemCreate, (CUmemGenericAllocationHandle *, size_t, const CUmemAllocationProp *, \
                    unsigned long long)) \
    X(cuMemRelease, (CUmemGenericAllocationHandle)) \
    X(cuMemMap, (CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long)) \
    X(cuMemUnmap, (CUdeviceptr, size_t)) \
    X(cuMemGetInfo_v2, (size_t *, size_t *)) \
    X(cuMemGetAddressRange_v2, (CUdeviceptr *, size_t *, CUdeviceptr)) \
    X(cuMemHostGetFlags, (unsigned *, void *)) \
    X(cuMemHostGetDevicePointer_v2, (CUdeviceptr *, void *, unsigned)) \
    X(cuPointerGetAttribute, (void *, CUpointer_attribute, CUdeviceptr)) \
    X(cuPointerGetAttributes, (unsigned, CUpointer_attribute *, void **, CUdeviceptr)) \
    X(cuPointerSetAttribute, (const void *, CUpointer_attribute, CUdeviceptr)) \
    X(cuMemGetHandleForAddressRange, (void *, CUdeviceptr, size_t, int, unsigned long long)) \
    X(cuIpcGetMemHandle, (CUipcMemHandle *, CUdeviceptr)) \
    X(cuIpcOpenMemHandle, (CUdeviceptr *, CUipcMemHandle, unsigned)) \
    X(cuIpcOpenMemHandle_v2, (CUdeviceptr *, CUipcMemHandle, unsigned)) \
    X(cuIpcCloseMemHandle, (CUdeviceptr)) \
    X(cuMemHostRegister_v2, (void *, size_t, unsigned)) \
    X(cuCtxCreate_v2, (CUcontext *, unsigned, CUdevice)) \
    X(cuCtxCreate_v3, (CUcontext *, void *, int, unsigned, CUdevice)) \
    X(cuCtxCreate_v4, (CUcontext *, void *, unsigned, CUdevice)) \
    X(cuCtxFromGreenCtx, (CUcontext *, void *)) \
    X(cuCtxDestroy, (CUcontext)) \
    X(cuCtxDestroy_v2, (CUcontext)) \
    X(cuCtxDetach, (CUcontext)) \
    X(cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice)) \
    X(cuDevicePrimaryCtxRelease, (CUdevice)) \
    X(cuDevicePrimaryCtxRelease_v2, (CUdevice)) \
    X(cuDevicePrimaryCtxReset, (CUdevice)) \
    X(cuDevicePrimaryCtxReset_v2, (CUdevice)) \
    X(cuCtxEnablePeerAccess, (CUcontext, unsigned)) \
    X(cuCtxDisablePeerAccess, (CUcontext)) \
    X(cuCtxWaitEvent, (CUcontext, CUevent)) \
    X(cuStreamBeginCapture, (CUstream)) \
    X(cuStreamBeginCapture_ptsz, (CUstream)) \
    X(cuStreamBeginCapture_v2, (CUstream, CUstreamCaptureMode)) \
    X(cuStreamBeginCapture_v2_ptsz, (CUstream, CUstreamCaptureMode)) \
    X(cuStreamBeginCaptureToGraph, (CUstream, CUgraph, const void *, const void *, size_t, \
                                    CUstreamCaptureMode)) \
    X(cuStreamBeginCaptureToGraph_ptsz, (CUstream, CUgraph, const void *, const void *, size_t, \
                                         CUstreamCaptureMode)) \
    X(cuStreamEndCapture, (CUstream, CUgraph *)) \
    X(cuStreamEndCapture_ptsz, (CUstream, CUgraph *)) \
    X(cuStreamDestroy, (CUstream)) \
    X(cuStreamDestroy_v2, (CUstream))

#define LAUNCH_PARAMETERS \
    CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, \
    unsigned shared, CUstream s, void **values
#define LAUNCH_ARGUMENTS f, gx, gy, gz, bx, by, bz, shared, s, values

/* These only flush the cache and try again when the driver runs out of memory. Launches and
 * function look-ups are among them because they load modules lazily and grow local memory. */
#define RETRIED_FUNCTIONS(X) \
    X(cuArrayCreate_v2, (void *a, const void *b), (a, b)) \
    X(cuArray3DCreate_v2, (void *a, const void *b), (a, b)) \
    X(cuMipmappedArrayCreate, (void *a, const void *b, unsigned c), (a, b, c)) \
    X(cuMemSetAccess, (CUdeviceptr a, size_t b, const void *c, size_t d), (a, b, c, d)) \
    X(cuCtxSetLimit, (CUlimit a, size_t b), (a, b)) \
    X(cuStreamCreate, (CUstream *a, unsigned b), (a, b)) \
    X(cuStreamCreateWithPriority, (CUstream *a, unsigned b, int c), (a, b, c)) \
    X(cuModuleLoad, (void *a, const char *b), (a, b)) \
    X(cuModuleLoadData, (void *a, const void *b), (a, b)) \
    X(cuModuleLoadDataEx, (void *a, const void *b, unsigned c, void *d, void *e), (a, b, c, d, e)) \
    X(cuModuleLoadFatBinary, (void *a, const void *b), (a, b)) \
    X(cuModuleGetFunction, (void *a, void *b, const char *c), (a, b, c)) \
    X(cuModuleGetGlobal_v2, (void *a, size_t *b, void *c, const char *d), (a, b, c, d)) \
    X(cuLibraryLoadData, (void *a, const void *b, void *c, void *d, unsigned e, void *f, void *g, \
                          unsigned h), (a, b, c, d, e, f, g, h)) \
    X(cuLibraryLoadFromFile, (void *a, const char *b, void *c, void *d, unsigned e, void *f, \
                              void *g, unsigned h), (a, b, c, d, e, f, g, h)) \
    X(cuLibraryGetModule, (void *a, void *b), (a, b)) \
    X(cuLibraryGetKernel, (void *a, void *b, const char *c), (a, b, c)) \
    X(cuLibraryGetGlobal, (void *a, size_t *b, void *c, const char *d), (a, b, c, d)) \
    X(cuKernelGetFunction, (void *a, void *b), (a, b)) \
    X(cuFuncLoad, (void *a), (a)) \
    X(cuGraphInstantiate, (void *a, void *b, void *c, char *d, size_t e), (a, b, c, d, e)) \
    X(cuGraphInstantiate_v2, (void *a, void *b, void *c, char *d, size_t e), (a, b, c, d, e)) \
    X(cuGraphInstantiateWithFlags, (void *a, void *b, unsigned long long c), (a, b, c)) \
    X(cuGraphInstantiateWithParams, (void *a, void *b, void *c), (a, b, c)) \
    X(cuGraphInstantiateWithParams_ptsz, (void *a, void *b, void *c), (a, b, c)) \
    X(cuGraphUpload, (void *a, CUstream b), (a, b)) \
    X(cuGraphUpload_ptsz, (void *a, CUstream b), (a, b)) \
    X(cuGraphLaunch, (void *a, CUstream b), (a, b)) \
    X(cuGraphLaunch_ptsz, (void *a, CUstream b), (a, b)) \
    X(cuLaunchKernel, (LAUNCH_PARAMETERS, void **extra), (LAUNCH_ARGUMENTS, extra)) \
    X(cuLaunchKernel_ptsz, (LAUNCH_PARAMETERS, void **extra), (LAUNCH_ARGUMENTS, extra)) \
    X(cuLaunchCooperativeKernel, (LAUNCH_PARAMETERS), (LAUNCH_ARGUMENTS)) \
    X(cuLaunchCooperativeKernel_ptsz, (LAUNCH_PARAMETERS), (LAUNCH_ARGUMENTS)) \
    X(cuLaunchKernelEx, (const void *a, void *b, void **c, void **d), (a, b, c, d)) \
    X(cuLaunchKernelEx_ptsz, (const void *a, void *b, void **c, void **d), (a, b, c, d))

/* The shim calls these and leaves the program's own calls alone. */
#define CALLED_FUNCTIONS(X) \
    X(cuDriverGetVersion, (int *)) \
    X(cuDeviceGet, (CUdevice *, int)) \
    X(cuDeviceGetAttribute, (int *, CUdevice_attribute, CUdevice)) \
    X(cuDeviceGetName, (char *, int, CUdevice)) \
    X(cuDeviceTotalMem_v2, (size_t *, CUdevice)) \
    X(cuDevicePrimaryCtxGetState, (CUdevice, unsigned *, int *)) \
    X(cuCtxGetCurrent, (CUcontext *)) \
    X(cuCtxSetCurrent, (CUcontext)) \
    X(cuCtxPushCurrent_v2, (CUcontext)) \
    X(cuCtxPopCurrent_v2, (CUcontext *)) \
    X(cuCtxGetId, (CUcontext, unsigned long long *)) \
    X(cuCtxGetDevice, (CUdevice *)) \
    X(cuCtxSynchronize, (void)) \
    X(cuCtxSynchronize_v2, (CUcontext)) \
    X(cuCtxRecordEvent, (CUcontext, CUevent)) \
    X(cuEventCreate, (CUevent *, unsigned)) \
    X(cuEventRecord, (CUevent, CUstream)) \
    X(cuEventQuery, (CUevent)) \
    X(cuEventSynchronize, (CUevent)) \
    X(cuEventDestroy_v2, (CUevent)) \
    X(cuStreamGetCtx, (CUstream, CUcontext *)) \
    X(cuStreamSynchronize, (CUstream)) \
    X(cuStreamIsCapturing, (CUstream, CUstreamCaptureStatus *)) \
    X(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *)) \
    X(cuMemsetD8Async, (CUdeviceptr, unsigned char, size_t, CUstream)) \
    X(cuMemPoolCreate, (CUmemoryPool *, const CUmemPoolProps *)) \
    X(cuMemPoolDestroy, (CUmemoryPool)) \
    X(cuMemPoolTrimTo, (CUmemoryPool, size_t)) \
    X(cuMemPoolGetAttribute, (CUmemoryPool, CUmemPool_attribute, void *)) \
    X(cuMemPoolSetAttribute, (CUmemoryPool, CUmemPool_attribute, void *)) \
    X(cuMemPoolSetAccess, (CUmemoryPool, const CUmemAccessDesc *, size_t)) \
    X(cuMemPoolExportToShareableHandle, (void *, CUmemoryPool, CUmemAllocationHandleType, \
                                         unsigned long long)) \
    X(cuMemPoolImportFromShareableHandle, (CUmemoryPool *, void *, CUmemAllocationHandleType, \
                                           unsigned long long)) \
    X(cuMemPoolExportPointer, (CUmemPoolPtrExportData *, CUdeviceptr)) \
    X(cuMemPoolImportPointer, (CUdeviceptr *, CUmemoryPool, CUmemPoolPtrExportData *))

/* clang-format on */

#endif
