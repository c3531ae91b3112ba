/* The allocating and freeing calls. Whatever the driver might refuse is left for it to refuse. */
#include "shim/cache/allocate.h"
#include "shim/cache/evict.h"
#include "shim/cache/release.h"
#include "shim/cache/tracked.h"
#include "shim/intercept/hook.h"
#include "shim/profile/cupti.h"

HOOK(cuMemAlloc_v2, (CUdeviceptr * address, size_t size)) {
    ENTER(cuMemAlloc_v2, (address, size));
    if (!address || !size)
        return driver.cuMemAlloc_v2(address, size);
    return allocate(&(memory_request){.kind = KIND_DEVICE, .size = size, .caller = CALLER},
                    address);
}

/* 0 if the driver must be asked. */
static size_t pitch_for(size_t width, size_t height, unsigned element_size) {
    if (!width || !height || width > POOL_LARGEST_REQUEST / height ||
        (element_size != 4 && element_size != 8 && element_size != 16))
        return 0;
    context *current = context_pin_current();
    if (!current)
        return 0;
    size_t alignment = current->pitch_alignment;
    context_unpin(current);
    size_t pitch = alignment ? round_up(width, alignment) : 0;
    return pitch <= POOL_LARGEST_REQUEST / height ? pitch : 0;
}

HOOK(cuMemAllocPitch_v2,
     (CUdeviceptr * address, size_t *pitch, size_t width, size_t height, unsigned element_size)) {
    ENTER(cuMemAllocPitch_v2, (address, pitch, width, height, element_size));
    size_t row = address && pitch ? pitch_for(width, height, element_size) : 0;
    if (!row)
        return cupti_tally(driver.cuMemAllocPitch_v2(address, pitch, width, height, element_size));
    CUresult status = allocate(
        &(memory_request){.kind = KIND_DEVICE, .size = row * height, .caller = CALLER}, address);
    if (status == CUDA_SUCCESS)
        *pitch = row;
    return status;
}

HOOK(cuMemFree_v2, (CUdeviceptr address)) {
    ENTER(cuMemFree_v2, (address));
    return release(address, KIND_DEVICE);
}

static CUresult allocate_pinned(void **pointer, size_t size, unsigned flags, const void *caller) {
    CUdeviceptr address = 0;
    CUresult status = allocate(
        &(memory_request){.kind = KIND_PINNED, .size = size, .flags = flags, .caller = caller},
        &address);
    *pointer = host_pointer(address);
    return status;
}

HOOK(cuMemHostAlloc, (void **pointer, size_t size, unsigned flags)) {
    ENTER(cuMemHostAlloc, (pointer, size, flags));
    if (!pointer || !size || flags >= PINNED_FLAG_SETS)
        return cupti_tally(driver.cuMemHostAlloc(pointer, size, flags));
    return allocate_pinned(pointer, size, flags, CALLER);
}

HOOK(cuMemAllocHost_v2, (void **pointer, size_t size)) {
    ENTER(cuMemAllocHost_v2, (pointer, size));
    if (!pointer || !size)
        return cupti_tally(driver.cuMemAllocHost_v2(pointer, size));
    return allocate_pinned(pointer, size, 0, CALLER);
}

HOOK(cuMemFreeHost, (void *pointer)) {
    ENTER(cuMemFreeHost, (pointer));
    return release((uintptr_t)pointer, KIND_PINNED);
}

typedef struct {
    CUdeviceptr *address;
    size_t size;
    unsigned flags;
    CUstream stream;
    CUmemoryPool pool;
    CUresult (*from_default_pool)(CUdeviceptr *, size_t, CUstream);
    CUresult (*from_pool)(CUdeviceptr *, size_t, CUmemoryPool, CUstream);
} arguments;

static CUresult call_managed(void *data) {
    const arguments *given = data;
    return driver.cuMemAllocManaged(given->address, given->size, given->flags);
}

HOOK(cuMemAllocManaged, (CUdeviceptr * address, size_t size, unsigned flags)) {
    ENTER(cuMemAllocManaged, (address, size, flags));
    arguments given = {.address = address, .size = size, .flags = flags};
    memory_request asked = {.kind = KIND_MANAGED, .size = size, .caller = CALLER};
    return tracked_allocate(
        &asked, address && size && request_open(&asked),
        (tracked_call){.call = call_managed, .arguments = &given, .result = address});
}

static CUresult call_async(void *data) {
    const arguments *given = data;
    return given->from_pool
               ? given->from_pool(given->address, given->size, given->pool, given->stream)
               : given->from_default_pool(given->address, given->size, given->stream);
}

static CUresult allocate_async(arguments given, const void *caller) {
    memory_request asked = {
        .kind = KIND_ASYNC, .size = given.size, .stream = given.stream, .caller = caller};
    CUdevice device = 0;
    bool is_open = given.address && given.size && driver.cuCtxGetDevice(&device) == CUDA_SUCCESS &&
                   request_open_on_device(&asked, device);
    return tracked_allocate(
        &asked, is_open,
        (tracked_call){.call = call_async, .arguments = &given, .result = given.address});
}

#define ALLOCATES_ASYNC(name)                                                               \
    HOOK(name, (CUdeviceptr * address, size_t size, CUstream stream)) {                     \
        ENTER(name, (address, size, stream));                                               \
        return allocate_async(                                                              \
            (arguments){address, size, .stream = stream, .from_default_pool = driver.name}, \
            CALLER);                                                                        \
    }

#define ALLOCATES_FROM_POOL(name)                                                                 \
    HOOK(name, (CUdeviceptr * address, size_t size, CUmemoryPool pool, CUstream stream)) {        \
        ENTER(name, (address, size, pool, stream));                                               \
        return allocate_async(                                                                    \
            (arguments){address, size, .stream = stream, .pool = pool, .from_pool = driver.name}, \
            CALLER);                                                                              \
    }

#define FREES_ASYNC(name)                                             \
    HOOK(name, (CUdeviceptr address, CUstream stream)) {              \
        ENTER(name, (address, stream));                               \
        return release_in_stream_order(driver.name, address, stream); \
    }

ALLOCATES_ASYNC(cuMemAllocAsync)
ALLOCATES_ASYNC(cuMemAllocAsync_ptsz)
ALLOCATES_FROM_POOL(cuMemAllocFromPoolAsync)
ALLOCATES_FROM_POOL(cuMemAllocFromPoolAsync_ptsz)
FREES_ASYNC(cuMemFreeAsync)
FREES_ASYNC(cuMemFreeAsync_ptsz)
