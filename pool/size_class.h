/* Block sizes lie on a grid, one bucket per step, so the first occupied bucket is the best fit.
 * The steps are 512 B up to 1 MiB, 64 KiB up to 64 MiB and 2 MiB above. Sizes past about 2 GiB
 * share the last bucket, which is searched: few such blocks fit anywhere. */
#ifndef POOLSHIM_SIZE_CLASS_H
#define POOLSHIM_SIZE_CLASS_H

#include <stdint.h>

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

enum { POOL_BUCKETS = 4096 };

/* No machine has this much, and sums and percentages of such sizes cannot overflow. */
#define POOL_LARGEST_REQUEST (UINT64_C(1) << 48)

static inline uint64_t round_up(uint64_t size, uint64_t power_of_two) {
    return (size + power_of_two - 1) & ~(power_of_two - 1);
}

static inline uint64_t size_on_grid(uint64_t size) {
    return round_up(size, size <= MIB ? 512 : size <= 64 * MIB ? 64 * KIB : 2 * MIB);
}

static inline unsigned size_bucket(uint64_t grid_size) {
    if (grid_size <= MIB)
        return (unsigned)(grid_size / 512);
    if (grid_size <= 64 * MIB)
        return 2048 + (unsigned)((grid_size - MIB) / (64 * KIB));
    uint64_t bucket = 3056 + (grid_size - 64 * MIB) / (2 * MIB);
    return bucket < POOL_BUCKETS ? (unsigned)bucket : POOL_BUCKETS - 1;
}

#endif
