#include "shim/cache/reserve.h"

#include <stdlib.h>

#include "pool/arena.h"
#include "pool/budget.h"
#include "report/notice.h"
#include "shim/lock.h"
#include "shim/profile/cupti.h"

/* No slice starts at the base, so no mistaken free can take the whole reserve with it. */
enum { GUARD = 4096 };

static const context *owner; /* set from the first attempt on */
static pool_arena *arena;

static void create(uint64_t size) {
    void *base = NULL;
    pool_arena *fresh = calloc(1, sizeof *fresh);
    if (!fresh || cupti_tally(driver.cuMemHostAlloc(&base, size + GUARD, 0)) != CUDA_SUCCESS) {
        notice(LOG_WARN, "POOLSHIM_PINNED_INITIAL_SIZE: cannot pin %llu bytes",
               (unsigned long long)size);
        free(fresh);
        return;
    }
    fresh->start = (uintptr_t)base + GUARD;
    fresh->end = fresh->start + size;
    lock_state();
    arena = fresh;
    unlock_state();
}

uint64_t reserve_cut(const shelf *home, uint64_t size) {
    uint64_t initial_size = smaller(home->book->initial_size, POOL_LARGEST_REQUEST);
    if (!initial_size || home->flags)
        return 0;
    lock_state();
    if (!owner) {
        owner = home->context;
        unlock_state();
        create(initial_size);
        lock_state();
    }
    uint64_t address = arena && owner == home->context ? arena_cut(arena, size) : 0;
    unlock_state();
    return address;
}

void reserve_return(uint64_t address) {
    arena_return(arena, address);
}

bool reserve_holds(uint64_t address, uint64_t *slice) {
    if (!arena || address < arena->start - GUARD || address >= arena->end)
        return false;
    *slice = arena_slice_at(arena, address);
    return true;
}

bool reserve_release(context *pinned) {
    lock_state();
    pool_arena *unused = owner == pinned && arena && !arena->count ? arena : NULL;
    if (unused)
        arena = NULL;
    unlock_state();
    if (!unused)
        return false;
    VISIT_UNLOCKED(visit, pinned);
    if (visit.status == CUDA_SUCCESS)
        driver.cuMemFreeHost(host_pointer(unused->start - GUARD));
    free(unused);
    return true;
}

void reserve_abandon(const context *ended) {
    if (owner != ended)
        return;
    free(arena);
    arena = NULL;
    owner = NULL;
}
