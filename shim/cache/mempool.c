#include "shim/cache/mempool.h"

#include <unistd.h>

#include "pool/budget.h"
#include "report/settings/policy.h"
#include "shim/cache/block.h"
#include "shim/cache/evict.h"
#include "shim/cache/ordered.h"
#include "shim/cache/stream.h"
#include "shim/cache/wait.h"
#include "shim/clock.h"
#include "shim/lock.h"
#include "shim/profile/cupti.h"
#include "shim/runtime.h"

/* Above this a pool grows several times slower than cuMemAlloc allocates. */
#define LARGEST_CAPPED_BLOCK (64 * MIB)

/* Under the state lock. */
static bool threshold_was_set;
static uint64_t threshold_set;

typedef struct {
    bool is_explicit;
    uint64_t threshold; /* 0 unless explicit */
    uint64_t floor;     /* kept even when idle */
    uint64_t slack;     /* kept unused while busy */
} retention;

static retention retention_of(const context *visited) {
    lock_state();
    const book *payer = visited->book;
    retention keep = {
        .is_explicit = threshold_was_set || config.release_threshold.form != AMOUNT_AUTO,
        .threshold = threshold_was_set
                         ? threshold_set
                         : amount_bytes(config.release_threshold, payer->totals.capacity, 0),
        .slack = smaller(POLICY_MEMPOOL_SHARE, minus_or_zero(payer->shadow.policy.max_idle_bytes,
                                                             payer->account.idle_bytes))};
    keep.floor = larger(keep.threshold, round_up(payer->initial_size, MEMPOOL_CHUNK));
    unlock_state();
    return keep;
}

static uint64_t attribute(const context *visited, CUmemPool_attribute which) {
    cuuint64_t value = 0;
    if (visited->pool)
        driver.cuMemPoolGetAttribute(visited->pool, which, &value);
    return value;
}

uint64_t mempool_reserved(const context *visited) {
    return attribute(visited, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
}

uint64_t mempool_used(const context *visited) {
    return attribute(visited, CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
}

/* Left to itself the pool would shrink at every wait, which is to say at every free. */
static void apply_threshold(context *visited) {
    retention keep = retention_of(visited);
    cuuint64_t threshold = keep.is_explicit ? keep.floor : UINT64_MAX;
    driver.cuMemPoolSetAttribute(visited->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold);
}

static CUresult set_access(const context *visited, int device, bool enabled) {
    CUmemAccessDesc access = {.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device},
                              .flags = enabled ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                                               : CU_MEM_ACCESS_FLAGS_PROT_NONE};
    return driver.cuMemPoolSetAccess(visited->pool, &access, 1);
}

void mempool_set_peer(context *visited, int device, bool enabled) {
    if (visited->pool && set_access(visited, device, enabled) != CUDA_SUCCESS && enabled)
        mempool_retire(visited, "the pool cannot be opened to a peer device");
}

static void open_to_peers(context *visited) {
    lock_state();
    uint64_t peers = visited->peer_devices;
    unlock_state();
    for (int device = 0; device < 64; device++)
        if (peers >> device & 1)
            mempool_set_peer(visited, device, true);
}

/* With ordered frees the stream may be waiting, but so is all later work in the context. */
static CUresult finish(CUstream stream) {
    return ordered_is_in_force() ? CUDA_SUCCESS : driver.cuStreamSynchronize(stream);
}

/* The program's own cuCtxWaitEvent holds up every stream, a new one too. */
static bool would_wait(context *visited) {
    return !ordered_is_in_force() && context_stream_is_behind(visited);
}

static void put_back(context *visited, CUdeviceptr address, CUstream stream, uint64_t keep) {
    if (driver.cuMemFreeAsync(address, stream) != CUDA_SUCCESS)
        driver.cuMemFree_v2(address);
    stream_finish_releases(visited, ordered_is_in_force());
    driver.cuMemPoolTrimTo(visited->pool, keep);
}

static CUdeviceptr take(const context *visited, uint64_t size, CUstream stream) {
    CUdeviceptr address = 0;
    CUresult status =
        cupti_tally(driver.cuMemAllocFromPoolAsync(&address, size, visited->pool, stream));
    return status == CUDA_SUCCESS ? address : 0;
}

/* The first allocation sets the pool up, which is slow. It is made here even with no initial size,
 * so that the first miss's time is a fair measure of what a hit saves. */
static void grow_to_initial_size(context *visited, CUstream stream) {
    uint64_t size = visited->book->initial_size;
    CUdeviceptr address = take(visited, larger(size, 1), stream);
    if (address) {
        put_back(visited, address, stream, round_up(size, MEMPOOL_CHUNK));
        return;
    }
    driver.cuMemPoolTrimTo(visited->pool, 0);
    if (size)
        notice(LOG_WARN, "POOLSHIM_INITIAL_SIZE: device %d cannot reserve %llu bytes",
               visited->device, (unsigned long long)size);
}

/* Exportable, since a pointer cannot move to other memory when the program comes to share it. */
static bool create(context *visited, CUstream stream) {
    CUmemPoolProps properties = {
        .allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
        .handleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = visited->device}};
    int never = 0;
    if (!visited->has_pools ||
        driver.cuMemPoolCreate(&visited->pool, &properties) != CUDA_SUCCESS) {
        visited->pool = NULL;
        visited->pool_failed = true;
        mempool_retire(visited, visited->has_pools ? "the driver could not create a pool"
                                                   : "the device has no memory pools");
        return false;
    }
    /* Or a miss could be made to wait for a stream-ordered free. */
    driver.cuMemPoolSetAttribute(visited->pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES,
                                 &never);
    apply_threshold(visited);
    open_to_peers(visited);
    if (!would_wait(visited))
        grow_to_initial_size(visited, stream);
    return true;
}

