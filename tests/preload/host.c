/* A program linked to the driver that includes poolshim.h. It is valid C and C++. */
#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "shim/poolshim.h"

static void *allocate_in_a_loop(void *context) {
    CUdeviceptr block;
    if (cuCtxSetCurrent((CUcontext)context))
        abort();
    poolshim_tag_push("loop");
    for (int i = 0; i < 10; i++)
        if (cuMemAlloc(&block, 4096) || cuMemFree(block))
            abort();
    poolshim_tag_pop();
    return NULL;
}

int main(void) {
    CUcontext context;
    pthread_t thread;
    poolshim_stats stats;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0))
        return 1;
    if (pthread_create(&thread, NULL, allocate_in_a_loop, context) || pthread_join(thread, NULL))
        return 2;
    if (poolshim_get_stats(POOLSHIM_DEVICE, &stats, sizeof stats) == POOLSHIM_NOT_LOADED)
        puts("not loaded");
    else
        printf("%d calls, %d hits\n", (int)stats.calls, (int)stats.hits);
    return 0;
}
