// Ways in which programs allocate. The argument picks one; its line is marked with its name.
#include <thrust/device_vector.h>

#include <cstring>
#include <functional>
#include <memory>
#include <vector>

#define NOT_INLINED __attribute__((noinline))

// Keeps a call from becoming a jump.
static volatile int calls;

NOT_INLINED void plain() {
    void *block;
    cudaMalloc(&block, 4096); // plain
    calls++;
}

NOT_INLINED void typed() {
    float *block;
    cudaMalloc(&block, 4096); // typed
    calls++;
}

NOT_INLINED void pinned() {
    float *block;
    cudaMallocHost(&block, 4096); // pinned
    calls++;
}

extern "C" NOT_INLINED void cudaMallocChecked() {
    void *block;
    cudaMalloc(&block, 4096); // cudaMallocChecked
    calls++;
}

namespace solver {
static inline __attribute__((always_inline)) void inlined() {
    void *block;
    cudaMalloc(&block, 4096); // inlined
    calls++;
}

template <class Vector> NOT_INLINED std::unique_ptr<Vector> make() {
    auto made = std::make_unique<Vector>(1000); // make
    calls++;
    return made;
}
} // namespace solver

struct DeviceBuffer {
    NOT_INLINED DeviceBuffer() {
        cudaMalloc(&block, 4096); // DeviceBuffer
        calls++;
    }
    char *block;
};

int main(int argc, char **argv) {
    auto picked = [&](const char *name) { return argc > 1 && !strcmp(argv[1], name); };
    std::function<void()> lambda = [] {
        void *block;
        cudaMalloc(&block, 4096); // lambda
        calls++;
    };
    if (picked("plain"))
        plain();
    if (picked("typed"))
        typed();
    if (picked("pinned"))
        pinned();
    if (picked("cudaMallocChecked"))
        cudaMallocChecked();
    if (picked("inlined"))
        solver::inlined();
    if (picked("make"))
        solver::make<thrust::device_vector<int>>();
    if (picked("DeviceBuffer"))
        std::vector<DeviceBuffer>(2).clear();
    if (picked("lambda"))
        lambda();
    return 1;
}
