#include "shim/cache/miss.h"

#include "pool/budget.h"
#include "shim/cache/block.h"
#include "shim/cache/capture.h"
#include "shim/cache/evict.h"
#include "shim/cache/flush.h"
#include "shim/cache/mempool.h"
#include "shim/cache/reserve.h"
#include "shim/cache/shadow.h"
#include "shim/clock.h"
#include "shim/lock.h"
#include "shim/profile/cupti.h"
#include "shim/profile/ledger.h"
#include "shim/runtime.h"
#include "shim/sharing/signs.h"

typedef struct {
    uint64_t size;
    bool bypasses;  /* the cache was not asked */
    bool cacheable; /* so it may come from the pool or the reserve */
    CUdeviceptr address;
    uint8_t origin;
    uint64_t identity, full_price_ns;
} order;

static CUresult obtain_native(const memory_request *asked, order *placed) {
    void *host = NULL;
    uint64_t start = clock_precise();
    CUresult status = asked->kind == KIND_PINNED
                          ? driver.cuMemHostAlloc(&host, placed->size, asked->flags)
                          : driver.cuMemAlloc_v2(&placed->address, placed->size);
    if (asked->kind == KIND_PINNED)
        placed->address = (uintptr_t)host;
    placed->origin = ORIGIN_NATIVE;
    placed->full_price_ns = clock_precise() - start;
    if (status == CUDA_SUCCESS && placed->cacheable)
        placed->identity = block_identity_at(placed->address);
    return cupti_tally(status);
}

static bool obtain_from_pool(context *pinned, order *placed, bool last_resort) {
    if (config.backing == BACKING_NATIVE)
        return false;
    const char *sign = signs_check();
    VISIT(visit, pinned);
    if (visit.status != CUDA_SUCCESS)
        return false;
    if (sign)
        mempool_retire(pinned, sign);
    mempool_grant grant = mempool_obtain(pinned, placed->size, last_resort);
    placed->address = grant.address;
    placed->origin = ORIGIN_MEMPOOL;
    placed->full_price_ns = grant.growth_ns;
    return grant.address;
}

static bool obtain_cheaply(const memory_request *asked, order *placed) {
    if (asked->kind == KIND_DEVICE)
        return obtain_from_pool(asked->shelf->context, placed, false);
    placed->address = reserve_cut(asked->shelf, placed->size);
    placed->origin = ORIGIN_RESERVE;
    return placed->address;
}

/* Once memory is short, the block gets no room to spare. */
static bool make_room(const memory_request *asked, order *placed, unsigned attempt) {
    const book *owner = asked->shelf->book;
    if (placed->cacheable)
        placed->size = budget_footprint(&owner->account.policy, asked->size);
    return flush_for_retry(asked->kind, owner->totals.device, attempt);
}

static CUresult obtain(const memory_request *asked, order *placed) {
    if (placed->cacheable && obtain_cheaply(asked, placed))
        return CUDA_SUCCESS;
    CUresult status;
    RETRY_WHILE(status, obtain_native(asked, placed), make_room(asked, placed, attempt));
    if (status != CUDA_ERROR_OUT_OF_MEMORY || !placed->cacheable)
        return status;
    if (asked->kind == KIND_DEVICE && obtain_from_pool(asked->shelf->context, placed, true))
        return CUDA_SUCCESS;
    if (placed->size == asked->size)
        return status;
    placed->size = asked->size;
    placed->cacheable = false;
    return obtain_native(asked, placed);
}

static order plan(const memory_request *asked) {
    shelf *home = asked->shelf;
    order placed = {.size = asked->size,
                    .bypasses = open_captures || home->context->role == CONTEXT_GREEN};
    placed.cacheable = !placed.bypasses && pool_accepts(&home->book->account.policy, asked->size);
    if (placed.cacheable)
        placed.size = pool_plan(&home->cache, asked->size);
    if (asked->size <= home->book->totals.capacity)
        evict_to_budget(home->book, placed.size, asked->size);
    return placed;
}

static bool record(const memory_request *asked, const order *placed, uint64_t start, uint64_t now) {
    pool_block *block = block_admit(asked->shelf, placed->address, placed->size, asked->size, now);
    if (!block)
        return false;
    bool barred = placed->origin == ORIGIN_MEMPOOL && asked->shelf->context->pool_blocks_are_barred;
    block->origin = placed->origin;
    block->identity = placed->identity;
    block->marks = asked->marks | MARK_PRECISE;
    block->reusable = block->reusable && placed->cacheable && !barred;
    trace_outcome outcome = OUTCOME_BYPASS;
    if (!placed->bypasses)
        outcome = shadow_allocate(block, now) ? OUTCOME_HIT : OUTCOME_MISS;
    ledger_held_changed();
    ledger_allocated(block, asked->site, outcome, asked->stream);
    ledger_paid(asked->site, now - start);
    if (placed->full_price_ns)
        ledger_paid_full_price(asked->site, placed->size, placed->full_price_ns);
    evict_to_budget(asked->shelf->book, 0, 0);
    return true;
}

CUresult miss_uncounted(const memory_request *asked, CUdeviceptr *address) {
    order placed = {.size = asked->size};
    CUresult status;
    RETRY_WHEN_FULL(status, asked->kind, ALL_DEVICES, obtain_native(asked, &placed));
    *address = status == CUDA_SUCCESS ? placed.address : 0;
    return status;
}

/* Without a record only the driver's own memory can be freed safely. Releases the lock. */
static CUresult go_unrecorded(const memory_request *asked, const order *placed,
                              CUdeviceptr *address) {
    if (placed->origin == ORIGIN_RESERVE)
        reserve_return(placed->address);
    unlock_state();
    if (placed->origin == ORIGIN_NATIVE) {
        *address = placed->address;
        return CUDA_SUCCESS;
    }
    if (placed->origin == ORIGIN_MEMPOOL)
        driver.cuMemFree_v2(placed->address);
    return miss_uncounted(asked, address);
}

static void log_miss(const memory_request *asked, const order *placed, CUresult status,
                     uint64_t nanoseconds) {
    static const char *const origins[] = {
        [ORIGIN_NATIVE] = "driver", [ORIGIN_MEMPOOL] = "pool", [ORIGIN_RESERVE] = "reserve"};
    notice(LOG_DEBUG, "%s miss at site %u: %llu bytes, asked the %s for %llu, status %d, %llu ns",
           kind_name(asked->kind), asked->site->id, (unsigned long long)asked->size,
           origins[placed->origin], (unsigned long long)placed->size, (int)status,
           (unsigned long long)nanoseconds);
}

__attribute__((noinline)) CUresult miss(const memory_request *asked, CUdeviceptr *address) {
    *address = 0;
    if (!request_is_allowed(asked))
        return request_fail(asked, CUDA_ERROR_OUT_OF_MEMORY);
    order placed = plan(asked);
    bool must_release = doomed_blocks;
    request_suspend(asked);
    unlock_state();

    uint64_t start = clock_precise();
    if (must_release)
        evict_release(NULL);
    CUresult status = obtain(asked, &placed);
    uint64_t now = clock_precise();
    log_miss(asked, &placed, status, now - start);

    lock_state();
    request_resume(asked);
    if (status != CUDA_SUCCESS)
        return request_fail(asked, status);
    if (!record(asked, &placed, start, now))
        return go_unrecorded(asked, &placed, address);
    request_succeed(asked);
    *address = placed.address;
    return CUDA_SUCCESS;
}
