/* Two readings of the monotonic clock, in nanoseconds. The precise one costs a third of a cache
 * hit's budget or more. The coarse one moves once a scheduler tick and is several times cheaper;
 * a sum of many coarse intervals is still an unbiased measure. Never mix them in one interval. */
#ifndef POOLSHIM_CLOCK_H
#define POOLSHIM_CLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define LONGEST_TICK (10 * MILLISECOND)

static inline uint64_t clock_read(bool precise) {
    struct timespec now;
    clock_gettime(precise ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_precise(void) {
    return clock_read(true);
}

static inline struct timespec clock_timespec(uint64_t time) {
    return (struct timespec){.tv_sec = (time_t)(time / SECOND), .tv_nsec = (long)(time % SECOND)};
}

#endif
