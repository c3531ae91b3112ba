/* What the shim adds to a pool_block, and the registry of them all. Under the state lock.
 *
 * A thread may use a block without the lock only while it owns it (it has claimed it, or has taken
 * it from a context's list) and has pinned its context. Only the owner forgets such a block. */
#ifndef POOLSHIM_BLOCK_H
#define POOLSHIM_BLOCK_H

#include "report/trace/event.h"
#include "shim/cache/book.h"

enum {
    ORIGIN_NATIVE,  /* straight from the driver, whose own free does the right thing */
    ORIGIN_MEMPOOL, /* from the shim's cudaMemPool, where the driver's free would not wait */
    ORIGIN_RESERVE, /* a slice of the pinned reserve */
    ORIGIN_STREAM,  /* from poolshim_malloc_async() */
};

enum {
    MARK_CLAIMED = 1,   /* the program has called free */
    MARK_RELEASING = 2, /* the driver may already have handed the address out again */
    MARK_LOST = 4,      /* it has, so there is nothing left to release */
    MARK_PRECISE = 8,   /* `since` is from the precise clock */
    MARK_PERSISTENT = 16,
    MARK_BRIDGED = 32, /* other processes can open it through the bridge */
};

extern pool_registry blocks;

static inline bool block_is_programs(const pool_block *block) {
    return block->state == POOL_LIVE && !(block->marks & MARK_CLAIMED);
}

/* The driver's number for the allocation at this address, never reused, or 0. Call it without the
 * lock. A native block keeps it as its identity. */
uint64_t block_identity_at(uint64_t address);

/* Records a live block. Any record at its address is stale, and is settled first.
 * NULL if the host is out of memory. */
pool_block *block_admit(shelf *home, uint64_t address, uint64_t size, uint64_t request,
                        uint64_t now);

/* Counts a live block as freed, and drops its record without caching it. */
void block_discard(pool_block *block, trace_outcome outcome, uint64_t now);

#endif
