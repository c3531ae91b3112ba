/* A plugin linked to the driver, as a Python extension may be. */
#include <cuda.h>

CUresult linked_allocate(CUdeviceptr *address, size_t size) {
    return cuMemAlloc(address, size);
}

CUresult linked_free(CUdeviceptr address) {
    return cuMemFree(address);
}
