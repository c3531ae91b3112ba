/* cuMemGetInfo. Programs size a workspace from it, so it adds only what a flush would really give
 * back: a page that a live block shares stays allocated. */
#include <string.h>

#include "pool/budget.h"
#include "shim/cache/block.h"
#include "shim/cache/evict.h"
#include "shim/cache/mempool.h"
#include "shim/cache/stream.h"
#include "shim/intercept/hook.h"
#include "shim/lock.h"

/* The driver packs blocks of up to 1 MiB into pages of this size. */
#define SMALL_BLOCK_PAGE (2 * MIB)

/* Page numbers wrap, which can only confuse pages 128 GiB or more apart. */
enum { SET_WORDS = 1024, SET_BITS = SET_WORDS * 64 };

/* Other threads can keep the figure changing for ever. */
enum { MOST_MEASUREMENTS = 8 };

typedef struct {
    const book *device;
    uint64_t idle_native, idle_pooled;
    uint64_t live_pages[SET_WORDS], idle_pages[SET_WORDS], live_chunks[SET_WORDS];
} census;

static void mark(uint64_t *set, const pool_block *block, uint64_t unit) {
    for (uint64_t i = block->address / unit; i <= (block->address + block->size - 1) / unit; i++)
        set[i % SET_BITS / 64] |= UINT64_C(1) << i % 64;
}

static void count_block(pool_block *block, void *data) {
    census *seen = data;
    bool live = block->state == POOL_LIVE;
    const context *owner = shelf_of(block)->context;
    bool may_be_gone = block->marks & MARK_RELEASING || (owner && owner->is_ending);
    if (shelf_of(block)->book->payer != seen->device || may_be_gone)
        return;
    if (block->origin == ORIGIN_MEMPOOL || block->origin == ORIGIN_STREAM) {
        if (live)
            mark(seen->live_chunks, block, MEMPOOL_CHUNK);
        else
            seen->idle_pooled += block->size;
    } else if (kind_of(block) == KIND_DEVICE && block->size <= MIB) {
        mark(live ? seen->live_pages : seen->idle_pages, block, SMALL_BLOCK_PAGE);
    } else if (!live) {
        seen->idle_native += block->size;
    }
}

typedef struct {
    int device;
    uint64_t reserved, used;
} pool_totals;

static void add_pool(context *pinned, void *data) {
    pool_totals *pools = data;
    if (pinned->device != pools->device)
        return;
    VISIT(visit, pinned);
    if (visit.status != CUDA_SUCCESS)
        return;
    stream_collect_releases(pinned);
    if (pinned->pool_is_exported)
        return;
    pools->reserved += mempool_reserved(pinned);
    pools->used += mempool_used(pinned);
}

/* Under the lock. */
static uint64_t reclaimable(const book *device, pool_totals pools) {
    static census seen;
    if (!device->account.idle_bytes && !doomed_blocks && !pools.reserved)
        return 0;
    memset(&seen, 0, sizeof seen);
    seen.device = device;
    pool_each(&blocks, count_block, &seen);
    uint64_t pages = 0;
    uint64_t chunks = 0;
    for (size_t i = 0; i < SET_WORDS; i++) {
        pages += (uint64_t)__builtin_popcountll(seen.idle_pages[i] & ~seen.live_pages[i]);
        chunks += (uint64_t)__builtin_popcountll(seen.live_chunks[i]);
    }
    uint64_t kept = larger(chunks * MEMPOOL_CHUNK, minus_or_zero(pools.used, seen.idle_pooled));
    return seen.idle_native + pages * SMALL_BLOCK_PAGE + minus_or_zero(pools.reserved, kept);
}

/* This waits for any release that is under way on the shim's streams. */
static pool_totals survey_pools(int device) {
    pool_totals pools = {.device = device};
    context_each(add_pool, &pools);
    return pools;
}

typedef struct {
    CUresult status;
    uint64_t reclaimable;
    bool is_settled; /* nothing came or went between the driver's count and the shim's */
} measurement;

static uint64_t held_by(const book *device) {
    return device->account.live_bytes + device->account.idle_bytes;
}

static measurement measure(const book *device, size_t *free_bytes, size_t *total_bytes) {
    lock_state();
    uint64_t released_before = completed_releases;
    uint64_t held_before = held_by(device);
    unlock_state();
    pool_totals before = survey_pools(device->totals.device);
    measurement taken = {.status = driver.cuMemGetInfo_v2(free_bytes, total_bytes)};
    pool_totals pools = survey_pools(device->totals.device);
    lock_state();
    taken.reclaimable = reclaimable(device, pools);
    taken.is_settled = completed_releases == released_before && !evict_is_releasing(KIND_DEVICE) &&
                       held_by(device) == held_before && pools.reserved == before.reserved;
    unlock_state();
    return taken;
}

HOOK(cuMemGetInfo_v2, (size_t * free_bytes, size_t *total_bytes)) {
    ENTER(cuMemGetInfo_v2, (free_bytes, total_bytes));
    context *current = context_pin_current();
    if (!current)
        return driver.cuMemGetInfo_v2(free_bytes, total_bytes);
    const book *device = current->book;
    context_unpin(current);
    measurement taken = {.status = CUDA_SUCCESS};
    for (int i = 0; i < MOST_MEASUREMENTS && taken.status == CUDA_SUCCESS && !taken.is_settled; i++)
        taken = measure(device, free_bytes, total_bytes);
    if (taken.status != CUDA_SUCCESS)
        return taken.status;
    lock_state();
    uint64_t most =
        smaller(device->totals.capacity, minus_or_zero(device->hard_limit, device->charged));
    unlock_state();
    if (free_bytes)
        *free_bytes = smaller(*free_bytes + taken.reclaimable, most);
    if (total_bytes)
        *total_bytes = smaller(*total_bytes, device->hard_limit);
    return CUDA_SUCCESS;
}
