#include "report/symbols/roles.h"

#include <string.h>

/* Each list is words that end in a space. A word matches at the start of a text, and must match
 * the whole text if it ends in '$'. */
static const char wrapper_modules[] =
    "libpoolshim. libcuda. libcudart. libcudart- libcupti. libnvidia- libc.so libc-2. libpthread. "
    "libpthread- libdl. ld-linux libstdc++. libc++. libgcc_s. libasan. libtsan. libffi. libffi- "
    "_ctypes. _cffi_backend. libc10. libc10_cuda. libkokkos librmm. libgomp. libgomp- libomp. ";
static const char wrapper_folders[] =
    "/cupy_backends/ /cupy/cuda/memory. /cupy/cuda/pinned_memory. "
    "/cuda/bindings/ ";
static const char library_modules[] =
    "libcufft libcublas libcudnn libcusolver libcusparse libcurand. libcutensor libcufile libnccl. "
    "libnpp libnvjpeg libnvinfer libnvshmem libopencv_ libmpi. libopen-pal. libucp. libuct. "
    "libuct_ ";
static const char framework_folders[] =
    "/libtorch. /libtorch_ /jax_plugins/ /jaxlib/ /cupy/_core/ /cupy/cuda/ /cupy/random/ "
    "/cupy/fft/ /cupy/linalg/ /cupy/lib/ ";

static const char runtime_entries[] =
    "cudaMalloc$ cudaMallocPitch$ cudaMalloc3D$ cudaMallocHost$ cudaHostAlloc$ cudaMallocManaged$ "
    "cudaMallocAsync$ cudaMallocAsync_ptsz$ cudaMallocFromPoolAsync$ cudaMallocFromPoolAsync_ptsz$ "
    "cudaMallocArray$ cudaMalloc3DArray$ cudaMallocMipmappedArray$ cudaMalloc< cudaMallocPitch< "
    "cudaMallocHost< cudaHostAlloc< cudaMallocManaged< cudaMallocAsync< cudaMallocFromPoolAsync< ";
static const char wrapper_functions[] =
    "libcudart_static_ __cudart cudart:: thrust:: cub:: cuda::std:: cuda::mr:: cuda::__ "
    "cuda::experimental:: std:: __gnu_cxx:: Kokkos:: rmm:: c10:: cv::cuda::GpuMat:: "
    "cv::cuda::HostMem:: _start$ ";
static const char wrapper_sources[] =
    "/include/cccl/ /include/thrust/ /thrust/detail/ /thrust/system/ /include/cub/ "
    "/include/cuda/std/ /include/c++/ /include/rmm/ /include/c10/ /Kokkos_ ";
static const char wrapper_headers[] = "cuda_runtime.h$ poolshim.h$ ";

/* The allocating entry points of libraries that may be linked statically. */
static const char library_functions[] =
    "cufftPlan cufftMakePlan cufftXtMakePlan cufftCreate$ cufftExec cublasCreate_v2$ "
    "cublasLtCreate$ "
    "cusparseCreate$ cusolverDnCreate$ curandCreateGenerator$ curandGenerate cudnnCreate$ cv:: ";
static const char framework_functions[] = "at:: torch:: ";
static const char framework_allocator_parts[] = "c10:: std:: empty resize Allocat allocat alloc_ "
                                                "redispatch TensorIterator create_out set_output "
                                                "wrapper_ structured_ ::VariableType:: __Pyx_ "
                                                "_ndarray_base._init _ndarray_init ndarray.__new__ "
                                                "_get_out_args ";

static bool starts_with_any(const char *text, const char *words) {
    for (size_t length = 0; *words; words += length + 1) {
        length = strcspn(words, " ");
        bool is_whole = words[length - 1] == '$';
        if (strncmp(text, words, length - is_whole) == 0 && !(is_whole && text[length - 1]))
            return true;
    }
    return false;
}

static bool contains_any(const char *text, const char *words) {
    for (size_t length = 0, size = strlen(text); *words; words += length + 1) {
        length = strcspn(words, " ");
        if (memmem(text, size, words, length))
            return true;
    }
    return false;
}

static bool is_python(const char *name) {
    return starts_with_any(name, "libpython2 libpython3 python2 python3 python$ ");
}

frame_role role_of_module(const char *path) {
    const char *name = basename(path);
    if (starts_with_any(name, wrapper_modules) || contains_any(path, wrapper_folders))
        return ROLE_WRAPPER;
    if (starts_with_any(name, library_modules))
        return ROLE_LIBRARY;
    if (contains_any(path, framework_folders))
        return ROLE_FRAMEWORK;
    return is_python(name) ? ROLE_INTERPRETER : ROLE_USER;
}

bool is_runtime_entry(const char *function) {
    return starts_with_any(function, runtime_entries);
}

frame_role role_of_function(const char *function, const char *file) {
    if (is_runtime_entry(function) || starts_with_any(function, wrapper_functions) ||
        contains_any(file, wrapper_sources) || starts_with_any(basename(file), wrapper_headers))
        return ROLE_WRAPPER;
    if (starts_with_any(function, framework_functions))
        return ROLE_FRAMEWORK;
    bool may_be_prebuilt = !*file || strstr(function, "::");
    return may_be_prebuilt && starts_with_any(function, library_functions) ? ROLE_LIBRARY
                                                                           : ROLE_USER;
}

bool is_framework_allocator(const char *function) {
    return contains_any(function, framework_allocator_parts);
}
