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
extern uint64_t completed_releases; /* rises whenever memory may have gone back to the driver */

/* For an idle block, or one that the pool has just evicted. */
void evict_block(pool_block *block);

/* Brings the book within budget, counting a block about to be admitted (0, 0 for none). */
void evict_to_budget(book *owner, uint64_t size, uint64_t request);

void evict_abandon(context *ended);

/* Whether a thread is in the middle of releasing a block of this kind; and a wait until none is. */
bool evict_is_releasing(memory_kind kind);
void evict_await_releases(memory_kind kind);

/* These take the lock themselves. */

/* Releases what can be released now. `waited` is a context that the caller, inside a free, has
 * just waited for, or NULL. */
void evict_release(const context *waited);

/* Releases every evicted block of this kind, waiting for the device if it must. */
void evict_release_all(context *pinned, memory_kind kind);

#endif
