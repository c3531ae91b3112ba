/* One side of the benchmark: a CUDA program that knows nothing of the shim and takes its turn on
 * command. Usage: worker [LIBRARY]. Each line of input gets one line of JSON:
 *
 *   open SPEC                  start a workload; SPEC is ALLOCATOR WORKLOAD NUMBER LENGTH
 *   run STEPS SECONDS          go on with it until either limit
 *   close                      free everything
 *   floor STEPS SECONDS        time cuCtxSynchronize on the idle device
 *   memory SPEC STEPS SECONDS  run a new workload, reading the memory in use after every step
 */
#include <cinttypes>
#include <cuda_runtime.h>
#include <iostream>
#include <sstream>

#include "library.h"
#include "meter.h"
#include "tests/gpu/programs/check.h"
#include "workload.h"

namespace {

struct Spec {
    std::string allocator, workload;
    size_t number = 0, length = 0;
};

struct Job {
    std::unique_ptr<Allocator> allocator;
    std::unique_ptr<Workload> workload;

    Job(const Spec &spec, const std::string &library)
        : allocator(make_allocator(spec.allocator, library)) {
        /* An allocator's start-up is paid once a process, and is timed by the `once` rows. */
        allocator->release(allocator->allocate(256), 256);
        workload = make_workload(spec.workload, spec.number, spec.length, *allocator);
    }
};

Spec read_spec(std::istream &words) {
    Spec spec;
    if (!(words >> spec.allocator >> spec.workload >> spec.number >> spec.length))
        throw std::runtime_error("expected ALLOCATOR WORKLOAD NUMBER LENGTH");
    return spec;
}

Sample read_limit(std::istream &words) {
    Sample limit{};
    if (!(words >> limit.steps >> limit.seconds))
        throw std::runtime_error("expected STEPS SECONDS");
    return limit;
}

void print_sample(Sample sample) {
    printf("{\"steps\": %" PRIu64 ", \"seconds\": %.9f}\n", sample.steps, sample.seconds);
}

Sample time_floor(Sample limit) {
    static auto *synchronize = Library("libcuda.so.1").function<int()>("cuCtxSynchronize");
    return repeat(limit, [] { CHECK(synchronize()); });
}

void print_memory(std::istream &words, const std::string &library) {
    Spec spec = read_spec(words);
    auto *used = spec.allocator == "pinned" ? host_bytes_used : device_bytes_used;
    int64_t before = used(), most = before;
    Job job(spec, library);
    Sample done = repeat(read_limit(words), [&] {
        job.workload->step();
        most = std::max(most, used());
    });
    printf("{\"steps\": %" PRIu64 ", \"held\": %" PRId64 ", \"live\": %zu}\n", done.steps,
           most - before, job.workload->peak_live_bytes());
}

void obey(std::istream &words, std::unique_ptr<Job> &job, const std::string &library) {
    std::string command;
    words >> command;
    if (command == "open" || command == "close") {
        job.reset();
        if (command == "open")
            job = std::make_unique<Job>(read_spec(words), library);
        puts("{}");
    } else if (command == "run" && job) {
        print_sample(job->workload->run(read_limit(words)));
    } else if (command == "floor") {
        print_sample(time_floor(read_limit(words)));
    } else if (command == "memory") {
        print_memory(words, library);
    } else {
        throw std::runtime_error("cannot " + command);
    }
}

void introduce() {
    cudaDeviceProp card;
    int driver;
    CHECK(cudaFree(nullptr));
    CHECK(cudaGetDeviceProperties(&card, 0));
    CHECK(cudaDriverGetVersion(&driver));
    printf("{\"card\": \"%s\", \"cuda\": \"%d.%d\"}\n", card.name, driver / 1000,
           driver % 1000 / 10);
}

} // namespace

int main(int argc, char **argv) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    introduce();
    pin_to_core(0); /* only now, so that the driver's threads stay off this core */
    std::unique_ptr<Job> job;
    for (std::string line; std::getline(std::cin, line);) {
        std::istringstream words(line);
        try {
            obey(words, job, argc > 1 ? argv[1] : "");
        } catch (const std::exception &error) {
            printf("error: %s\n", error.what());
        }
    }
}
