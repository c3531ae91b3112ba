/* The API's own allocations: stream-ordered and persistent. */
#include "shim/api/entry.h"
#include "shim/cache/allocate.h"
#include "shim/cache/block.h"
#include "shim/cache/capture.h"
#include "shim/cache/flush.h"
#include "shim/cache/mempool.h"
#include "shim/cache/release.h"
#include "shim/cache/tracked.h"
#include "shim/cache/wait.h"
#include "shim/lock.h"
#include "shim/profile/tags.h"

#define ENTER_API_WITH_CONTEXT \
    ENTER_API;                 \
    if (!have_context())       \
    return POOLSHIM_CUDA_ERROR

static poolshim_status status_of(CUresult status) {
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        return POOLSHIM_OUT_OF_MEMORY;
    if (status == CUDA_ERROR_INVALID_VALUE)
        return POOLSHIM_INVALID_ARGUMENT;
    return status == CUDA_SUCCESS ? POOLSHIM_OK : POOLSHIM_CUDA_ERROR;
}

static bool have_context(void) {
    CUcontext current = NULL;
    CUdevice device;
    unsigned long long id;
    if (!driver_load(true) || !runtime_start())
        return false;
    CUresult status = driver.cuCtxGetId(NULL, &id);
    if (status == CUDA_SUCCESS)
        return true;
    driver.cuCtxGetCurrent(&current);
    return (!current || status == CUDA_ERROR_CONTEXT_IS_DESTROYED) && !driver.cuInit(0) &&
           !driver.cuDeviceGet(&device, 0) && !driver.cuDevicePrimaryCtxRetain(&current, device) &&
           !driver.cuCtxSetCurrent(current);
}

static CUmemoryPool pool_of(context *pinned) {
    VISIT(visit, pinned);
    return visit.status == CUDA_SUCCESS ? mempool_lend(pinned) : NULL;
}

poolshim_status poolshim_get_pool(CUmemoryPool *pool) {
    ENTER_API_WITH_CONTEXT;
    if (!pool)
        return POOLSHIM_INVALID_ARGUMENT;
    context *current = context_pin_current();
    if (!current)
        return POOLSHIM_CUDA_ERROR;
    *pool = pool_of(current);
    context_unpin(current);
    return *pool ? POOLSHIM_OK : POOLSHIM_NOT_SUPPORTED;
}

static void pop_if_tagged(const char *const *tag) {
    if (*tag)
        tag_pop();
}

static const char *push_if_tagged(const char *tag) {
    if (tag)
        tag_push(tag);
    return tag;
}

#define TAGGED(tag) \
    __attribute__((cleanup(pop_if_tagged), unused)) const char *pushed = push_if_tagged(tag)

typedef struct {
    const memory_request *asked;
    bool is_captured;
    CUdeviceptr address;
} stream_order;

/* A graph cannot allocate from an exportable pool, and takes memory of its own in any case.
 * Without pools the plain call is merely stricter than asked. */
static CUresult allocate_in_stream(void *data) {
    stream_order *placed = data;
    const memory_request *asked = placed->asked;
    if (placed->is_captured)
        return driver.cuMemAllocAsync(&placed->address, asked->size, asked->stream);
    CUmemoryPool pool = pool_of(asked->shelf->context);
    if (!pool)
        return driver.cuMemAlloc_v2(&placed->address, asked->size);
    return driver.cuMemAllocFromPoolAsync(&placed->address, asked->size, pool, asked->stream);
}

static bool is_capturing(CUstream stream) {
    CUstreamCaptureStatus state = CU_STREAM_CAPTURE_STATUS_NONE;
    driver.cuStreamIsCapturing(stream, &state);
    return state != CU_STREAM_CAPTURE_STATUS_NONE;
}

static CUresult free_in_stream(CUdeviceptr address, CUstream stream) {
    CUresult status = driver.cuMemFreeAsync(address, stream);
    return status == CUDA_ERROR_NOT_SUPPORTED ? driver.cuMemFree_v2(address) : status;
}

