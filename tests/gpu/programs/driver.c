/* A program linked to the driver, which knows nothing of the shim: it passes frames through pinned
 * and device memory. It launches no kernel, so it also runs on the simulated driver. */
#include <cuda.h>
#include <string.h>

#include "check.h"

enum { FRAMES = 200 };

static CUdeviceptr upload(unsigned frame, size_t size) {
    void *staging;
    CUdeviceptr device;
    CHECK(cuMemHostAlloc(&staging, size, 0)); /* site: staging */
    CHECK(cuMemAlloc(&device, size));         /* site: frame */
    memset(staging, (int)frame, size);
    CHECK(cuMemcpyHtoD(device, staging, size));
    CHECK(cuMemFreeHost(staging));
    return device;
}

static unsigned download_checksum(CUdeviceptr device, size_t size) {
    unsigned char *result;
    unsigned checksum = 0;
    CHECK(cuMemAllocHost((void **)&result, size)); /* site: result */
    CHECK(cuMemcpyDtoH(result, device, size));
    for (size_t i = 0; i < size; i += 61)
        checksum = checksum * 31 + result[i];
    CHECK(cuMemFreeHost(result));
    return checksum;
}

static void start_cuda(void) {
    CUdevice device;
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
}

int main(void) {
    CUdeviceptr table;
    size_t pitch;
    unsigned checksum = 0;
    start_cuda();
    CHECK(cuMemAllocPitch(&table, &pitch, 1000, 64, 4)); /* site: table */
    for (unsigned frame = 0; frame < FRAMES; frame++) {
        size_t size = (1 + frame % 4) * 256 * KIB;
        CUdeviceptr device = upload(frame, size);
        checksum = checksum * 31 + download_checksum(device, size);
        CHECK(cuMemFree(device));
    }
    printf("checksum of %d frames: %08x, pitch %zu\n", FRAMES, checksum, pitch);
    return 0;
}
