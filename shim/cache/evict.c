#include "shim/cache/evict.h"

#include "pool/budget.h"
#include "shim/cache/block.h"
#include "shim/cache/mempool.h"
#include "shim/cache/ordered.h"
#include "shim/cache/reserve.h"
#include "shim/cache/wait.h"
#include "shim/clock.h"
#include "shim/lock.h"
#include "shim/profile/ledger.h"
#include "shim/runtime.h"

/* Other threads can refill the cache between a flush and the retry. */
enum { MOST_RETRIES = 16 };

uint64_t doomed_blocks;
static uint64_t released_blocks;
static unsigned releases_under_way;

void evict_block(pool_block *block) {
    context *owner = shelf_of(block)->context;
    pool_withdraw(block);
    if (block->origin == ORIGIN_RESERVE) {
        reserve_return(block->address);
        pool_forget(&blocks, block);
        return;
    }
    block->bucket_next = owner->doomed;
    owner->doomed = block;
    doomed_blocks++;
}

void evict_to_budget(book *owner, uint64_t size, uint64_t request) {
    for (pool_block *block; (block = pool_evict(&owner->account, size, request));) {
        evict_block(block);
        owner->totals.budget_evictions++;
    }
}

/* Teardown finds the rest through the registry. */
void evict_abandon(context *ended) {
    for (pool_block *block = ended->doomed, *next; block; block = next) {
        next = block->bucket_next;
        doomed_blocks--;
        if (block->marks & MARK_LOST)
            pool_forget(&blocks, block);
    }
    ended->doomed = NULL;
}

static bool release_would_wait(const pool_block *block) {
    return kind_of(block) == KIND_PINNED || !shelf_of(block)->context->has_pools;
}

static bool some_release_would_wait(const context *owner) {
    lock_state();
    const pool_block *block = owner->doomed;
    while (block && !release_would_wait(block))
        block = block->bucket_next;
    unlock_state();
    return block;
}

static pool_block *take_doomed(context *owner, bool may_wait) {
    pool_block *taken = NULL;
    lock_state();
    for (pool_block **link = &owner->doomed, *block; (block = *link);) {
        if (!may_wait && release_would_wait(block)) {
            link = &block->bucket_next;
            continue;
        }
        *link = block->bucket_next;
        doomed_blocks--;
        if (block->marks & MARK_LOST) {
            pool_forget(&blocks, block);
            continue;
        }
        block->marks |= MARK_RELEASING;
        block->bucket_next = taken;
        taken = block;
    }
    releases_under_way += taken != NULL;
    unlock_state();
    return taken;
}

static CUresult release_block(context *visited, const pool_block *block, bool may_wait) {
    if (kind_of(block) == KIND_PINNED)
        return driver.cuMemFreeHost(host_pointer(block->address));
    if (may_wait && block->origin == ORIGIN_NATIVE)
        return driver.cuMemFree_v2(block->address);
    CUstream stream = context_stream(visited);
    return stream ? driver.cuMemFreeAsync(block->address, stream) : CUDA_ERROR_NOT_READY;
}

/* A block that could not be released is doomed again, unless the driver does not know it. */
static void record_release(pool_block *block, CUresult status) {
    lock_state();
    block->marks &= (uint8_t)~MARK_RELEASING;
    if (status == CUDA_SUCCESS || status == CUDA_ERROR_INVALID_VALUE) {
        pool_forget(&blocks, block);
        released_blocks++;
    } else {
        evict_block(block);
    }
    unlock_state();
}

/* Memory freed in stream order returns when the driver sees that the stream got there. With
 * ordered frees it may not have yet; the next wait or the housekeeper then completes the job. */
static bool complete_releases(const context *visited, bool may_wait) {
    bool is_behind = visited->stream && config.free == FREE_ORDERED && !may_wait &&
                     driver.cuStreamQuery(visited->stream) == CUDA_ERROR_NOT_READY;
    if (visited->stream && !is_behind)
        driver.cuStreamSynchronize(visited->stream);
    return !is_behind;
}

static void release_doomed(context *pinned, bool may_wait) {
    pool_block *taken = take_doomed(pinned, may_wait);
    if (!taken)
        return;
    {
        VISIT(visit, pinned);
        for (pool_block *block = taken, *next; block; block = next) {
            next = block->bucket_next;
            record_release(block,
                           visit.status ? visit.status : release_block(pinned, block, may_wait));
        }
        if (visit.status == CUDA_SUCCESS) {
            complete_releases(pinned, false);
            mempool_note_release(pinned);
        }
    }
    lock_state();
    releases_under_way--;
    unlock_state();
}

