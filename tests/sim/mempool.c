/* Memory pools and the stream-ordered calls.
 *
 * A pool reserves 32 MiB chunks and can give back only those that hold no block. After a free in
 * stream order the host must also have waited: here for anything, on a card for that very stream.
 * A pool belongs to a device, so it outlives every context. */
#include <unistd.h>

#include "tests/sim/driver.h"

#define CHUNK (32 * MIB)

_Atomic bool mempools_unsettled;

static CUmemoryPool all_pools;

static void shrink(CUmemoryPool pool, uint64_t keep) {
    keep = larger(round_up(smaller(keep, pool->reserved), CHUNK), pool->unobserved);
    if (!pool->memory || pool->is_exported || keep >= pool->reserved)
        return;
    device_refund(pool->header.device, pool->reserved - keep);
    pool->reserved = keep;
    heap_wipe(pool->memory, pool->memory->base, pool->memory->size);
}

void mempools_settle(void) {
    if (!mempools_unsettled)
        return;
    mempools_unsettled = false;
    for (CUmemoryPool pool = all_pools; pool; pool = pool->next) {
        pool->unobserved = pool->memory ? pool->memory->busy_bytes : 0;
        shrink(pool, pool->threshold);
    }
}

void mempools_yield(CUdevice device) {
    for (CUmemoryPool pool = all_pools; pool; pool = pool->next)
        if (pool->header.device == device)
            shrink(pool, 0);
}

/* A destroyed pool lasts until its last block is freed. */
static void dispose_if_done(CUmemoryPool pool) {
    if (pool->header.span.size || pool->used)
        return;
    CUmemoryPool *link = &all_pools;
    while (*link != pool)
        link = &(*link)->next;
    *link = pool->next;
    device_refund(pool->header.device, pool->reserved);
    if (pool->memory)
        heap_close(pool->memory);
    if (pool->imported_file >= 0)
        close(pool->imported_file);
    free(pool->memory);
    free(pool);
}

typedef struct {
    CUmemoryPool from, to;
} handover;

static void hand_over(block *memory, void *data) {
    const handover *pools = data;
    if (memory->pool == pools->from)
        memory->pool = pools->to;
}

static void orphan(object *header) {
    CUmemoryPool pool = (CUmemoryPool)header, remains = allocate(sizeof *remains);
    *remains = *pool;
    remains->header.span.size = 0;
    remains->threshold = 0;
    CUmemoryPool *link = &all_pools;
    while (*link != pool)
        link = &(*link)->next;
    *link = remains;
    blocks_each(hand_over, &(handover){pool, remains});
    dispose_if_done(remains);
}

CUmemoryPool mempool_create(CUdevice device, CUmemAllocationHandleType handle_types) {
    CUmemoryPool pool = object_create(POOL, sizeof *pool, NULL);
    pool->header.device = device;
    pool->header.finish = orphan;
    pool->imported_file = -1;
    pool->handle_types = handle_types;
    pool->accessors = 1u << device;
    pool->next = all_pools;
    return all_pools = pool;
}

heap *mempool_heap(CUmemoryPool pool) {
    if (!pool->memory) {
        pool->memory = allocate(sizeof *pool->memory);
        heap_open(pool->memory, 2 * config.device_memory, CHUNK);
    }
    return pool->memory;
}

static void unlist_freed(block *memory) {
    for (block **link = &memory->pool->freed; *link; link = &(*link)->next_freed)
        if (*link == memory) {
            *link = memory->next_freed;
            return;
        }
}

void mempool_take_back(block *memory) {
    CUmemoryPool pool = memory->pool;
    unlist_freed(memory);
    if (memory->home) {
        uint64_t busy = memory->home->busy_bytes;
        heap_give(memory->home, memory->span.start, memory->footprint);
        if (!memory->is_freed)
            pool->unobserved -= smaller(pool->unobserved, busy - memory->home->busy_bytes);
    }
    pool->used -= memory->footprint;
    mempools_unsettled = true;
    dispose_if_done(pool);
}

