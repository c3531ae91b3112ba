/* Makes and destroys a cuBLAS handle for each of five matrix products. */
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <numeric>
#include <vector>

#include "check.h"

enum { N = 256 };

static void square(std::vector<float> &matrix) {
    const float one = 1, zero = 0;
    size_t size = matrix.size() * sizeof(float);
    float *in;
    cublasHandle_t handle;
    CHECK(cudaMalloc(&in, 2 * size)); /* site: matrices */
    float *out = in + matrix.size();
    CHECK(cudaMemcpy(in, matrix.data(), size, cudaMemcpyHostToDevice));
    CHECK(cublasCreate(&handle)); /* site: handle */
    CHECK(
        cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &one, in, N, in, N, &zero, out, N));
    CHECK(cudaMemcpy(matrix.data(), out, size, cudaMemcpyDeviceToHost));
    CHECK(cublasDestroy(handle));
    CHECK(cudaFree(in));
}

int main() {
    for (size_t period = 3; period < 8; period++) {
        std::vector<float> matrix(N * N);
        for (size_t i = 0; i < matrix.size(); i++)
            matrix[i] = (float)(i % period) / 3;
        square(matrix);
        printf("period %zu: sum %a\n", period, std::accumulate(matrix.begin(), matrix.end(), 0.0));
    }
}
