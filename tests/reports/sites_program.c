/* Allocates through the driver in known ways: sites_program SCENARIO [PLUGIN].
 * Each line that tests look for is marked with a name. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOT_INLINED __attribute__((noinline))

enum { MIB = 1 << 20 };

static void check(CUresult status) {
    if (status != CUDA_SUCCESS)
        abort();
}

static inline __attribute__((always_inline)) void scratch(void) {
    CUdeviceptr block;
    check(cuMemAlloc(&block, 4 * MIB)); /* scratch */
    check(cuMemFree(block));
}

static NOT_INLINED void stage(void) {
    void *block;
    check(cuMemHostAlloc(&block, MIB, 0)); /* stage */
    scratch();
    check(cuMemFreeHost(block));
}

static NOT_INLINED void hold(size_t size) {
    CUdeviceptr block;
    check(cuMemAlloc(&block, size)); /* hold */
}

static void work(void) {
    hold(16 * MIB);
    for (int i = 0; i < 200; i++) {
        scratch();
        stage();
    }
}

static NOT_INLINED void ask_too_much(void) {
    CUdeviceptr block;
    hold(16 * MIB);
    for (int i = 0; i < 1000; i++)
        if (cuMemAlloc(&block, (size_t)1 << 40) != CUDA_ERROR_OUT_OF_MEMORY) /* ask_too_much */
            abort();
}

static void visit_plugin(const char *path) {
    void *plugin = dlopen(path, RTLD_NOW);
    if (!plugin)
        abort();
    ((void (*)(void))dlsym(plugin, "plugin_allocate"))();
    if (dlclose(plugin) != 0 || chdir("/") != 0)
        abort();
}

int main(int argc, char **argv) {
    CUcontext context;
    check(argc > 1 ? cuInit(0) : CUDA_ERROR_INVALID_VALUE);
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    if (!strcmp(argv[1], "oom"))
        ask_too_much();
    else if (!strcmp(argv[1], "plugin"))
        visit_plugin(argv[2]);
    else if (strcmp(argv[1], "idle") != 0)
        work();
    if (!strcmp(argv[1], "release"))
        check(cuDevicePrimaryCtxRelease(0));
    return !strcmp(argv[1], "linger") && getchar() != EOF;
}
