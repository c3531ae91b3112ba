/* Makes and destroys a cuFFT plan for each of five transforms. */
#include <cuda_runtime.h>
#include <cufft.h>
#include <vector>

#include "check.h"

static void transform(std::vector<cufftComplex> &signal) {
    size_t size = signal.size() * sizeof signal[0];
    cufftComplex *device;
    cufftHandle plan;
    CHECK(cudaMalloc(&device, size)); /* site: signal */
    CHECK(cudaMemcpy(device, signal.data(), size, cudaMemcpyHostToDevice));
    CHECK(cufftPlan1d(&plan, (int)signal.size(), CUFFT_C2C, 1)); /* site: plan */
    CHECK(cufftExecC2C(plan, device, device, CUFFT_FORWARD));
    CHECK(cudaMemcpy(signal.data(), device, size, cudaMemcpyDeviceToHost));
    CHECK(cufftDestroy(plan));
    CHECK(cudaFree(device));
}

int main() {
    for (size_t period = 3; period < 8; period++) {
        std::vector<cufftComplex> signal(1 << 20);
        for (size_t i = 0; i < signal.size(); i++)
            signal[i] = {(float)(i % period), 1};
        transform(signal);
        double energy = 0;
        for (cufftComplex bin : signal)
            energy += (double)bin.x * bin.x + (double)bin.y * bin.y;
        printf("period %zu: energy %a\n", period, energy);
    }
}
