#include "shim/cache/flush.h"

#include "pool/budget.h"
#include "shim/cache/block.h"
#include "shim/cache/evict.h"
#include "shim/cache/mempool.h"
#include "shim/cache/ordered.h"
#include "shim/cache/reserve.h"
#include "shim/cache/teardown.h"
#include "shim/cache/wait.h"
#include "shim/clock.h"
#include "shim/lock.h"
#include "shim/profile/ledger.h"
#include "shim/runtime.h"

/* Other threads can refill the cache between a flush and the retry. */
enum { MOST_RETRIES = 16 };

typedef struct {
    memory_kind kind;
    int device;
    uint64_t keep;
    bool out_of_memory;
    bool gave_back;
} flush;

/* The mutex also makes this wait for another thread that is releasing the doomed blocks. */
static bool empty_pool(context *pinned) {
    VISIT(visit, pinned);
    if (visit.status != CUDA_SUCCESS)
        return false;
    uint64_t reserved = mempool_reserved(pinned);
    context_complete_releases(pinned);
    mempool_trim(pinned, TRIM_ALL);
    return mempool_reserved(pinned) < reserved;
}

static void flush_context(context *pinned, void *data) {
    flush *asked = data;
    if (asked->kind == KIND_PINNED) {
        evict_release_all(pinned, KIND_PINNED);
        asked->gave_back |= !asked->keep && reserve_release(pinned);
    } else if (asked->device == ALL_DEVICES || asked->device == pinned->device) {
        evict_release_all(pinned, KIND_DEVICE);
        asked->gave_back |= empty_pool(pinned);
    }
}

static bool is_flushed_by(const flush *asked, const book *candidate) {
    return candidate->totals.kind == asked->kind &&
           (asked->device == ALL_DEVICES || asked->device == candidate->totals.device);
}

/* Returns the count of released blocks from which to measure the flush's effect. */
static uint64_t evict_idle(flush *asked) {
    uint64_t now = clock_precise();
    lock_state();
    uint64_t released_before = released_blocks;
    for (book *each = books; each; each = each->next) {
        if (!is_flushed_by(asked, each) || each->account.idle_bytes <= asked->keep)
            continue;
        while (each->account.idle_bytes > asked->keep)
            evict_block(each->account.oldest_idle);
        each->totals.out_of_memory_flushes += asked->out_of_memory;
        asked->gave_back = true;
        if (!asked->keep)
            ledger_flushed(each, now);
    }
    unlock_state();
    return released_before;
}

static bool run_flush(flush asked) {
    if (asked.kind == KIND_PINNED)
        ordered_drain();
    uint64_t released_before = evict_idle(&asked);
    context_each(flush_context, &asked);
    lock_state();
    /* Another thread may have taken the blocks that this one needs gone, or their context. */
    evict_await_releases(asked.kind);
    asked.gave_back |= asked.out_of_memory && teardown_await();
    asked.gave_back |= released_blocks != released_before;
    unlock_state();
    return asked.gave_back;
}

bool flush_idle(memory_kind kind, int device, uint64_t keep) {
    return run_flush((flush){.kind = kind, .device = device, .keep = keep});
}

bool flush_for_retry(memory_kind kind, int device, unsigned attempt) {
    if (attempt >= MOST_RETRIES || config.mode != MODE_CACHE)
        return false;
    flush asked = {.kind = kind == KIND_PINNED ? KIND_PINNED : KIND_DEVICE,
                   .device = device,
                   .out_of_memory = true};
    if (kind == KIND_PINNED)
        asked.device = ALL_DEVICES;
    /* The first refusal may have come just before another thread's release. */
    return run_flush(asked) || !attempt;
}

bool flush_pinned_without_waiting(void) {
    uint64_t released_before =
        evict_idle(&(flush){.kind = KIND_PINNED, .device = ALL_DEVICES, .out_of_memory = true});
    evict_release(NULL);
    lock_state();
    bool gave_back = released_blocks != released_before;
    unlock_state();
    return gave_back;
}

typedef struct {
    uint64_t now;
    bool blocks_expired;
} sweep;

static void trim_if_idle(context *pinned, void *data) {
    const sweep *due = data;
    VISIT(visit, pinned);
    if (visit.status != CUDA_SUCCESS || context_stream_is_behind(pinned))
        return;
    context_complete_releases(pinned);
    uint64_t since = pinned->pool_untrimmed_since;
    if (since && (due->blocks_expired ||
                  minus_or_zero(due->now, since) >= config.cache[KIND_DEVICE].idle_time_ns))
        mempool_trim(pinned, TRIM_IDLE);
}

uint64_t flush_expired(uint64_t now) {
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
