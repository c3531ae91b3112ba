#include "shim/cache/evict.h"

#include "shim/cache/block.h"
#include "shim/cache/mempool.h"
#include "shim/cache/ordered.h"
#include "shim/cache/reserve.h"
#include "shim/cache/stream.h"
#include "shim/cache/wait.h"
#include "shim/lock.h"

/* A free that finds the device busy again releases this much or more all the same. */
#define MOST_POSTPONED_BYTES (16 * MIB)

uint64_t doomed_blocks, postponed_bytes, completed_releases;
static unsigned releases_under_way[CACHED_KIND_COUNT];

static bool release_would_wait(const pool_block *block) {
    return kind_of(block) == KIND_PINNED || !shelf_of(block)->context->has_pools;
}

void evict_block(pool_block *block) {
    context *owner = shelf_of(block)->context;
    pool_withdraw(block);
    if (block->origin == ORIGIN_RESERVE) {
        reserve_return(block->address);
        pool_forget(&blocks, block);
        return;
    }
    pool_block **list = release_would_wait(block) ? &owner->postponed : &owner->doomed;
    block->bucket_next = *list;
    *list = block;
    doomed_blocks++;
    postponed_bytes += release_would_wait(block) ? block->size : 0;
}

/* The list's first block that still has memory to release, or NULL. */
static pool_block *take_from(pool_block **list) {
    for (pool_block *block; (block = *list);) {
        *list = block->bucket_next;
        doomed_blocks--;
        postponed_bytes -= release_would_wait(block) ? block->size : 0;
        if (!(block->marks & MARK_LOST))
            return block;
        pool_forget(&blocks, block);
    }
    return NULL;
}

void evict_to_budget(book *owner, uint64_t size, uint64_t request) {
    for (pool_block *block; (block = pool_evict(&owner->account, size, request));) {
        evict_block(block);
        owner->totals.budget_evictions++;
    }
}

/* Teardown finds the blocks again through the registry. */
void evict_abandon(context *ended) {
    while (take_from(&ended->doomed) || take_from(&ended->postponed))
        continue;
}

static bool has_blocks(pool_block *const *list) {
    lock_state();
    bool has = *list;
    unlock_state();
    return has;
}

static pool_block *begin_release(pool_block **list) {
    lock_state();
    pool_block *block = take_from(list);
    if (block) {
        block->marks |= MARK_RELEASING;
        releases_under_way[kind_of(block)]++;
    }
    unlock_state();
    return block;
}

/* A block that could not be released is doomed again, unless the driver does not know it. */
static bool end_release(pool_block *block, CUresult status) {
    bool is_gone = status == CUDA_SUCCESS || status == CUDA_ERROR_INVALID_VALUE;
    lock_state();
    block->marks &= (uint8_t)~MARK_RELEASING;
    releases_under_way[kind_of(block)]--;
    completed_releases += is_gone;
    if (is_gone)
        pool_forget(&blocks, block);
    else
        evict_block(block);
    unlock_state();
    return is_gone;
}

/* The driver's plain free does not wait for pool memory, which may so far only be fenced. */
static CUresult free_plainly(const pool_block *block) {
    if (kind_of(block) == KIND_PINNED)
        return driver.cuMemFreeHost(host_pointer(block->address));
    if (block->origin == ORIGIN_MEMPOOL)
        ordered_settle();
    return driver.cuMemFree_v2(block->address);
}

/* Should a driver refuse a block from cuMemAlloc, waiting is better than leaking it. */
static CUresult free_without_waiting(const pool_block *block, CUstream stream) {
    CUresult status = driver.cuMemFreeAsync(block->address, stream);
    bool is_refused = status == CUDA_ERROR_INVALID_VALUE || status == CUDA_ERROR_NOT_SUPPORTED;
    return is_refused ? free_plainly(block) : status;
}

static bool release_doomed(context *pinned) {
    if (!has_blocks(&pinned->doomed))
        return true;
    VISIT(visit, pinned);
    CUstream stream = visit.status == CUDA_SUCCESS ? stream_of(pinned) : NULL;
    if (!stream)
        return false;
    bool is_behind = context_stream_is_behind(pinned);
    bool released = true;
    for (pool_block *block; released && (block = begin_release(&pinned->doomed));)
        released = end_release(block, free_without_waiting(block, stream));
    stream_finish_releases(pinned, is_behind);
    mempool_note_release(pinned);
    return released;
}

static bool release_one_waiting(context *pinned, pool_block **list) {
    VISIT_UNLOCKED(visit, pinned);
    if (visit.status != CUDA_SUCCESS)
        return false;
    pool_block *block = begin_release(list);
    return block && end_release(block, free_plainly(block));
}

/* Before CUDA 12.5 there is no asking whether a context is quiet. */
static bool is_overdue(void) {
    lock_state();
    bool overdue = postponed_bytes >= MOST_POSTPONED_BYTES;
    unlock_state();
    return overdue || !driver_provides((void *)driver.cuCtxRecordEvent);
}

/* The context is asked before each block, since a kernel may be launched at any moment. */
static void release_if_harmless(context *pinned, void *waited) {
    release_doomed(pinned);
    while (has_blocks(&pinned->postponed) &&
           (context_is_quiet(pinned) || (pinned == waited && is_overdue())) &&
           release_one_waiting(pinned, &pinned->postponed))
        continue;
}

void evict_release(const context *waited) {
    context_each(release_if_harmless, (void *)waited);
}

static void release_all_waiting(context *pinned, pool_block **list) {
    while (has_blocks(list) && release_one_waiting(pinned, list))
        continue;
}

void evict_release_all(context *pinned, memory_kind kind) {
    if (kind == KIND_PINNED || !pinned->has_pools)
        release_all_waiting(pinned, &pinned->postponed);
    else if (!release_doomed(pinned)) /* the card may be too full even for a stream */
        release_all_waiting(pinned, &pinned->doomed);
}

bool evict_is_releasing(memory_kind kind) {
    return releases_under_way[kind];
}

void evict_await_releases(memory_kind kind) {
    for (unsigned attempt = 0; evict_is_releasing(kind); attempt++)
        yield_state(attempt);
}