/* Before CUDA 12.5 there is no asking whether a context is quiet, and pinned blocks await a free.
 */
static void release_if_harmless(context *pinned, void *waited) {
    release_doomed(pinned, pinned == waited ||
                               (some_release_would_wait(pinned) && context_is_quiet(pinned)));
}

void evict_release(const context *waited) {
    context_each(release_if_harmless, (void *)waited);
}

typedef struct {
    memory_kind kind;
    int device;
    uint64_t keep;
    bool gave_back;
} flush;

static void flush_context(context *pinned, void *data) {
    flush *asked = data;
    if (asked->kind == KIND_PINNED) {
        release_doomed(pinned, true);
        asked->gave_back |= !asked->keep && reserve_release(pinned);
    } else if (asked->device == ALL_DEVICES || asked->device == pinned->device) {
        release_doomed(pinned, !pinned->has_pools);
        VISIT(visit, pinned);
        if (visit.status != CUDA_SUCCESS)
            return;
        uint64_t reserved = mempool_reserved(pinned);
        complete_releases(pinned, true);
        mempool_trim(pinned, TRIM_ALL);
        asked->gave_back |= mempool_reserved(pinned) < reserved;
    }
}

static bool is_flushed_by(const flush *asked, const book *candidate) {
    return candidate->totals.kind == asked->kind &&
           (asked->device == ALL_DEVICES || asked->device == candidate->totals.device);
}

static bool run_flush(flush asked, bool out_of_memory) {
    if (asked.kind == KIND_PINNED)
        ordered_drain();
    uint64_t now = clock_precise();
    lock_state();
    uint64_t released_before = released_blocks;
    for (book *each = books; each; each = each->next) {
        if (!is_flushed_by(&asked, each) || each->account.idle_bytes <= asked.keep)
            continue;
        while (each->account.idle_bytes > asked.keep)
            evict_block(each->account.oldest_idle);
        each->totals.out_of_memory_flushes += out_of_memory;
        asked.gave_back = true;
        if (!asked.keep)
            ledger_flushed(each, now);
    }
    /* Another thread may have taken the blocks that this one needs gone. */
    for (unsigned attempt = 0; releases_under_way; attempt++)
        yield_state(attempt);
    unlock_state();
    context_each(flush_context, &asked);
    lock_state();
    bool gave_back = asked.gave_back || released_blocks != released_before;
    unlock_state();
    return gave_back;
}

bool evict_flush(memory_kind kind, int device, uint64_t keep) {
    return run_flush((flush){.kind = kind, .device = device, .keep = keep}, false);
}

bool evict_for_retry(memory_kind kind, int device, unsigned attempt) {
    if (attempt >= MOST_RETRIES || config.mode != MODE_CACHE)
        return false;
    flush asked = {.kind = kind == KIND_PINNED ? KIND_PINNED : KIND_DEVICE, .device = device};
    if (kind == KIND_PINNED)
        asked.device = ALL_DEVICES;
    /* The first refusal may have come just before another thread's release. */
    return run_flush(asked, true) || !attempt;
}

typedef struct {
    uint64_t now;
    bool blocks_expired;
} sweep;

static void trim_if_idle(context *pinned, void *data) {
    const sweep *due = data;
    VISIT(visit, pinned);
    if (visit.status != CUDA_SUCCESS || !complete_releases(pinned, false))
        return;
    uint64_t since = pinned->pool_untrimmed_since;
    if (since && (due->blocks_expired ||
                  minus_or_zero(due->now, since) >= config.cache[KIND_DEVICE].idle_time_ns))
        mempool_trim(pinned, TRIM_IDLE);
}

uint64_t evict_expired(uint64_t now) {
    sweep due = {.now = now};
    uint64_t next = UINT64_MAX;
    lock_state();
    for (book *each = books; each; each = each->next) {
        pool_account *account = &each->account;
        for (pool_block *block; (block = pool_expire(account, now));) {
            due.blocks_expired |= block->origin == ORIGIN_MEMPOOL;
            evict_block(block);
            each->totals.idle_evictions++;
        }
        uint64_t since = account->oldest_idle ? account->oldest_idle->since : now;
        if (account->policy.idle_time)
            next = smaller(next, since + smaller(account->policy.idle_time, UINT64_MAX - since));
    }
    ledger_held_changed();
    unlock_state();
    evict_release(NULL);
    context_each(trim_if_idle, &due);
    return next;
}
