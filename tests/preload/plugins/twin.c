/* Built twice, with the same code at the same offsets under two names. */
#include <cuda.h>

CUresult NAME(CUresult (*allocating)(CUdeviceptr *, size_t), CUdeviceptr *address, size_t size) {
    volatile CUresult status = allocating(address, size);
    return status;
}
