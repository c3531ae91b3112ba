/* The allocators that the benchmark compares. "plain" is cudaMalloc and cudaFree, the one that runs
 * both bare and preloaded; the others need a change to a program's source. All use the default
 * stream, and a new one starts empty, except PyTorch's, which lasts as long as the process. */
#ifndef BENCH_ALLOCATOR_H
#define BENCH_ALLOCATOR_H

#include <cstddef>
#include <memory>
#include <string>

struct Allocator {
    virtual ~Allocator() = default;
    virtual void *allocate(size_t size) = 0;
    virtual void release(void *block, size_t size) = 0;
};

/* plain, pinned, async, cub, rmm or torch. The last two are loaded from `library`. */
std::unique_ptr<Allocator> make_allocator(const std::string &name, const std::string &library);

#endif
