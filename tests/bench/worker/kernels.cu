#include "kernels.h"

#include <thrust/device_vector.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>

struct Scramble {
    __host__ __device__ int operator()(unsigned index) const {
        return (int)(index * 2654435761u);
    }
};

static __global__ void increment(unsigned *values, size_t count) {
    size_t index = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count)
        values[index]++;
}

void launch_increment(void *device, size_t count) {
    increment<<<(unsigned)((count + 255) / 256), 256>>>(static_cast<unsigned *>(device), count);
}

void build_and_sort(size_t count) {
    thrust::device_vector<int> values(count);
    thrust::tabulate(values.begin(), values.end(), Scramble{});
    thrust::sort(values.begin(), values.end());
}