CUmemoryPool mempool_lend(context *visited) {
    if (!visited->pool && !visited->pool_failed) {
        CUstream stream = stream_of(visited);
        if (stream)
            create(visited, stream);
    }
    visited->pool_is_lent = visited->pool;
    return visited->pool;
}

static uint64_t cap_of(const context *visited) {
    return config.backing == BACKING_MEMPOOL
               ? UINT64_MAX
               : larger(POLICY_MEMPOOL_SHARE, retention_of(visited).floor);
}

static bool suits_pool(const context *visited, uint64_t size, uint64_t cap) {
    if (visited->pool_refuses_from && size >= visited->pool_refuses_from)
        return false;
    return mempool_used(visited) + size <= cap &&
           (size <= LARGEST_CAPPED_BLOCK || cap > POLICY_MEMPOOL_SHARE);
}

mempool_grant mempool_obtain(context *visited, uint64_t size, bool last_resort) {
    const mempool_grant refused = {0};
    if (last_resort ? !visited->pool || visited->pool_is_exported : visited->pool_is_retired)
        return refused;
    uint64_t cap = cap_of(visited);
    if (last_resort ? mempool_used(visited) + size > mempool_reserved(visited)
                    : !suits_pool(visited, size, cap))
        return refused;
    bool is_first = !visited->pool;
    CUstream stream = would_wait(visited) ? NULL : stream_of(visited);
    if (!stream || (is_first && (!create(visited, stream) || visited->pool_is_retired)))
        return refused;
    uint64_t before = mempool_reserved(visited);
    uint64_t start = clock_precise();
    CUdeviceptr address = take(visited, size, stream);
    uint64_t after = mempool_reserved(visited);
    if (!address) { /* a failed request keeps all that it could get */
        driver.cuMemPoolTrimTo(visited->pool, before);
        return refused;
    }
    if (after > larger(cap, before) || finish(stream) != CUDA_SUCCESS) {
        put_back(visited, address, stream, before);
        visited->pool_refuses_from = size;
        return refused;
    }
    return (mempool_grant){address, after > before ? clock_precise() - start : 0};
}

void mempool_note_release(context *visited) {
    if (!visited->pool)
        return;
    retention keep = retention_of(visited);
    visited->pool_refuses_from = 0;
    visited->pool_untrimmed_since = clock_precise();
    if (visited->pool_is_exported)
        mempool_trim(visited, TRIM_IDLE);
    else if (!keep.is_explicit)
        driver.cuMemPoolTrimTo(visited->pool,
                               larger(keep.floor, mempool_used(visited) + keep.slack));
}

void mempool_trim(context *visited, trim_depth depth) {
    if (!visited->pool)
        return;
    /* An exported pool never shrinks, so the only way to empty it is to destroy it. */
    if (visited->pool_is_exported && !visited->pool_is_lent && !mempool_used(visited)) {
        mempool_destroy(visited);
        return;
    }
    bool keeps_floor = depth == TRIM_IDLE && (!visited->pool_is_retired || visited->pool_is_lent);
    uint64_t floor = keeps_floor ? retention_of(visited).floor : 0;
    driver.cuMemPoolTrimTo(visited->pool, floor);
    visited->pool_refuses_from = 0;
    /* What is left may be a block whose free is still queued on one of the program's streams. */
    visited->pool_untrimmed_since = mempool_reserved(visited) > floor ? clock_precise() : 0;
}

static void stop_reusing(pool_block *block, void *device_shelf) {
    if (block->origin != ORIGIN_MEMPOOL || shelf_of(block) != device_shelf)
        return;
    block->reusable = false;
    if (block->state == POOL_IDLE)
        evict_block(block);
}

void mempool_retire(context *visited, const char *reason) {
    if (visited->pool_is_retired)
        return;
    visited->pool_is_retired = true;
    lock_state();
    visited->pool_blocks_are_barred = true;
    book *device = visited->book;
    bool is_news = device->account.policy.max_size && !device->totals.backing_reason;
    if (is_news) {
        device->totals.backing = "native";
        device->totals.backing_reason = reason;
    }
    if (visited->pool)
        pool_each(&blocks, stop_reusing, visited->shelves[DEVICE_SHELF]);
    unlock_state();
    if (is_news)
        notice(LOG_INFO, "device %d uses native backing: %s", visited->device, reason);
}

static void reapply_threshold(context *pinned, void *data) {
    (void)data;
    VISIT(visit, pinned);
    if (visit.status != CUDA_SUCCESS || !pinned->pool)
        return;
    apply_threshold(pinned);
    mempool_trim(pinned, TRIM_IDLE);
}

void mempool_set_release_threshold(uint64_t bytes) {
    lock_state();
    threshold_was_set = true;
    threshold_set = bytes;
    unlock_state();
    context_each(reapply_threshold, NULL);
}

void mempool_destroy(context *owner) {
    if (owner->pool)
        driver.cuMemPoolDestroy(owner->pool);
    if (owner->pool_descriptor >= 0)
        close(owner->pool_descriptor);
    owner->pool = NULL;
    owner->pool_descriptor = -1;
    owner->pool_is_exported = false;
    owner->pool_untrimmed_since = 0;
}
