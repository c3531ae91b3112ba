/* A program with nothing to gain from a cache. Usage: once DEVICE_MIB PINNED_MIB
 * It prints the seconds that CUDA took to start, and those of its own work. */
#include <cstdlib>
#include <cuda_runtime.h>

#include "tests/gpu/programs/check.h"
#include "worker/timing.h"

int main(int argc, char **argv) {
    EXPECT(argc, 3);
    size_t device_size = strtoul(argv[1], nullptr, 10) * MIB;
    size_t pinned_size = strtoul(argv[2], nullptr, 10) * MIB;
    double start = now();
    CHECK(cudaFree(nullptr));
    double started = now();

    void *device, *pinned = nullptr;
    CHECK(cudaMalloc(&device, device_size));
    CHECK(cudaMemset(device, 1, device_size));
    if (pinned_size) {
        CHECK(cudaMallocHost(&pinned, pinned_size));
        CHECK(cudaMemcpy(pinned, device, pinned_size, cudaMemcpyDeviceToHost));
        CHECK(cudaFreeHost(pinned));
    }
    CHECK(cudaFree(device));
    printf("{\"start\": %.6f, \"work\": %.6f}\n", started - start, now() - started);
}
