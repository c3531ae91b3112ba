/* A program linked to the driver that includes poolshim.h. It is valid C and C++. */
#include <cuda.h>
#include <poolshim.h>
#include <stdio.h>

int main(void) {
    CUcontext context;
    CUdeviceptr block;
    poolshim_stats stats;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        return 1;
    poolshim_tag_push("loop");
    for (int i = 0; i < 10; i++)
        if (cuMemAlloc(&block, 4096) || cuMemFree(block))
            return 2;
    poolshim_tag_pop();
    if (poolshim_get_stats(POOLSHIM_DEVICE, &stats, sizeof stats) == POOLSHIM_NOT_LOADED)
        puts("not loaded");
    else
        printf("%d calls, %d hits\n", (int)stats.calls, (int)stats.hits);
    return 0;
}
