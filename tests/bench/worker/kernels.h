/* The benchmark's device code. */
#ifndef BENCH_KERNELS_H
#define BENCH_KERNELS_H

#include <cstddef>

/* Launches a kernel that adds one to each int. */
void launch_increment(void *device, size_t count);

/* Builds and sorts a thrust::device_vector. */
void build_and_sort(size_t count);

#endif
