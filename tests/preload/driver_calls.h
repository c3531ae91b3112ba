/* The driver's functions, fetched as the CUDA runtime fetches them: one dlsym for
 * cuGetProcAddress_v2, which is asked for itself and then for everything else. */
#ifndef POOLSHIM_DRIVER_CALLS_H
#define POOLSHIM_DRIVER_CALLS_H

#include <cuda.h>

/* clang-format off */
#define DRIVER_CALLS(X) \
    X(Init) X(DeviceGetCount) X(DeviceTotalMem) X(DeviceCanAccessPeer) X(DevicePrimaryCtxRetain) \
    X(DevicePrimaryCtxRelease) X(DevicePrimaryCtxGetState) X(CtxDestroy) X(CtxGetCurrent) \
    X(CtxSetCurrent) X(CtxEnablePeerAccess) X(CtxDisablePeerAccess) X(StreamCreate) \
    X(StreamDestroy) X(StreamSynchronize) X(StreamBeginCapture) X(StreamEndCapture) \
    X(StreamIsCapturing) X(ThreadExchangeStreamCaptureMode) X(GraphInstantiateWithFlags) \
    X(GraphLaunch) X(GraphDestroy) X(GraphExecDestroy) X(MemAlloc) X(MemAllocPitch) X(MemFree) \
    X(MemHostAlloc) X(MemAllocHost) X(MemFreeHost) X(MemGetInfo) X(MemGetAddressRange) \
    X(MemHostGetFlags) X(MemHostGetDevicePointer) X(PointerGetAttribute) X(PointerGetAttributes) \
    X(PointerSetAttribute) X(MemAllocAsync) X(MemAllocFromPoolAsync) X(MemFreeAsync) \
    X(MemAllocManaged) X(MemCreate) X(MemRelease) X(MemPoolGetAttribute) X(ArrayCreate) \
    X(Array3DCreate) X(ArrayDestroy) X(MipmappedArrayCreate) X(MipmappedArrayDestroy) \
    X(MemcpyDtoH) X(MemcpyHtoDAsync) X(ModuleLoadData) X(ModuleUnload) X(ModuleGetFunction) \
    X(ModuleGetGlobal) X(LaunchKernel) X(IpcGetMemHandle) X(IpcOpenMemHandle) \
    X(IpcCloseMemHandle) X(CtxSynchronize) X(MemAddressReserve) X(MemMap) \
    X(MemUnmap) X(EventCreate) X(EventDestroy) X(MemHostRegister)
/* clang-format on */

typedef CUresult lookup_function(const char *, void **, int, cuuint64_t,
                                 CUdriverProcAddressQueryResult *);

#define DRIVER_MEMBER(name) __typeof__(cu##name) *name;
typedef struct {
    DRIVER_CALLS(DRIVER_MEMBER)
    lookup_function *GetProcAddress;
    CUresult (*CtxCreate)(CUcontext *, unsigned, CUdevice);
    CUresult (*DevicePrimaryCtxReset)(CUdevice); /* the version that cudaDeviceReset uses */
} driver_calls;

/* `per_thread` has the per-thread default stream; `raw` goes behind the shim's back. */
extern driver_calls cu, per_thread, raw;
extern void *driver_library;

/* glibc's own dlsym, which no preloaded library sees. */
void *unhooked_dlsym(void *library, const char *name);

void fetch_driver_calls(void);

#endif
