/* RMM's pool, as a plugin: it brings its own CCCL and its own shared libraries. */
#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

#include "allocator.h"

namespace {

struct Rmm : Allocator {
    static constexpr size_t alignment = rmm::CUDA_ALLOCATION_ALIGNMENT;
    rmm::mr::pool_memory_resource pool{rmm::mr::cuda_memory_resource{}, 0};
    cuda::stream_ref stream{cudaStream_t{}};

    void *allocate(size_t size) override {
        return pool.allocate(stream, size, alignment);
    }
    void release(void *block, size_t size) override {
        pool.deallocate(stream, block, size, alignment);
    }
};

} // namespace

extern "C" Allocator *new_rmm() {
    return new Rmm;
}
