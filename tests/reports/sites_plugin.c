#include <cuda.h>
#include <stdlib.h>

void plugin_allocate(void) {
    CUdeviceptr block;
    if (cuMemAlloc(&block, 4096) != CUDA_SUCCESS) /* plugin_allocate */
        abort();
}
