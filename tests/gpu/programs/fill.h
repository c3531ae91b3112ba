/* A kernel that fills memory from a seed, and a checksum of what it left. */
#ifndef TESTS_FILL_H
#define TESTS_FILL_H

#include <vector>

#include "check.h"

static __global__ void fill_kernel(unsigned *words, size_t count, unsigned seed) {
    size_t index = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count)
        words[index] = (unsigned)index * 2654435761u + seed;
}

inline void fill(void *memory, size_t size, unsigned seed, cudaStream_t stream = nullptr) {
    size_t count = size / sizeof(unsigned);
    fill_kernel<<<(unsigned)(count + 255) / 256, 256, 0, stream>>>((unsigned *)memory, count, seed);
}

inline unsigned checksum(const void *memory, size_t size) {
    std::vector<unsigned> words(size / sizeof(unsigned));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(words.data(), memory, size, cudaMemcpyDefault));
    unsigned sum = 0;
    for (unsigned word : words)
        sum = sum * 31 + word;
    return sum;
}

inline void use(const char *name, void *memory, size_t size, unsigned seed) {
    fill(memory, size, seed);
    CHECK(cudaGetLastError());
    printf("%s: %zu bytes, checksum %08x\n", name, size, checksum(memory, size));
}

#endif
