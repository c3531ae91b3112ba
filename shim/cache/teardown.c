#include "shim/cache/teardown.h"

#include <stdlib.h>

#include "shim/cache/block.h"
#include "shim/cache/capture.h"
#include "shim/cache/evict.h"
#include "shim/cache/mempool.h"
#include "shim/cache/ordered.h"
#include "shim/cache/reserve.h"
#include "shim/cache/shadow.h"
#include "shim/clock.h"
#include "shim/intercept/hook.h"
#include "shim/lock.h"
#include "shim/profile/ledger.h"
#include "shim/sharing/bridge.h"
#include "shim/sharing/imports.h"

/* Its holder alone sets `closing`, and alone removes contexts from the list. */
static pthread_mutex_t teardown_mutex = PTHREAD_MUTEX_INITIALIZER;

/* Under the state lock. Set from when a context is ending until its teardown is over. */
static uint64_t ending_devices;

typedef struct {
    CUcontext handle; /* NULL selects by device */
    CUdevice device;
    unsigned long long spared; /* the id of a context to leave out, if `spares` */
    bool spares;
} selection;

static bool selects(selection chosen, const context *candidate) {
    if (!chosen.handle)
        return candidate->device == chosen.device && candidate->role == CONTEXT_MAYBE_PRIMARY;
    return candidate->handle == chosen.handle && !(chosen.spares && candidate->id == chosen.spared);
}

static bool is_any_closing_context_pinned(bool by_flushes_too) {
    const context *each = contexts;
    while (each && !(each->closing && each->pins > (by_flushes_too ? 0 : each->flush_pins)))
        each = each->next;
    return each;
}

static void begin_closing(selection chosen) {
    pthread_mutex_lock(&teardown_mutex);
    lock_state();
    for (context *each = contexts; each; each = each->next)
        each->closing = selects(chosen, each);
    for (unsigned attempt = 0; is_any_closing_context_pinned(false); attempt++)
        yield_state(attempt);
    for (context *each = contexts; each; each = each->next) {
        each->is_ending = each->closing;
        ending_devices |= each->closing ? device_bit(each->device) : 0;
    }
    /* Flushes are shut out first, or threads that keep retrying would pin it for ever. */
    for (unsigned attempt = 0; is_any_closing_context_pinned(true); attempt++)
        yield_state(attempt);
    unlock_state();
}

void teardown_await(uint64_t devices) {
    for (unsigned attempt = 0; ending_devices & devices; attempt++)
        yield_state(attempt);
}

typedef struct {
    const context *ended;
    uint64_t now;
    pool_block *pool_memory;
} purge;

static void purge_block(pool_block *block, void *data) {
    purge *progress = data;
    if (shelf_of(block)->context != progress->ended)
        return;
    if (block_is_programs(block)) {
        ledger_reclaimed(block);
        shadow_free(block, false, progress->now);
    }
    if (block->origin != ORIGIN_MEMPOOL && block->origin != ORIGIN_STREAM) {
        pool_forget(&blocks, block);
        return;
    }
    pool_withdraw(block);
    pool_disown_address(&blocks, block);
    block->bucket_next = progress->pool_memory;
    progress->pool_memory = block;
}

static void unlist(const context *ended) {
    context **link = &contexts;
    while (*link != ended)
        link = &(*link)->next;
    *link = ended->next;
}

/* Returns the blocks that are still allocated from a pool. */
static pool_block *forget_context(context *ended) {
    purge progress = {.ended = ended, .now = clock_precise()};
    lock_state();
    evict_abandon(ended);
    ordered_abandon(ended);
    reserve_abandon(ended);
    capture_abandon(ended->handle);
    pool_each(&blocks, purge_block, &progress);
    for (size_t i = 0; i < SHELVES; i++)
        if (ended->shelves[i])
            shadow_clear(ended->shelves[i]);
    ledger_context_ended(ended, progress.now);
    unlist(ended);
    completed_releases++;
    unlock_state();
    return progress.pool_memory;
}