/* A request that fails keeps all that it had gathered, until the pool is trimmed. */
static CUresult grow_to(CUmemoryPool pool, uint64_t bytes) {
    CUdevice device = pool->header.device;
    uint64_t observed = pool->unobserved;
    pool->unobserved = pool->reserved;
    bool fits = bytes <= pool->reserved || device_charge(device, bytes - pool->reserved);
    if (!fits) {
        bytes = pool->reserved + device_free_bytes(device) / CHUNK * CHUNK;
        device_charge(device, bytes - pool->reserved);
    }
    pool->reserved = larger(pool->reserved, bytes);
    pool->reserved_high = larger(pool->reserved_high, pool->reserved);
    pool->unobserved = fits ? larger(observed, bytes) : observed;
    mempools_unsettled = true;
    return fits ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult carve(CUdeviceptr *address, CUmemoryPool pool, uint64_t size) {
    heap *home = mempool_heap(pool);
    uint64_t footprint = round_up(size, 512);
    uint64_t start = size <= home->size ? heap_take(home, footprint) : 0;
    CUresult status = grow_to(pool, start ? home->busy_bytes : home->size);
    if (status && start)
        heap_give(home, start, footprint);
    TRY(status);
    pool->used += footprint;
    pool->used_high = larger(pool->used_high, pool->used);
    block_add((block){.span = {start, size},
                      .footprint = footprint,
                      .kind = POOLED,
                      .device = pool->header.device,
                      .pool = pool,
                      .home = home});
    *address = start;
    return CUDA_SUCCESS;
}

/* A stream may have back at once what it freed, though earlier work has yet to touch it. */
static block *take_again(CUmemoryPool pool, CUstream stream, uint64_t size) {
    block *memory = pool->freed;
    while (memory && (memory->freed_in != stream->id || memory->span.size != size))
        memory = memory->next_freed;
    if (memory) {
        unlist_freed(memory);
        memory->is_freed = false;
        memory->id += UINT64_C(1) << 32; /* disarms the pending release */
    }
    return memory;
}

static CUresult allocate_in_stream(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                   CUstream stream) {
    VALID(address && pool->imported_file < 0);
    *address = 0;
    if (!size)
        return CUDA_SUCCESS;
    if (stream->graph) {
        if (pool->handle_types) /* a graph's memory cannot be shared */
            return CUDA_ERROR_NOT_SUPPORTED;
        TRY(capture_append(stream, (operation){.body = NULL}));
        return block_allocate(address, size, GRAPH_OWNED, stream->header.context);
    }
    TRY(capture_check_stream(stream));
    TRY(capture_check_unsafe_call());
    const block *recycled = take_again(pool, stream, size);
    if (!recycled)
        return carve(address, pool, size);
    *address = recycled->span.start;
    return CUDA_SUCCESS;
}

static CUresult default_pool(CUmemoryPool *pool, CUdevice device) {
    static CUmemoryPool defaults[MAX_DEVICES];
    if (!config.has_pools)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (!defaults[device])
        defaults[device] = mempool_create(device, CU_MEM_HANDLE_TYPE_NONE);
    *pool = defaults[device];
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) {
    ENTER();
    VALID(pool);
    TRY(device_check(device));
    return default_pool(pool, device);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream) {
    ENTER();
    CUmemoryPool pool;
    TRY(stream_resolve(&stream));
    TRY(default_pool(&pool, stream->header.device));
    return allocate_in_stream(address, size, pool, stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                 CUstream stream) {
    ENTER();
    TRY(stream_resolve(&stream));
    TRY(object_check(pool, POOL));
    return allocate_in_stream(address, size, pool, stream);
}

static void release_in_order(const uint64_t *arguments) {
    block *memory = block_containing(arguments[0]);
    if (memory && memory->id == arguments[1])
        block_release(memory);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    ENTER();
    TRY(stream_resolve(&stream));
    if (!address)
        return CUDA_SUCCESS;
    block *memory = block_starting(address);
    if (stream->graph) {
        VALID(memory && memory->kind == GRAPH_OWNED);
        return capture_append(stream, (operation){.body = NULL});
    }
    TRY(capture_check_stream(stream));
    TRY(capture_check_unsafe_call());
    VALID(memory && memory->kind != PINNED && memory->kind != MANAGED);
    memory->is_freed = true;
    if (memory->kind == POOLED && !work_is_pending(work_in_stream(stream))) {
        block_release(memory);
        return CUDA_SUCCESS;
    }
    if (memory->kind == POOLED) {
        memory->freed_in = stream->id;
        memory->next_freed = memory->pool->freed;
        memory->pool->freed = memory;
    }
    work_submit(work_in_stream(stream), (operation){.body = release_in_order,
                                                    .arguments = {address, memory->id},
                                                    .is_release = true});
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    ENTER();
    TRY(capture_check_unsafe_call());
    VALID(pool && properties && properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
    VALID(properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
    VALID(!device_check(properties->location.id));
    if (!config.has_pools)
        return CUDA_ERROR_NOT_SUPPORTED;
    *pool = mempool_create(properties->location.id, properties->handleTypes);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
    ENTER();
    TRY(capture_check_unsafe_call());
    return object_destroy(pool, POOL);
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
    ENTER();
    TRY(capture_check_unsafe_call());
    TRY(object_check(pool, POOL));
    shrink(pool, keep);
    return CUDA_SUCCESS;
}

static uint64_t *attribute_of(CUmemoryPool pool, CUmemPool_attribute attribute) {
    switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        return &pool->threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
        return &pool->reserved;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        return &pool->reserved_high;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
        return &pool->used;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
        return &pool->used_high;
    default:
        return NULL;
    }
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    ENTER();
    TRY(object_check(pool, POOL));
    const uint64_t *field = attribute_of(pool, attribute);
    VALID(field && value);
    memcpy(value, field, sizeof *field);
    return CUDA_SUCCESS;
}

/* The reuse policies are accepted, and change nothing. */
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    ENTER();
    TRY(object_check(pool, POOL));
    uint64_t *field = attribute_of(pool, attribute);
    VALID(value && field != &pool->reserved && field != &pool->used);
    if (field)
        memcpy(field, value, sizeof *field);
    mempools_unsettled = true;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *access, size_t count) {
    ENTER();
    TRY(object_check(pool, POOL));
    VALID(access);
    for (size_t i = 0; i < count; i++) {
        int device = access[i].location.id;
        bool allowed = access[i].flags != CU_MEM_ACCESS_FLAGS_PROT_NONE;
        TRY(device_check(device));
        if (device == pool->header.device && !allowed)
            return CUDA_ERROR_INVALID_DEVICE;
        pool->accessors = (pool->accessors & ~(1u << device)) | (unsigned)allowed << device;
    }
    return CUDA_SUCCESS;
}
