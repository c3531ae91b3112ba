/* The cudaMemPool beneath a context's device cache.
 *
 * A pool holds memory in 32 MiB chunks, and one live block strands a whole chunk where not even the
 * driver can reclaim it. So with POOLSHIM_BACKING=auto it is capped, and the rest comes from
 * cuMemAlloc. Functions on a `visited` context run within a visit; none holds the state lock. */
#ifndef POOLSHIM_MEMPOOL_H
#define POOLSHIM_MEMPOOL_H

#include "shim/cache/context.h"

#define MEMPOOL_CHUNK (32 * MIB)

typedef struct {
    CUdeviceptr address; /* 0 if the pool cannot or should not serve the memory_request */
    uint64_t growth_ns;  /* what it cost, if the pool had to grow */
} mempool_grant;

/* The last resort takes any free space that the pool has, whatever the cap. */
mempool_grant mempool_obtain(context *visited, uint64_t size, bool last_resort);

/* Creates the pool if need be, whatever the backing. NULL if the device has none. */
CUmemoryPool mempool_lend(context *visited);

/* After blocks went back to the pool: keeps what the budget allows until the pool has been idle. */
void mempool_note_release(context *visited);

typedef enum { TRIM_IDLE, TRIM_ALL } trim_depth;

/* TRIM_IDLE keeps the initial size and an explicit release threshold. */
void mempool_trim(context *visited, trim_depth depth);

/* Bytes reserved and bytes in use. Zero without a pool. */
uint64_t mempool_reserved(const context *visited);
uint64_t mempool_used(const context *visited);

/* Sends the context's later misses to cuMemAlloc and stops reusing its pool blocks. The report
 * gives `reason`, which must last. */
void mempool_retire(context *visited, const char *reason);

/* Gives the device access to the pool, or takes it away. */
void mempool_set_peer(context *visited, int device, bool enabled);

void mempool_set_release_threshold(uint64_t bytes);

/* For a context that has ended, or within a visit. */
void mempool_destroy(context *owner);

#endif
