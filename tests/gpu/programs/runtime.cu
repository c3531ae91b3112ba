/* Each of the runtime's allocating calls, ten times. Built with static and with shared cudart. */
#include "fill.h"

static void device_memory(unsigned seed) {
    void *block;
    CHECK(cudaMalloc(&block, 4 * MIB)); /* site: malloc */
    use("malloc", block, 4 * MIB, seed);
    CHECK(cudaFree(block));

    size_t pitch;
    CHECK(cudaMallocPitch(&block, &pitch, 1000, 300)); /* site: pitch */
    use("pitch", block, pitch * 300, seed);
    CHECK(cudaFree(block));

    cudaPitchedPtr volume;
    CHECK(cudaMalloc3D(&volume, make_cudaExtent(700, 30, 40))); /* site: 3d */
    use("3d", volume.ptr, volume.pitch * 30 * 40, seed);
    CHECK(cudaFree(volume.ptr));
}

static void use_pinned(const char *name, void *host, size_t size, unsigned seed) {
    void *mapped;
    unsigned flags;
    CHECK(cudaHostGetDevicePointer(&mapped, host, 0));
    CHECK(cudaHostGetFlags(&flags, host));
    printf("%s: flags %u\n", name, flags);
    use(name, mapped, size, seed);
}

static void pinned_memory(unsigned seed) {
    void *block;
    CHECK(cudaMallocHost(&block, MIB)); /* site: malloc-host */
    use_pinned("malloc host", block, MIB, seed);
    CHECK(cudaFreeHost(block));

    CHECK(cudaHostAlloc(&block, MIB, cudaHostAllocWriteCombined)); /* site: host-alloc */
    use_pinned("host alloc", block, MIB, seed);
    CHECK(cudaFreeHost(block));
}

static void uncached_memory(unsigned seed) {
    void *block;
    CHECK(cudaMallocAsync(&block, 2 * MIB, nullptr)); /* site: async */
    use("async", block, 2 * MIB, seed);
    CHECK(cudaFreeAsync(block, nullptr));

    CHECK(cudaMallocManaged(&block, 64 * KIB)); /* site: managed */
    use("managed", block, 64 * KIB, seed);
    CHECK(cudaFree(block));
}

int main() {
    void *kept;
    CHECK(cudaMalloc(&kept, 12344)); /* site: leak */
    for (unsigned seed = 0; seed < 10; seed++) {
        device_memory(seed);
        pinned_memory(seed);
        uncached_memory(seed);
    }
    use("kept", kept, 12344, 0);
}
