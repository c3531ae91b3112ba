/* An ordinary CUDA program, which knows nothing of the shim: it finds the distinct readings in each
 * of a stream of batches, with Thrust, staging each batch through pinned memory. */
#include <chrono>
#include <cstdint>
#include <thrust/device_vector.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <thrust/unique.h>

#include "check.h"

enum { BATCHES = 300, LEVELS = 1 << 16 };

struct Calibrate {
    const unsigned *curve;
    __host__ __device__ unsigned operator()(unsigned raw) const {
        return curve[raw % LEVELS];
    }
};

static unsigned *load_curve() {
    static unsigned host[LEVELS];
    for (unsigned level = 0; level < LEVELS; level++)
        host[level] = level * level / 7;
    unsigned *curve;
    CHECK(cudaMalloc(&curve, sizeof host)); /* site: curve */
    CHECK(cudaMemcpy(curve, host, sizeof host, cudaMemcpyHostToDevice));
    return curve;
}

static thrust::device_vector<unsigned> upload_batch(unsigned batch) {
    unsigned count = 200000 + 50000 * (batch % 7);
    unsigned *staging;
    CHECK(cudaMallocHost(&staging, count * sizeof *staging)); /* site: staging */
    for (unsigned i = 0; i < count; i++)
        staging[i] = (i + batch) * 2654435761u >> (16 + batch % 3);
    thrust::device_vector<unsigned> raw(staging, staging + count); /* site: raw */
    CHECK(cudaFreeHost(staging));
    return raw;
}

static thrust::device_vector<unsigned> find_distinct(const thrust::device_vector<unsigned> &raw,
                                                     const unsigned *curve) {
    thrust::device_vector<unsigned> readings(raw.size()); /* site: readings */
    thrust::transform(raw.begin(), raw.end(), readings.begin(), Calibrate{curve});
    thrust::sort(readings.begin(), readings.end()); /* site: sort */
    readings.resize(thrust::unique(readings.begin(), readings.end()) - readings.begin());
    return readings;
}

static uint64_t download_checksum(const thrust::device_vector<unsigned> &readings) {
    size_t size = readings.size() * sizeof(unsigned);
    unsigned *result;
    CHECK(cudaMallocHost(&result, size)); /* site: result */
    CHECK(cudaMemcpy(result, readings.data().get(), size, cudaMemcpyDeviceToHost));
    uint64_t checksum = 0;
    for (size_t i = 0; i < readings.size(); i++)
        checksum += result[i] * (i + 1);
    CHECK(cudaFreeHost(result));
    return checksum;
}

int main() {
    CHECK(cudaFree(nullptr));
    auto start = std::chrono::steady_clock::now();
    const unsigned *curve = load_curve();
    unsigned long long checksum = 0;
    for (unsigned batch = 0; batch < BATCHES; batch++)
        checksum = checksum * 31 + download_checksum(find_distinct(upload_batch(batch), curve));
    std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
    printf("checksum of %d batches: %016llx\n", BATCHES, checksum);
    printf("time: %.1f ms\n", elapsed.count());
}