/* The driver refuses these calls under a destroyed context, and accepts them under none. */
static void free_pool_memory(context *ended, const pool_block *pool_memory) {
    CUcontext current = NULL;
    unsigned long long id;
    driver.cuCtxGetCurrent(&current);
    bool must_step_out = current && driver.cuCtxGetId(NULL, &id) != CUDA_SUCCESS;
    if (must_step_out)
        driver.cuCtxSetCurrent(NULL);
    UNSEEN_BY_CAPTURES;
    for (const pool_block *block = pool_memory; block; block = block->bucket_next) {
        if (block->marks & MARK_BRIDGED)
            bridge_revoke(block->address);
        driver.cuMemFree_v2(block->address);
    }
    mempool_destroy(ended);
    imports_close(ended->id);
    if (must_step_out)
        driver.cuCtxPushCurrent_v2(current);
}

static void bury(context *ended) {
    pool_block *pool_memory = forget_context(ended);
    if (pool_memory || ended->pool || imports_belong_to(ended->id))
        free_pool_memory(ended, pool_memory);
    lock_state();
    for (pool_block *block = pool_memory, *next; block; block = next) {
        next = block->bucket_next;
        pool_forget(&blocks, block);
    }
    unlock_state();
    for (size_t i = 0; i < SHELVES; i++)
        shelf_destroy(ended->shelves[i]);
    free(ended);
}

static bool has_ended(const context *closing) {
    unsigned long long id;
    CUresult status = driver.cuCtxGetId(closing->handle, &id);
    return status == CUDA_SUCCESS
               ? id != closing->id
               : status == CUDA_ERROR_CONTEXT_IS_DESTROYED || status == CUDA_ERROR_INVALID_CONTEXT;
}

static context *first_closing(void) {
    lock_state();
    context *found = contexts;
    while (found && !found->closing)
        found = found->next;
    unlock_state();
    return found;
}

typedef enum { SURVIVED, ENDED, ASK_DRIVER } fate;

static void finish_closing(fate outcome) {
    for (context *closing; (closing = first_closing());) {
        if (outcome == ENDED || (outcome == ASK_DRIVER && has_ended(closing))) {
            bury(closing);
            continue;
        }
        lock_state();
        closing->closing = closing->is_ending = false;
        unlock_state();
    }
    lock_state();
    completed_releases += ending_devices != 0;
    ending_devices = 0;
    unlock_state();
    pthread_mutex_unlock(&teardown_mutex);
}

static bool selects_any(selection chosen) {
    lock_state();
    const context *found = contexts;
    while (found && !selects(chosen, found))
        found = found->next;
    unlock_state();
    return found;
}

/* It looks first, because another context's teardown may be waiting for a kernel. */
void teardown_predecessors(CUcontext handle, unsigned long long id) {
    selection earlier = {.handle = handle, .spared = id, .spares = true};
    if (!selects_any(earlier))
        return;
    begin_closing(earlier);
    finish_closing(ENDED);
}

static CUresult end_context(CUresult (*end)(CUcontext), CUcontext handle, fate on_success) {
    if (!handle)
        return end(handle);
    begin_closing((selection){.handle = handle});
    CUresult status = end(handle);
    finish_closing(status == CUDA_SUCCESS ? on_success : SURVIVED);
    return status;
}

CUresult teardown_primary(CUresult (*end)(CUdevice), CUdevice device) {
    begin_closing((selection){.device = device});
    CUresult status = end ? end(device) : CUDA_SUCCESS;
    finish_closing(status == CUDA_ERROR_DEINITIALIZED ? SURVIVED : ASK_DRIVER);
    return status;
}

#define ENDS_CONTEXT(name, on_success)                       \
    HOOK(name, (CUcontext handle)) {                         \
        ENTER(name, (handle));                               \
        return end_context(driver.name, handle, on_success); \
    }

ENDS_CONTEXT(cuCtxDestroy, ENDED)
ENDS_CONTEXT(cuCtxDestroy_v2, ENDED)
ENDS_CONTEXT(cuCtxDetach, ASK_DRIVER)
