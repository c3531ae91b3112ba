#include "meter.h"

#include <cuda_runtime.h>
#include <fstream>

#include "library.h"
#include "tests/gpu/programs/check.h"

namespace {

/* Declared here because some toolkits come without nvml.h. */
struct Nvml {
    struct Memory {
        unsigned long long total, free, used;
    };
    Library library{"libnvidia-ml.so.1"};
    int (*get_memory)(void *, Memory *) =
        library.function<int(void *, Memory *)>("nvmlDeviceGetMemoryInfo");
    void *device = nullptr;

    Nvml() {
        char bus[32];
        CHECK(cudaDeviceGetPCIBusId(bus, sizeof bus, 0));
        auto find = library.function<int(char *, void **)>("nvmlDeviceGetHandleByPciBusId_v2");
        if (library.function<int()>("nvmlInit_v2")() != 0 || find(bus, &device) != 0)
            throw std::runtime_error("NVML does not know the card");
    }
};

} // namespace

int64_t device_bytes_used() {
    static Nvml nvml;
    Nvml::Memory memory;
    if (nvml.get_memory(nvml.device, &memory) != 0)
        throw std::runtime_error("NVML does not tell this card's memory use");
    return (int64_t)memory.used;
}

int64_t host_bytes_used() {
    int64_t mapped = 0, resident = 0;
    std::ifstream("/proc/self/statm") >> mapped >> resident;
    return resident * sysconf(_SC_PAGESIZE);
}
