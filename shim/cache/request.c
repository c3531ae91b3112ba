#include "shim/cache/request.h"

#include "shim/housekeeper.h"
#include "shim/lock.h"
#include "shim/profile/ledger.h"
#include "shim/profile/reporting.h"
#include "shim/sharing/signs.h"

static unsigned shelf_index(const memory_request *asked) {
    if (asked->kind == KIND_DEVICE)
        return DEVICE_SHELF;
    if (asked->kind == KIND_PINNED)
        return asked->flags;
    return asked->kind == KIND_MANAGED ? MANAGED_SHELF : STREAM_SHELF;
}

static bool fill_slot(shelf **slot, book *owner, context *pinned, unsigned flags) {
    lock_state();
    if (owner && !*slot)
        *slot = shelf_create(owner, pinned, flags);
    bool filled = *slot;
    unlock_state();
    housekeeper_start();
    return filled;
}

static __attribute__((noinline)) bool add_shelf(const memory_request *asked) {
    context *current = context_pin_current();
    if (!current)
        return false;
    book *owner = book_open(asked->kind, asked->kind == KIND_PINNED ? NO_DEVICE : current->device);
    bool added = fill_slot(&current->shelves[shelf_index(asked)], owner, current, asked->flags);
    context_unpin(current);
    return added;
}

/* A new stack may be the first sign of a library that was loaded since the last miss. */
static __attribute__((noinline)) site *learn_site(const memory_request *asked) {
    unlock_state();
    site *found = sites_capture(asked->caller, asked->kind);
    signs_check();
    lock_state();
    return found;
}

static void lock_at_site(memory_request *asked) {
    lock_state();
    asked->site = sites_match(asked->caller, asked->kind);
    if (__builtin_expect(!asked->site, 0))
        asked->site = learn_site(asked);
}

/* cuCtxGetId also reports a sticky error, which a hit must not hide. */
bool request_open(memory_request *asked) {
    unsigned long long id;
    if (driver.cuCtxGetId(NULL, &id) != CUDA_SUCCESS)
        return false;
    lock_at_site(asked);
    for (;;) {
        const context *current = context_find(id);
        asked->shelf = current && !current->closing ? current->shelves[shelf_index(asked)] : NULL;
        if (__builtin_expect(asked->shelf != NULL, 1))
            return true;
        unlock_state();
        if (!add_shelf(asked) || driver.cuCtxGetId(NULL, &id) != CUDA_SUCCESS)
            return false;
        lock_state();
    }
}

bool request_open_on_device(memory_request *asked, int device) {
    book *owner = book_open(asked->kind, device);
    if (!owner || !fill_slot(&owner->contextless, owner, NULL, 0))
        return false;
    lock_at_site(asked);
    asked->shelf = owner->contextless;
    return true;
}

void request_suspend(const memory_request *asked) {
    asked->shelf->book->payer->charged += asked->size;
    if (asked->shelf->context)
        asked->shelf->context->pins++;
}

void request_resume(const memory_request *asked) {
    asked->shelf->book->payer->charged -= asked->size;
    if (asked->shelf->context)
        asked->shelf->context->pins--;
}

static __attribute__((noinline)) void warn_of_soft_limit(book *payer) {
    unsigned long long limit = payer->soft_limit;
    unsigned long long live = payer->charged;
    payer->soft_limit = UINT64_MAX;
    unlock_state();
    if (payer->totals.kind == KIND_PINNED)
        notice(LOG_WARN, "POOLSHIM_PINNED_SOFT_LIMIT of %llu bytes passed: %llu bytes are live",
               limit, live);
    else
        notice(LOG_WARN,
               "POOLSHIM_SOFT_LIMIT of %llu bytes passed: %llu bytes are live on device %d", limit,
               live, payer->totals.device);
}

void request_succeed(const memory_request *asked) {
    book *payer = asked->shelf->book->payer;
    if (__builtin_expect(payer->has_limits && payer->charged > payer->soft_limit, 0))
        warn_of_soft_limit(payer);
    else
        unlock_state();
}

CUresult request_fail(const memory_request *asked, CUresult status) {
    int device = asked->shelf->book->totals.device;
    ledger_failed(asked->shelf, asked->site, asked->size);
    unlock_state();
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        reporting_out_of_memory(asked->kind, device, asked->size, asked->site->id);
    return status;
}
