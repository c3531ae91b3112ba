#include "shim/cache/ordered.h"

#include "shim/cache/block.h"
#include "shim/cache/capture.h"
#include "shim/cache/evict.h"
#include "shim/cache/stream.h"
#include "shim/cache/wait.h"
#include "shim/clock.h"
#include "shim/lock.h"
#include "shim/runtime.h"

/* Past this a free waits, so a host that runs far ahead of the device cannot pin without end. */
#define MOST_FENCED_BYTES (128 * MIB)

enum { MOST_FENCED_BLOCKS = 256 };

static uint64_t fenced_bytes, fenced_blocks;

/* A fence orders one context only, and a copy in another needs no peer access to reach a block. */
static bool has_one_context(void) {
    return contexts && !contexts->next;
}

bool ordered_is_in_force(void) {
    lock_state();
    bool in_force = config.free == FREE_ORDERED && has_one_context();
    unlock_state();
    return in_force;
}

bool ordered_suits(const pool_block *block) {
    uint64_t held_back = fenced_bytes + postponed_bytes;
    if (!block->reusable || !has_one_context())
        return false;
    if (kind_of(block) == KIND_DEVICE)
        return shelf_of(block)->context->has_pools;
    return fenced_blocks < MOST_FENCED_BLOCKS &&
           (!held_back || held_back + block->size <= MOST_FENCED_BYTES);
}

static void await_fence(context *pinned, void *data) {
    (void)data;
    VISIT_UNLOCKED(visit, pinned);
    CUevent fence = atomic_load(&pinned->fence);
    if (fence && visit.status == CUDA_SUCCESS)
        driver.cuEventSynchronize(fence);
}

void ordered_settle(void) {
    if (config.free == FREE_ORDERED)
        context_each(await_fence, NULL);
}

static CUevent create_event(context *visited) {
    return stream_of(visited) ? context_new_event() : NULL;
}

/* A capture does not hold off for ever, and the mutex may have taken long to get. */
static bool no_capture_began(void) {
    lock_state();
    bool none = !open_captures;
    unlock_state();
    return none;
}

/* Threads share it: waiting for another thread's later record is waiting for more, not less. */
static CUevent fence_of(context *pinned) {
    CUevent fence = atomic_load(&pinned->fence);
    if (fence)
        return fence;
    VISIT(visit, pinned);
    if (visit.status == CUDA_SUCCESS && !atomic_load(&pinned->fence))
        atomic_store(&pinned->fence, create_event(pinned));
    return no_capture_began() ? atomic_load(&pinned->fence) : NULL;
}

static CUevent record_new_event(context *pinned) {
    VISIT(visit, pinned);
    CUevent event =
        visit.status == CUDA_SUCCESS && no_capture_began() ? create_event(pinned) : NULL;
    if (!event || driver.cuCtxRecordEvent(pinned->handle, event) == CUDA_SUCCESS)
        return event;
    driver.cuEventDestroy_v2(event);
    return NULL;
}

bool ordered_fence(const pool_block *claimed, CUevent *event) {
    context *owner = shelf_of(claimed)->context;
    if (kind_of(claimed) == KIND_PINNED)
        return (*event = record_new_event(owner));
    CUevent fence = fence_of(owner);
    return fence && driver.cuCtxRecordEvent(owner->handle, fence) == CUDA_SUCCESS &&
           driver.cuCtxWaitEvent(owner->handle, fence) == CUDA_SUCCESS;
}

void ordered_hold(pool_block *claimed, CUevent event) {
    context *owner = shelf_of(claimed)->context;
    pool_block **last = &owner->fenced;
    while (*last)
        last = &(*last)->bucket_next;
    *last = claimed;
    claimed->bucket_next = NULL;
    claimed->attachment = event;
    fenced_bytes += claimed->size;
    fenced_blocks++;
}

static CUevent oldest_event(const context *owner) {
    lock_state();
    CUevent event = owner->fenced ? owner->fenced->attachment : NULL;
    unlock_state();
    return event;
}

static void cache_oldest(context *owner) {
    uint64_t now = clock_precise();
    lock_state();
    pool_block *block = owner->fenced;
    book *pinned_book = shelf_of(block)->book;
    owner->fenced = block->bucket_next;
    fenced_bytes -= block->size;
    fenced_blocks--;
    block->attachment = NULL;
    block->marks &= MARK_LOST;
    if (!pool_put(block, now))
        evict_block(block);
    evict_to_budget(pinned_book, 0, 0);
    unlock_state();
}

/* The backing mutex makes this the only thread that takes from the list. */
static void poll_context(context *pinned, void *data) {
    (void)data;
    VISIT(visit, pinned);
    for (CUevent event; visit.status == CUDA_SUCCESS && (event = oldest_event(pinned));) {
        if (driver.cuEventQuery(event) != CUDA_SUCCESS)
            return;
        cache_oldest(pinned);
        driver.cuEventDestroy_v2(event);
    }
}

void ordered_poll(void) {
    if (config.free == FREE_ORDERED)
        context_each(poll_context, NULL);
}

/* The wait is made without the mutex, so not on the events, which a poll may destroy. */
static void drain_context(context *pinned, void *data) {
    poll_context(pinned, data);
    if (oldest_event(pinned) && wait_unseen_by_captures(pinned) == CUDA_SUCCESS)
        poll_context(pinned, data);
}

void ordered_drain(void) {
    if (config.free == FREE_ORDERED)
        context_each(drain_context, NULL);
}

void ordered_abandon(context *ended) {
    for (pool_block *block = ended->fenced, *next; block; block = next) {
        next = block->bucket_next;
        fenced_bytes -= block->size;
        fenced_blocks--;
        pool_forget(&blocks, block);
    }
    ended->fenced = NULL;
}
