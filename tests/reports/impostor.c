/* Functions with other libraries' names. Tests copy this under those libraries' file names. */
#define FUNCTION(name, symbol)           \
    int name(int value) __asm__(symbol); \
    int name(int value) {                \
        return value + __LINE__;         \
    }

FUNCTION(step, "step")
FUNCTION(setup, "setup")
FUNCTION(internal, "internal")
FUNCTION(runtime_entry, "cudaMalloc")
FUNCTION(runtime_inside, "__cudart123")
FUNCTION(fft_plan, "cufftPlan1d")
FUNCTION(blas_create, "cublasCreate_v2")
FUNCTION(torch_empty, "_ZN2at6detail10empty_cudaEl")
FUNCTION(torch_operation, "_ZN2at6native5addmmEl")
FUNCTION(torch_entry, "_ZN2at4_ops2mm4callEl")
FUNCTION(torch_shape, "_ZN2at4meta13structured_mm4metaEl")
FUNCTION(cupy_array, "__pyx_f_4cupy_5_core_4core__ndarray_init")
FUNCTION(kokkos_allocate, "_ZNK6Kokkos9CudaSpace8allocateEm")
FUNCTION(opencv_create, "_ZN2cv4cuda6GpuMat6createEiii")
FUNCTION(interpreter_call, "_PyObject_MakeTpCall")
