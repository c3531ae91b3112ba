#include "shim/cache/release.h"

#include "shim/cache/block.h"
#include "shim/cache/capture.h"
#include "shim/cache/evict.h"
#include "shim/cache/mempool.h"
#include "shim/cache/ordered.h"
#include "shim/cache/stream.h"
#include "shim/cache/wait.h"
#include "shim/clock.h"
#include "shim/lock.h"
#include "shim/profile/ledger.h"
#include "shim/runtime.h"
#include "shim/sharing/bridge.h"

static CUresult driver_free(CUdeviceptr address, memory_kind freed_as) {
    return freed_as == KIND_PINNED ? driver.cuMemFreeHost(host_pointer(address))
                                   : driver.cuMemFree_v2(address);
}

static bool is_closing(const pool_block *block) {
    return shelf_of(block)->context && shelf_of(block)->context->closing;
}

/* Claims the block and pins its context, and returns with the lock held. Otherwise returns NULL
 * without the lock, and the driver is to judge `*address`. A free of a cached block is a double
 * free: it gets an address that is no allocation's, and so the driver's status for one. */
static pool_block *claim(CUdeviceptr *address, memory_kind freed_as) {
    pool_block *block;
    lock_state();
    for (unsigned attempt = 0; (block = pool_find(&blocks, *address)) && is_closing(block);)
        yield_state(attempt++);
    if (block && block_is_programs(block) &&
        (kind_of(block) == KIND_PINNED) == (freed_as == KIND_PINNED)) {
        block->marks |= MARK_CLAIMED;
        if (shelf_of(block)->context)
            shelf_of(block)->context->pins++;
        return block;
    }
    if (block && !(block->marks & MARK_RELEASING))
        ++*address;
    unlock_state();
    return NULL;
}

/* Under the lock. Leaves the block with the program, since its free failed. */
static void unclaim(pool_block *block) {
    block->marks &= (uint8_t) ~(MARK_CLAIMED | MARK_RELEASING);
    if (block->marks & MARK_LOST) {
        block_discard(block, OUTCOME_BYPASS, clock_precise());
    }
}

typedef struct {
    CUresult (*free_async)(CUdeviceptr, CUstream); /* NULL for a plain free */
    CUstream stream;
    trace_outcome outcome;
    bool has_waited; /* so the free came before any capture that is open now */
    uint64_t wait_ns;
} handover;

static CUresult call_driver(const pool_block *block, const handover *how) {
    if (how->free_async)
        return how->free_async(block->address, how->stream);
    if (!how->has_waited)
        return driver_free(block->address, kind_of(block));
    UNSEEN_BY_CAPTURES;
    return driver_free(block->address, kind_of(block));
}

static void note_pool_release(context *pinned) {
    VISIT(visit, pinned);
    if (visit.status == CUDA_SUCCESS)
        mempool_note_release(pinned);
}

/* Has the driver free a claimed block. Takes the lock held, and releases it. */
static __attribute__((noinline)) CUresult hand_to_driver(pool_block *block, handover how) {
    context *owner = shelf_of(block)->context;
    bool is_pool_memory = block->origin == ORIGIN_MEMPOOL || block->origin == ORIGIN_STREAM;
    bool is_bridged = block->marks & MARK_BRIDGED;
    block->marks |= MARK_RELEASING;
    unlock_state();
    if (is_bridged)
        bridge_revoke(block->address);
    uint64_t start = clock_precise();
    CUresult status = call_driver(block, &how);
    uint64_t now = clock_precise();
    if (status == CUDA_SUCCESS && is_pool_memory)
        note_pool_release(owner);
    lock_state();
    if (status == CUDA_SUCCESS) {
        ledger_paid_to_free(block, how.wait_ns, now - start);
        block_discard(block, how.outcome, now);
        ledger_held_changed();
    } else {
        unclaim(block);
    }
    if (owner)
        owner->pins--;
    unlock_state();
    return status;
}

static __attribute__((noinline)) void do_chores(context *pinned, bool waited, site *payer) {
    bool retires_stream = pinned->frees_since_stream_use > FREES_BEFORE_STREAM_RETIRES;
    bool must_release = doomed_blocks;
    if (retires_stream)
        pinned->frees_since_stream_use = 0;
    ledger_held_changed();
    unlock_state();
    uint64_t start = clock_precise();
    if (must_release)
        evict_release(waited ? pinned : NULL);
    if (retires_stream)
        stream_retire(pinned);
    uint64_t spent = clock_precise() - start;
    lock_state();
    ledger_paid(payer, spent);
}

typedef struct {
    CUresult status;
    bool waited;    /* false after a fence */
    bool contested; /* another context that can reach the block is busy */
    CUevent event;  /* holds a pinned block back */
    uint64_t start, end;
} barrier;

