/* Another tool that watches the driver's allocations, as UCX does. */
#include <cuda.h>
#include <dlfcn.h>

_Atomic int interposed_allocations, interposed_frees;

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
    interposed_allocations++;
    return NEXT(cuMemAlloc_v2)(address, size);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                 CUstream stream) {
    interposed_allocations++;
    return NEXT(cuMemAllocFromPoolAsync)(address, size, pool, stream);
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    interposed_frees += address != 0;
    return NEXT(cuMemFree_v2)(address);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    interposed_frees++;
    return NEXT(cuMemFreeAsync)(address, stream);
}
