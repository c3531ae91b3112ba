#include "workload.h"

#include <atomic>
#include <cmath>
#include <cuda_runtime.h>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "kernels.h"
#include "tests/gpu/programs/check.h"

Sample Workload::run(Sample limit) {
    double start = now();
    uint64_t steps = repeat(limit, [this] { step(); }).steps;
    CHECK(cudaDeviceSynchronize());
    double seconds = now() - start;
    CHECK(cudaGetLastError());
    return {steps, seconds};
}

namespace {

struct Pair : Workload {
    Allocator &allocator;
    size_t size;

    Pair(Allocator &from, size_t bytes) : allocator(from), size(bytes) {}
    void step() override {
        allocator.release(allocator.allocate(size), size);
    }
};

/* With a neighbour alive the driver keeps the small blocks' 2 MiB page mapped. */
struct PairWithNeighbour : Pair {
    using Pair::Pair;
    void *neighbour = allocator.allocate(size);

    ~PairWithNeighbour() override {
        allocator.release(neighbour, size);
    }
};

struct PairWithLaunch : Pair {
    using Pair::Pair;

    void step() override {
        void *block = allocator.allocate(size);
        launch_increment(block, 1);
        allocator.release(block, size);
    }
};

/* A step is one pair by any thread, so the figure is the inverse of the total throughput. */
struct ThreadedPairs : Pair {
    using Pair::Pair;
    static constexpr unsigned thread_count = 8;

    Sample run(Sample limit) override {
        std::atomic<unsigned> ready{0};
        std::atomic<uint64_t> steps{0};
        double starts[thread_count], ends[thread_count];
        std::vector<std::thread> threads;
        for (unsigned i = 0; i < thread_count; i++)
            threads.emplace_back([&, i] {
                prepare_thread(i);
                for (ready++; ready < thread_count;)
                    std::this_thread::yield();
                starts[i] = now();
                steps += repeat(limit, [this] { step(); }).steps;
                ends[i] = now();
            });
        for (std::thread &thread : threads)
            thread.join();
        return {steps, *std::max_element(ends, ends + thread_count) -
                           *std::min_element(starts, starts + thread_count)};
    }
    void prepare_thread(unsigned index) {
        pin_to_core(index);
        CHECK(cudaFree(nullptr));
        step();
    }
};

struct Sort : Workload {
    size_t count;

    explicit Sort(size_t bytes) : count(bytes / sizeof(int)) {}
    void step() override {
        build_and_sort(count);
    }
};

struct Frame : Pair {
    using Pair::Pair;

    void step() override {
        void *staging;
        CHECK(cudaMallocHost(&staging, size));
        void *device = allocator.allocate(size);
        CHECK(cudaMemcpy(device, staging, size, cudaMemcpyHostToDevice));
        launch_increment(device, size / sizeof(int));
        CHECK(cudaMemcpy(staging, device, size, cudaMemcpyDeviceToHost));
        allocator.release(device, size);
        CHECK(cudaFreeHost(staging));
    }
};

/* Each step frees the block in a random slot and puts one of the next size there. */
struct Sequence : Workload {
    struct Request {
        uint32_t slot, size;
    };
    struct Block {
        void *address;
        size_t size;
    };
    /* Of a random fraction, and of the fraction of the sequence that has passed. */
    using Size = double(double random, double progress);

    Allocator &allocator;
    std::vector<Block> slots;
    std::vector<Request> requests;
    size_t next = 0, live = 0, peak = 0;

    Sequence(Allocator &from, size_t slot_count, size_t length, Size *size)
        : allocator(from), slots(slot_count) {
        std::mt19937 random(1);
        for (size_t i = 0; i < length; i++) {
            size_t slot = i < slot_count ? i : random() % slot_count;
            double bytes = size(std::ldexp((double)random(), -32), (double)i / (double)length);
            requests.push_back({(uint32_t)slot, (uint32_t)std::max(bytes, 1.0)});
        }
    }
    ~Sequence() override {
        for (Block &block : slots)
            release(block);
    }
    void release(Block &block) {
        if (block.address)
            allocator.release(block.address, block.size);
        live -= block.size;
    }
    void step() override {
        Request request = requests[next];
        next = next + 1 == requests.size() ? 0 : next + 1;
        release(slots[request.slot]);
        slots[request.slot] = {allocator.allocate(request.size), request.size};
        live += request.size;
        peak = std::max(peak, live);
    }
    size_t peak_live_bytes() const override {
        return peak;
    }
};

double log_uniform(double random, double) {
    return std::exp2(8 + 18 * random);
}

double uniform(double random, double) {
    return 64.0 * MIB * random;
}

double growing(double, double progress) {
    return (1 + 63 * progress) * MIB;
}

} // namespace

std::unique_ptr<Workload> make_workload(const std::string &name, size_t number, size_t length,
                                        Allocator &allocator) {
    if (name == "pair")
        return std::make_unique<Pair>(allocator, number);
    if (name == "neighbour")
        return std::make_unique<PairWithNeighbour>(allocator, number);
    if (name == "launch")
        return std::make_unique<PairWithLaunch>(allocator, number);
    if (name == "threads")
        return std::make_unique<ThreadedPairs>(allocator, number);
    if (name == "sort")
        return std::make_unique<Sort>(number);
    if (name == "frame")
        return std::make_unique<Frame>(allocator, number);
    if (name == "log-uniform")
        return std::make_unique<Sequence>(allocator, number, length, log_uniform);
    if (name == "uniform")
        return std::make_unique<Sequence>(allocator, number, length, uniform);
    if (name == "growing")
        return std::make_unique<Sequence>(allocator, number, length, growing);
    throw std::runtime_error("no workload is called " + name);
}
