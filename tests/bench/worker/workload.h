/* What the benchmark times. Requests come from a fixed seed, so every side gets the same ones. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include "allocator.h"
#include "timing.h"

struct Workload {
    virtual ~Workload() = default;
    virtual void step() = 0;
    /* The time includes the device's finishing whatever the steps left queued. */
    virtual Sample run(Sample limit);
    virtual size_t peak_live_bytes() const {
        return 0;
    }
};

/* `number` is the bytes of a pair, or the live blocks of a sequence; `length` is a sequence's. */
std::unique_ptr<Workload> make_workload(const std::string &name, size_t number, size_t length,
                                        Allocator &allocator);

#endif