poolshim_status poolshim_malloc_async(void **pointer, size_t size, CUstream stream, const char *tag,
                                      unsigned flags) {
    ENTER_API_WITH_CONTEXT;
    if (!pointer || flags & ~POOLSHIM_ZERO)
        return POOLSHIM_INVALID_ARGUMENT;
    *pointer = NULL;
    if (!size)
        return POOLSHIM_OK;
    TAGGED(tag);
    memory_request asked = {.kind = KIND_ASYNC, .size = size, .stream = stream, .caller = CALLER};
    stream_order placed = {.asked = &asked, .is_captured = is_capturing(stream)};
    uint8_t origin = placed.is_captured ? ORIGIN_NATIVE : ORIGIN_STREAM;
    if (!request_open(&asked))
        return POOLSHIM_CUDA_ERROR;
    CUresult status = tracked_allocate(&asked, true,
                                       (tracked_call){.call = allocate_in_stream,
                                                      .arguments = &placed,
                                                      .result = &placed.address,
                                                      .origin = origin});
    if (status == CUDA_ERROR_OUT_OF_MEMORY) /* the failed request has kept all that it could get */
        flush_idle(KIND_DEVICE, ALL_DEVICES, UINT64_MAX);
    if (status == CUDA_SUCCESS && flags & POOLSHIM_ZERO &&
        (status = driver.cuMemsetD8Async(placed.address, 0, size, stream)) != CUDA_SUCCESS)
        release_in_stream_order(free_in_stream, placed.address, stream);
    if (status == CUDA_SUCCESS)
        *pointer = host_pointer(placed.address);
    return status_of(status);
}

poolshim_status poolshim_free_async(void *pointer, CUstream stream) {
    ENTER_API_WITH_CONTEXT;
    return pointer ? status_of(release_in_stream_order(free_in_stream, (uintptr_t)pointer, stream))
                   : POOLSHIM_OK;
}

poolshim_status poolshim_malloc_persistent(void **pointer, size_t size, poolshim_memory memory,
                                           const char *tag, unsigned flags) {
    ENTER_API_WITH_CONTEXT;
    if (!pointer || !is_valid(memory) || flags & ~POOLSHIM_ZERO)
        return POOLSHIM_INVALID_ARGUMENT;
    *pointer = NULL;
    if (!size)
        return POOLSHIM_OK;
    TAGGED(tag);
    memory_request asked = {
        .kind = kind_for(memory), .size = size, .caller = CALLER, .marks = MARK_PERSISTENT};
    CUdeviceptr address = 0;
    UNSEEN_BY_CAPTURES;
    CUresult status = allocate(&asked, &address);
    if (status == CUDA_SUCCESS && flags & POOLSHIM_ZERO &&
        (status = allocate_fill(asked.kind, address, size, 0)) != CUDA_SUCCESS)
        release(address, asked.kind);
    if (status == CUDA_SUCCESS)
        *pointer = host_pointer(address);
    return status_of(status);
}

poolshim_status poolshim_free_persistent(void *pointer) {
    ENTER_API;
    if (!pointer)
        return POOLSHIM_OK;
    lock_state();
    const pool_block *block = pool_find(&blocks, (uintptr_t)pointer);
    bool is_persistent = block && block_is_programs(block) && block->marks & MARK_PERSISTENT;
    memory_kind kind = is_persistent ? kind_of(block) : KIND_DEVICE;
    unlock_state();
    return is_persistent ? status_of(release((uintptr_t)pointer, kind)) : POOLSHIM_INVALID_ARGUMENT;
}

typedef struct {
    const context *owner;
    pool_block *first;
} gathering;

static void gather_stream_block(pool_block *block, void *data) {
    gathering *found = data;
    if (block->origin != ORIGIN_STREAM || shelf_of(block)->context != found->owner ||
        !block_is_programs(block))
        return;
    block->marks |= MARK_CLAIMED;
    block->bucket_next = found->first;
    found->first = block;
}

/* The blocks are claimed before the wait, so that none allocated after it is freed unawaited. */
static void reset_context(context *pinned, void *first_error) {
    gathering found = {.owner = pinned};
    lock_state();
    pool_each(&blocks, gather_stream_block, &found);
    unlock_state();
    CUresult status = found.first ? wait_unseen_by_captures(pinned) : CUDA_SUCCESS;
    for (pool_block *block = found.first, *next; block; block = next) {
        next = block->bucket_next;
        status = release_claimed(block, status);
    }
    if (status != CUDA_SUCCESS)
        *(CUresult *)first_error = status;
}

poolshim_status poolshim_reset(void) {
    ENTER_API;
    lock_state();
    bool is_refused = open_captures;
    unlock_state();
    if (is_refused)
        return POOLSHIM_CUDA_ERROR;
    CUresult status = CUDA_SUCCESS;
    context_each(reset_context, &status);
    return status_of(status);
}
