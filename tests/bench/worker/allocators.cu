#include "allocator.h"

#include <cstdint>
#include <cub/util_allocator.cuh>

#include "library.h"
#include "tests/gpu/programs/check.h"

namespace {

struct Plain : Allocator {
    void *allocate(size_t size) override {
        void *block;
        CHECK(cudaMalloc(&block, size));
        return block;
    }
    void release(void *block, size_t) override {
        CHECK(cudaFree(block));
    }
};

struct Pinned : Allocator {
    void *allocate(size_t size) override {
        void *block;
        CHECK(cudaMallocHost(&block, size));
        return block;
    }
    void release(void *block, size_t) override {
        CHECK(cudaFreeHost(block));
    }
};

struct Async : Allocator {
    cudaMemPool_t pool;

    Async() {
        uint64_t keep_everything = UINT64_MAX;
        CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
        CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_everything));
    }
    ~Async() override {
        CHECK(cudaDeviceSynchronize());
        CHECK(cudaMemPoolTrimTo(pool, 0));
    }
    void *allocate(size_t size) override {
        void *block;
        CHECK(cudaMallocAsync(&block, size, nullptr));
        return block;
    }
    void release(void *block, size_t) override {
        CHECK(cudaFreeAsync(block, nullptr));
    }
};

struct Cub : Allocator {
    /* Powers of two from 256 B to 128 MiB, with no limit on what is kept. */
    cub::CachingDeviceAllocator cache{2, 8, 27};

    void *allocate(size_t size) override {
        void *block;
        CHECK(cache.DeviceAllocate(&block, size));
        return block;
    }
    void release(void *block, size_t) override {
        CHECK(cache.DeviceFree(block));
    }
};

/* Through the C functions of its stable ABI, so that neither its headers nor Python are needed. */
struct Torch : Allocator {
    int32_t (*raw_alloc)(uint64_t, void **);
    int32_t (*raw_delete)(void *);

    explicit Torch(const Library &torch)
        : raw_alloc(torch.function<int32_t(uint64_t, void **)>(
              "aoti_torch_cuda_caching_allocator_raw_alloc")),
          raw_delete(
              torch.function<int32_t(void *)>("aoti_torch_cuda_caching_allocator_raw_delete")) {
        initialise(torch);
    }
    /* The allocator is set up by the first CUDA tensor. */
    static void initialise(const Library &torch) {
        using Empty = int32_t(int64_t, int64_t *, int64_t *, int32_t, int32_t, int32_t, void **);
        int32_t type = torch.function<int32_t()>("aoti_torch_dtype_float32")();
        int32_t cuda = torch.function<int32_t()>("aoti_torch_device_type_cuda")();
        Empty *empty = torch.function<Empty>("aoti_torch_empty_strided");
        int64_t one = 1;
        void *tensor;
        CHECK(empty(1, &one, &one, type, cuda, 0, &tensor));
        CHECK(torch.function<int32_t(void *)>("aoti_torch_delete_tensor_object")(tensor));
    }
    void *allocate(size_t size) override {
        void *block;
        CHECK(raw_alloc(size, &block));
        return block;
    }
    void release(void *block, size_t) override {
        CHECK(raw_delete(block));
    }
};

} // namespace

std::unique_ptr<Allocator> make_allocator(const std::string &name, const std::string &library) {
    if (name == "plain")
        return std::make_unique<Plain>();
    if (name == "pinned")
        return std::make_unique<Pinned>();
    if (name == "async")
        return std::make_unique<Async>();
    if (name == "cub")
        return std::make_unique<Cub>();
    if (name == "torch")
        return std::make_unique<Torch>(Library(library));
    if (name == "rmm")
        return std::unique_ptr<Allocator>(Library(library).function<Allocator *()>("new_rmm")());
    throw std::runtime_error("no allocator is called " + name);
}
