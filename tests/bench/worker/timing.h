/* Time-boxed samples on pinned cores. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <algorithm>
#include <chrono>
#include <cstdint>

struct Sample {
    uint64_t steps;
    double seconds;
};

inline double now() {
    auto since_boot = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double>(since_boot).count();
}

/* Runs `step` until either limit. Batches grow so that reading the clock costs nothing. */
template <typename Step> Sample repeat(Sample limit, Step step) {
    Sample done{0, 0};
    double start = now();
    for (uint64_t batch = 1; done.steps < limit.steps && done.seconds < limit.seconds;) {
        batch = std::min(batch, limit.steps - done.steps);
        for (uint64_t i = 0; i < batch; i++)
            step();
        double before = done.seconds;
        done = {done.steps + batch, now() - start};
        if (done.seconds - before < 200e-6)
            batch *= 2;
    }
    return done;
}

/* Pins the calling thread to the process's nth core from the last, the same in every worker. */
void pin_to_core(unsigned nth);

#endif
