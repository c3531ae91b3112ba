/* The functions of poolshim.h. */
#define POOLSHIM_BUILDING_LIBRARY
#include "shim/poolshim.h"

#include <string.h>

#include "pool/budget.h"
#include "shim/cache/allocate.h"
#include "shim/cache/block.h"
#include "shim/cache/capture.h"
#include "shim/cache/evict.h"
#include "shim/cache/mempool.h"
#include "shim/cache/release.h"
#include "shim/cache/tracked.h"
#include "shim/cache/wait.h"
#include "shim/intercept/hook.h"
#include "shim/lock.h"
#include "shim/profile/ledger.h"
#include "shim/profile/reporting.h"
#include "shim/profile/tags.h"

/* A call from beneath a hook, as from a tool's callback, could meet the shim's own locks. */
#define ENTER_API                                   \
    if (this_thread.inside || !runtime_configure()) \
        return POOLSHIM_NOT_LOADED;                 \
    __attribute__((cleanup(hook_leave), unused)) bool entered = this_thread.inside = true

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

static bool is_valid(poolshim_memory memory) {
    return memory == POOLSHIM_DEVICE || memory == POOLSHIM_PINNED;
}

static memory_kind kind_for(poolshim_memory memory) {
    return memory == POOLSHIM_PINNED ? KIND_PINNED : KIND_DEVICE;
}

poolshim_status poolshim_tag_push(const char *name) {
    ENTER_API;
    if (!name)
        return POOLSHIM_INVALID_ARGUMENT;
    tag_push(name);
    return POOLSHIM_OK;
}

poolshim_status poolshim_tag_pop(void) {
    ENTER_API;
    return tag_pop() ? POOLSHIM_OK : POOLSHIM_INVALID_ARGUMENT;
}

static void add_book(poolshim_stats *sum, const book *counted) {
    const snapshot_account *totals = &counted->totals;
    sum->calls += totals->calls;
    sum->hits += totals->hits;
    sum->allocated_bytes += totals->bytes;
    sum->live_bytes += totals->live_bytes;
    sum->idle_bytes += counted->account.idle_bytes;
    sum->persistent_bytes += counted->persistent_bytes;
    sum->live_count += totals->live_blocks;
    sum->configured_bytes +=
        smaller(counted->account.policy.max_idle_bytes, UINT64_MAX - sum->configured_bytes);
    sum->initial_bytes += counted->initial_size;
    sum->fallback_in_use |= totals->backing_reason != NULL;
}

poolshim_status poolshim_get_stats(poolshim_memory memory, poolshim_stats *stats, size_t size) {
    ENTER_API;
    if (!stats || !is_valid(memory))
        return POOLSHIM_INVALID_ARGUMENT;
    poolshim_stats sum = {0};
    lock_state();
    for (const book *each = books; each; each = each->next)
        if (each->totals.kind == kind_for(memory))
            add_book(&sum, each);
    sum.peak_bytes = ledger_recent_peak(kind_for(memory));
    unlock_state();
    sum.hit_rate = sum.calls ? (double)sum.hits / (double)sum.calls : 0;
    memset(stats, 0, size);
    memcpy(stats, &sum, smaller(size, sizeof sum));
    return POOLSHIM_OK;
}

poolshim_status poolshim_reset_peak(void) {
    ENTER_API;
    lock_state();
    ledger_restart_peaks();
    unlock_state();
    return POOLSHIM_OK;
}

poolshim_status poolshim_report(void) {
    ENTER_API;
    reporting_write(PUBLISH_ON_REQUEST);
    trace_flush();
    return POOLSHIM_OK;
}

poolshim_status poolshim_trim(size_t keep_bytes) {
    ENTER_API;
    evict_flush(KIND_DEVICE, ALL_DEVICES, keep_bytes);
    return POOLSHIM_OK;
}

poolshim_status poolshim_flush_device(void) {
    ENTER_API;
    evict_flush(KIND_DEVICE, ALL_DEVICES, 0);
    return POOLSHIM_OK;
}

poolshim_status poolshim_flush_pinned(void) {
    ENTER_API;
    evict_flush(KIND_PINNED, ALL_DEVICES, 0);
    return POOLSHIM_OK;
}

poolshim_status poolshim_set_release_threshold(uint64_t bytes) {
    ENTER_API;
    mempool_set_release_threshold(bytes);
    return POOLSHIM_OK;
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
        evict_flush(KIND_DEVICE, ALL_DEVICES, UINT64_MAX);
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
