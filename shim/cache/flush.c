#include "shim/cache/flush.h"

#include "pool/budget.h"
#include "shim/cache/block.h"
#include "shim/cache/evict.h"
#include "shim/cache/mempool.h"
#include "shim/cache/ordered.h"
#include "shim/cache/reserve.h"
#include "shim/cache/stream.h"
#include "shim/cache/teardown.h"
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
    bool awaits_teardown; /* only once a flush alone has not been enough */
    bool gave_back;
} flush;

static bool empty_pool(context *pinned) {
    VISIT(visit, pinned);
    if (visit.status != CUDA_SUCCESS)
        return false;
    uint64_t reserved = mempool_reserved(pinned);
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
        asked->gave_back |= stream_await_releases(pinned);
        asked->gave_back |= empty_pool(pinned);
    }
}

static bool is_flushed_by(const flush *asked, const book *candidate) {
    return candidate->totals.kind == asked->kind &&
           (asked->device == ALL_DEVICES || asked->device == candidate->totals.device);
}

static void evict_idle(flush *asked) {
    uint64_t now = clock_precise();
    lock_state();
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
}

/* Whether any thread has given memory back since this one last asked. */
static bool memory_went_back(void) {
    lock_state();
    bool went_back = this_thread.releases_seen != completed_releases;
    this_thread.releases_seen = completed_releases;
    unlock_state();
    return went_back;
}

static bool run_flush(flush asked) {
    if (asked.kind == KIND_PINNED)
        ordered_drain();
    evict_idle(&asked);
    context_each_alive(flush_context, &asked);
    lock_state();
    /* Another thread may have taken the blocks that this one needs gone, or their context. */
    evict_await_releases(asked.kind);
    if (asked.awaits_teardown)
        teardown_await(asked.device == ALL_DEVICES ? UINT64_MAX : device_bit(asked.device));
    unlock_state();
    return asked.gave_back;
}

void flush_idle(memory_kind kind, int device, uint64_t keep) {
    run_flush((flush){.kind = kind, .device = device, .keep = keep});
}

bool flush_for_retry(memory_kind kind, int device, unsigned attempt) {
    if (attempt >= MOST_RETRIES || config.mode != MODE_CACHE)
        return false;
    bool is_pinned = kind == KIND_PINNED;
    bool gave_back = run_flush((flush){.kind = is_pinned ? KIND_PINNED : KIND_DEVICE,
                                       .device = is_pinned ? ALL_DEVICES : device,
                                       .out_of_memory = true,
                                       .awaits_teardown = attempt > 0});
    /* The first refusal may have come just before another thread's release. */
    return memory_went_back() || gave_back || !attempt;
}

bool flush_pinned_without_waiting(void) {
    evict_idle(&(flush){.kind = KIND_PINNED, .device = ALL_DEVICES, .out_of_memory = true});
    evict_release(NULL);
    return memory_went_back();
}

typedef struct {
    uint64_t now;
    bool blocks_expired;
} sweep;

static void trim_if_idle(context *pinned, void *data) {
    const sweep *due = data;
    VISIT(visit, pinned);
    if (visit.status != CUDA_SUCCESS)
        return;
    stream_collect_releases(pinned);
    uint64_t since = pinned->pool_untrimmed_since;
    bool is_due = due->blocks_expired ||
                  minus_or_zero(due->now, since) >= config.cache[KIND_DEVICE].idle_time_ns;
    if (since && is_due && !pinned->has_pending_releases)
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
