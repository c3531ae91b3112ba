/* Giving idle memory back. Eviction is two steps: under the state lock a block leaves its cache for
 * its context's doomed list, and later, without the lock, it is released.
 *
 * The driver's plain frees wait for the device, and hold up other threads' launches meanwhile. A
 * malloc or a background thread must not do that. So device blocks are released in stream order on
 * the shim's own empty stream, and pinned ones are postponed until their context is quiet. */
#ifndef POOLSHIM_EVICT_H
#define POOLSHIM_EVICT_H

#include "shim/cache/context.h"

/* These run under the state lock. */

extern uint64_t doomed_blocks, postponed_bytes;

/* For an idle block, or one that the pool has just evicted. */
void evict_block(pool_block *block);

/* Brings the book within budget, counting a block about to be admitted (0, 0 for none). */
void evict_to_budget(book *owner, uint64_t size, uint64_t request);

void evict_abandon(context *ended);

/* These take the lock themselves. */

/* Releases what can be released now. `waited` is a context that the caller, inside a free, has
 * just waited for, or NULL. */
void evict_release(const context *waited);

enum { ALL_DEVICES = -2 };

/* Releases idle memory until each book of this kind keeps at most `keep` bytes, and trims the
 * pools. May wait. True if anything was given back. */
bool evict_flush(memory_kind kind, int device, uint64_t keep);

/* After the driver's `attempt`th refusal: flushes, and says whether to try again. */
bool evict_for_retry(memory_kind kind, int device, unsigned attempt);

#define RETRY_WHEN_FULL(status, kind, device, call)                               \
    for (unsigned attempt = 0; ((status) = (call)) == CUDA_ERROR_OUT_OF_MEMORY && \
                               evict_for_retry(kind, device, attempt);)           \
    attempt++

/* Releases what has been idle too long. Returns when the next block will have been. */
uint64_t evict_expired(uint64_t now);

#endif
