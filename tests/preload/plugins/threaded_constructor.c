/* Makes the process's first allocation on a thread that its constructor waits for. */
#include <cuda.h>
#include <pthread.h>

int constructor_status = -1;

static void *allocate(void *context) {
    CUdeviceptr block;
    if (cuCtxSetCurrent(context) == CUDA_SUCCESS)
        constructor_status = (int)cuMemAlloc(&block, 4096);
    return NULL;
}

__attribute__((constructor)) static void start(void) {
    CUcontext context;
    pthread_t thread;
    if (!cuCtxGetCurrent(&context) && !pthread_create(&thread, NULL, allocate, context))
        pthread_join(thread, NULL);
}
