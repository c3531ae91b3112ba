#include "shim/cache/book.h"

#include <stdlib.h>

#include "report/settings/policy.h"
#include "shim/cache/host_memory.h"
#include "shim/intercept/driver.h"
#include "shim/lock.h"
#include "shim/runtime.h"

book *books;

static book *find(memory_kind kind, int device) {
    book *found = books;
    while (found && (found->totals.kind != kind || found->totals.device != device))
        found = found->next;
    return found;
}

static bool describe(snapshot_account *totals) {
    size_t capacity = 0;
    if (totals->device == NO_DEVICE) {
        totals->capacity = host_memory_allowed();
        return true;
    }
    if (driver.cuDeviceTotalMem_v2(&capacity, totals->device) != CUDA_SUCCESS)
        return false;
    driver.cuDeviceGetName(totals->name, sizeof totals->name - 1, totals->device);
    totals->capacity = capacity;
    return true;
}

static void apply_settings(book *fresh) {
    snapshot_account *totals = &fresh->totals;
    const cache_settings *given = &config.cache[totals->kind];
    pool_policy policy =
        policy_from_settings(&config, totals->kind, totals->device, totals->capacity);
    fresh->soft_limit = amount_bytes(given->soft_limit, totals->capacity, SETTING_UNLIMITED);
    fresh->hard_limit = policy.max_held;
    fresh->has_limits =
        fresh->soft_limit != SETTING_UNLIMITED || fresh->hard_limit != SETTING_UNLIMITED;
    fresh->shadow.policy = policy;
    if (config.mode != MODE_CACHE || !policy.max_size)
        return;
    fresh->account.policy = policy;
    fresh->initial_size = amount_bytes(given->initial_size, totals->capacity, 0);
    bool native = totals->kind == KIND_PINNED || config.backing == BACKING_NATIVE;
    totals->backing = native ? "native" : "mempool";
    if (native && totals->kind == KIND_DEVICE)
        totals->backing_reason = "POOLSHIM_BACKING=native";
}

static book *create(memory_kind kind, int device, book *payer) {
    book *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return NULL;
    fresh->totals = (snapshot_account){.kind = kind, .device = device, .backing = "none"};
    fresh->account.policy.large_granule = 1; /* and nothing is accepted */
    fresh->payer = payer ? payer : fresh;
    if (!describe(&fresh->totals)) {
        free(fresh);
        return NULL;
    }
    if ((int)kind < CACHED_KIND_COUNT)
        apply_settings(fresh);
    return fresh;
}

static book *open_paid_by(memory_kind kind, int device, book *payer) {
    lock_state();
    book *found = find(kind, device);
    unlock_state();
    book *fresh = found ? NULL : create(kind, device, payer);
    if (!fresh)
        return found;
    lock_state();
    found = find(kind, device);
    if (!found) {
        fresh->next = books;
        books = fresh;
    }
    unlock_state();
    if (found)
        free(fresh);
    return found ? found : fresh;
}

book *book_open(memory_kind kind, int device) {
    if ((kind != KIND_ASYNC && kind != KIND_VIRTUAL) || device == NO_DEVICE)
        return open_paid_by(kind, device, NULL);
    book *payer = open_paid_by(KIND_DEVICE, device, NULL);
    return payer ? open_paid_by(kind, device, payer) : NULL;
}

shelf *shelf_create(book *owner, struct context *context, unsigned flags) {
    bool shadowed = config.mode == MODE_OBSERVE && (int)owner->totals.kind < CACHED_KIND_COUNT;
    shelf *fresh = calloc(1, sizeof *fresh + (shadowed ? sizeof(pool_cache) : 0));
    if (!fresh)
        return NULL;
    fresh->book = owner;
    fresh->context = context;
    fresh->flags = flags;
    fresh->cache.account = &owner->account;
    if (shadowed) {
        fresh->shadow = (pool_cache *)(fresh + 1);
        fresh->shadow->account = &owner->shadow;
    }
    return fresh;
}

void shelf_destroy(shelf *emptied) {
    free(emptied);
}