/* Offers a claimed block to its cache. Takes the lock held, and releases it. */
static CUresult hand_to_cache(pool_block *block, const barrier *passed) {
    shelf *home = shelf_of(block);
    context *owner = home->context;
    if (__builtin_expect(passed->status != CUDA_SUCCESS, 0)) {
        unclaim(block);
    } else {
        site *payer = sites_by_id(block->site);
        ledger_freed(block, block->reusable ? OUTCOME_CACHED : OUTCOME_BYPASS, passed->end);
        ledger_paid_to_free(block, passed->end - passed->start, 0);
        if (passed->event) {
            ordered_hold(block, passed->event);
        } else if (!pool_put(block, passed->end)) {
            evict_block(block);
        }
        evict_to_budget(home->book, 0, 0);
        owner->frees_since_stream_use += owner->frees_since_stream_use != 0;
        if (doomed_blocks || owner->frees_since_stream_use > FREES_BEFORE_STREAM_RETIRES)
            do_chores(owner, passed->waited, payer);
    }
    owner->pins--;
    unlock_state();
    return passed->status;
}

/* What the driver's free waits for in other contexts is its secret. So if one of them is busy, a
 * native block is left to the driver, and for the rest all of them are waited for. */
static __attribute__((noinline)) void wait_beyond_owner(const pool_block *block, barrier *passed) {
    passed->status = wait_for_others(shelf_of(block)->context, kind_of(block),
                                     block->origin == ORIGIN_NATIVE ? &passed->contested : NULL);
}

/* Takes the lock held with no capture open, and returns with it held again. */
static void pass_barrier(pool_block *block, barrier *passed) {
    const context *owner = shelf_of(block)->context;
    bool precise = block->marks & MARK_PRECISE;
    bool fences = config.free == FREE_ORDERED && ordered_suits(block);
    bool is_reachable =
        kind_of(block) == KIND_PINNED ? contexts->next != NULL : owner->peer_devices != 0;
    bool may_be_stale = block->origin == ORIGIN_NATIVE && block->reusable;
    context_wide_calls++;
    unlock_state();
    /* It may have been freed behind the shim's back, and a smaller one allocated in its place. */
    bool is_stale = may_be_stale && block_identity_at(block->address) != block->identity;
    passed->start = clock_read(precise);
    passed->waited = !fences || is_stale || !ordered_fence(block, &passed->event);
    if (passed->waited)
        passed->status = fences ? wait_unseen_by_captures(owner) : wait_for_context(owner);
    if (is_reachable && passed->status == CUDA_SUCCESS)
        wait_beyond_owner(block, passed);
    passed->end = clock_read(precise);
    lock_state();
    context_wide_calls--;
    /* A second context that appeared meanwhile is not behind the fence. */
    if (is_stale || (!passed->waited && contexts->next))
        block->reusable = false;
}

static __attribute__((noinline)) CUresult release_during_capture(pool_block *block) {
    if (block->origin == ORIGIN_NATIVE)
        return hand_to_driver(block, (handover){.outcome = OUTCOME_BYPASS});
    bool precise = block->marks & MARK_PRECISE;
    unlock_state();
    barrier passed = {.start = clock_read(precise)};
    passed.status = wait_during_capture(shelf_of(block)->context);
    passed.end = clock_read(precise);
    lock_state();
    if (passed.status == CUDA_SUCCESS && block->marks & MARK_BRIDGED)
        return hand_to_driver(block, (handover){.outcome = OUTCOME_BYPASS});
    return hand_to_cache(block, &passed);
}

static __attribute__((noinline)) CUresult release_uncached(pool_block *block,
                                                           const barrier *passed) {
    const shelf *home = shelf_of(block);
    if (passed->status != CUDA_SUCCESS && block->origin != ORIGIN_NATIVE)
        return hand_to_cache(block, passed);
    bool settings_decided = !pool_accepts(&home->book->account.policy, block->requested);
    return hand_to_driver(block,
                          (handover){.outcome = settings_decided ? OUTCOME_CACHED : OUTCOME_BYPASS,
                                     .has_waited = true,
                                     .wait_ns = passed->end - passed->start});
}

__attribute__((flatten)) CUresult release(CUdeviceptr address, memory_kind freed_as) {
    pool_block *block = claim(&address, freed_as);
    if (!block)
        return driver_free(address, freed_as);
    if ((int)kind_of(block) >= CACHED_KIND_COUNT || shelf_of(block)->context->role == CONTEXT_GREEN)
        return hand_to_driver(block, (handover){.outcome = OUTCOME_BYPASS});
    if (__builtin_expect(open_captures, 0))
        return release_during_capture(block);
    barrier passed = {0};
    pass_barrier(block, &passed);
    bool leaves = block->origin == ORIGIN_NATIVE ? !block->reusable || passed.contested
                                                 : block->marks & MARK_BRIDGED;
    if (__builtin_expect(leaves && passed.waited && !(block->marks & MARK_LOST), 0))
        return release_uncached(block, &passed);
    return hand_to_cache(block, &passed);
}

CUresult release_in_stream_order(CUresult (*free_async)(CUdeviceptr, CUstream), CUdeviceptr address,
                                 CUstream stream) {
    pool_block *block = claim(&address, KIND_ASYNC);
    if (!block)
        return free_async(address, stream);
    return hand_to_driver(
        block, (handover){.free_async = free_async, .stream = stream, .outcome = OUTCOME_BYPASS});
}

CUresult release_claimed(pool_block *block, CUresult status) {
    lock_state();
    shelf_of(block)->context->pins++;
    if (status != CUDA_SUCCESS)
        return hand_to_cache(block, &(barrier){.status = status});
    return hand_to_driver(block, (handover){.outcome = OUTCOME_BYPASS, .has_waited = true});
}
