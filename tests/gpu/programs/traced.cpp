/* What the shim's use of CUPTI must cope with. Usage: traced ranges|bypass|subscriber */
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <string>

#include "check.h"

static void allocate(int times) {
    for (int i = 0; i < times; i++) {
        void *device, *pinned;
        CHECK(cudaMalloc(&device, MIB)); /* site: device */
        CHECK(cudaMallocHost(&pinned, MIB));
        CHECK(cudaFree(device));
        CHECK(cudaFreeHost(pinned));
    }
    printf("allocated %d times\n", times);
}

static void ranges() {
    nvtxRangePushA("before CUDA");
    allocate(2);
    nvtxRangePushA("inner");
    allocate(3);
    nvtxRangePop();
    nvtxRangePop();
    allocate(4);
}

/* glibc's own dlsym, whose answers no preloaded library has seen. */
static void *look_up_directly(void *library, const char *name) {
    void *glibc = dlopen("libdl.so.2", RTLD_NOW);
    void *found = dlvsym(glibc, "dlsym", "GLIBC_2.2.5");
    if (!found)
        found = dlvsym(glibc, "dlsym", "GLIBC_2.17");
    EXPECT(found != nullptr, true);
    return reinterpret_cast<void *(*)(void *, const char *)>(found)(library, name);
}

static void bypass() {
    allocate(2);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    auto obtain = (int (*)(void **, size_t))look_up_directly(driver, "cuMemAlloc_v2");
    auto release = (int (*)(void *))look_up_directly(driver, "cuMemFree_v2");
    for (int i = 0; i < 3; i++) {
        void *block;
        CHECK(obtain(&block, 3 * MIB)); /* site: bypass */
        CHECK(release(block));
    }
}

static void ignore_callback(void *, int, unsigned, const void *) {}

/* Takes CUPTI's one subscription before CUDA starts, as a profiler would. */
static void subscriber() {
    std::string name = "libcupti.so." + std::to_string(CUDART_VERSION / 1000);
    void *cupti = dlopen(name.c_str(), RTLD_NOW);
    if (!cupti) {
        fprintf(stderr, "%s\n", dlerror());
        _exit(77);
    }
    using Subscribe = int(void **, decltype(ignore_callback) *, void *);
    void *subscription;
    CHECK(((Subscribe *)dlsym(cupti, "cuptiSubscribe"))(&subscription, ignore_callback, nullptr));
    allocate(5);
}

int main(int argc, char **argv) {
    std::string name = argc == 2 ? argv[1] : "";
    if (name == "ranges")
        ranges();
    else if (name == "bypass")
        bypass();
    else if (name == "subscriber")
        subscriber();
    else
        return fputs("usage: traced ranges|bypass|subscriber\n", stderr), 2;
}
